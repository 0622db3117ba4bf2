/* stall_timeout: ends a try that shows no activity for that long. Activity is output, a rank's
 * exit, or a change to one of progress_files. The hosts are asked only if time could be up. */
#include "inspect/sampling.h"
#include "inspect/stacks.h"
#include "run/output/recent_output.h"
#include "util/clock.h"
#include "util/duration.h"

/* A file's time is by another clock, so the files are checked this often in a stall_timeout. */
enum { FILE_CHECKS = 10 };

/* A wake-up that comes this late shows that the job was suspended, which is no stall. */
static const double SUSPENSION = 5;

struct stall_watch {
    struct run *run;
    double due; /* of the next check; NEVER while the hosts are being asked */
    double active_at;
    double asked_at;
    uint64_t files;
};

static bool begin(void *self, struct run *run)
{
    ((struct stall_watch *)self)->run = run;
    return run->job->stall_timeout < NEVER;
}

static bool is_watching(const struct run *run)
{
    return progress_is_running(&run->progress) && run->progress.workers_running > 0;
}

static void plan_next_check(struct stall_watch *watch)
{
    const struct job *job = watch->run->job;
    watch->due = watch->active_at + job->stall_timeout;
    if (job->progress_files.count > 0)
        watch->due = fmin(watch->due, clock_now() + job->stall_timeout / FILE_CHECKS);
    run_wake_at(watch->run, watch->due);
}

/* Only the hosts know of unfinished lines, but a busy host may send output and yet not answer. */
static bool has_stalled(struct stall_watch *watch, const struct snapshot *snapshot)
{
    watch->active_at = fmax(watch->active_at, recent_output_latest(watch->run->recent_output));
    for (int rank = 0; rank < snapshot->rank_count; rank++)
        if (sample_is_live(&snapshot->ranks[rank]))
            watch->active_at =
                fmax(watch->active_at, watch->asked_at - snapshot->ranks[rank].silence);
    bool stalled = watch->asked_at - watch->active_at >= watch->run->job->stall_timeout;
    if (!stalled)
        plan_next_check(watch);
    return stalled && is_watching(watch->run);
}

static void on_stacks(void *owner, const struct snapshot *snapshot)
{
    struct stall_watch *watch = owner;
    if (!has_stalled(watch, snapshot))
        return;
    const struct job *job = watch->run->job;
    AUTO_FREE char *digest = stacks_digest(snapshot);
    SCOPED(buffer) stacks = {0};
    buffer_add_text(&stacks, digest);
    if (job->progress_files.count > 0 && watch->files == 0)
        buffer_printf(&stacks, "\n  no host has a file that matches progress_files: %.200s%s",
                      job->progress_files.items[0], job->progress_files.count > 1 ? ", ..." : "");
    AUTO_FREE char *limit = duration_describe(job->stall_timeout);
    AUTO_FREE char *words = xasprintf("no rank has written anything for %s (stall_timeout)", limit);
    ADD_EVENT(watch->run, EVENT_STACKS, .text = stacks.data);
    ADD_EVENT(watch->run, EVENT_STALLED, .text = words);
}

static void on_activity(void *owner, const struct snapshot *snapshot)
{
    struct stall_watch *watch = owner;
    if (snapshot->files != watch->files)
        watch->active_at = clock_now();
    watch->files = snapshot->files;
    if (has_stalled(watch, snapshot))
        sampling_begin(watch->run, SAMPLE_STACKS, STACKS_SECONDS, on_stacks, watch);
}

static void on_wake(void *self, struct run *run)
{
    struct stall_watch *watch = self;
    if (!is_watching(run) || !run_is_due(run, watch->due))
        return;
    watch->asked_at = clock_now();
    if (watch->asked_at > watch->due + SUSPENSION)
        watch->active_at = watch->asked_at;
    watch->due = NEVER;
    sampling_begin(run, SAMPLE_ACTIVITY, USAGE_SECONDS, on_activity, watch);
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    struct stall_watch *watch = self;
    enum event_kind kind = event->kind;
    if (kind == EVENT_STARTED || kind == EVENT_RESUMED || kind == EVENT_RANK_EXITED)
        watch->active_at = event->time;
    if (kind == EVENT_STARTED)
        plan_next_check(watch);
    if (kind == EVENT_LAUNCH_ENDED)
        sampling_cancel(run, watch);
}

const struct observer stall_observer = {sizeof(struct stall_watch), .begin = begin,
                                        .on_event = on_event, .on_wake = on_wake};
