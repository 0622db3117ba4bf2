#include "run/observers/stall.h"

#include <stdlib.h>

#include "inspect/stacks.h"
#include "inspect/timer.h"

/* A file does not say when it changed by our clock, so it is looked at so often in each period. */
enum { FILE_CHECKS = 10 };

/* A timer that rings this late shows that the job was suspended, which is no stall. */
static const double SUSPENSION = 5;

struct stall_watch {
    struct run *run;
    struct sampling *sampling;
    struct recent_output *recent;
    struct watch timer;
    double due;
    double progress_at;
    double asked_at;
    uint64_t files;
};

static bool is_watching(const struct stall_watch *watch)
{
    const struct progress *progress = &watch->run->progress;
    return progress->seen[EVENT_STARTED] && !progress->ending && progress->workers_running > 0;
}

static void wait_for_next_check(struct stall_watch *watch)
{
    const struct job *job = watch->run->job;
    watch->due = watch->progress_at + job->stall_timeout;
    if (job->progress_files.count > 0)
        watch->due = fmin(watch->due, clock_now() + job->stall_timeout / FILE_CHECKS);
    timer_set(&watch->timer, watch->due);
}

/* The hosts know of unfinished lines, and the feed knows of hosts that are too busy to answer. */
static bool has_stalled(struct stall_watch *watch, const struct snapshot *snapshot)
{
    watch->progress_at = fmax(watch->progress_at, recent_output_latest(watch->recent));
    for (int rank = 0; rank < snapshot->rank_count; rank++)
        if (sample_is_live(&snapshot->ranks[rank]))
            watch->progress_at =
                fmax(watch->progress_at, watch->asked_at - snapshot->ranks[rank].silence);
    bool stalled = watch->asked_at - watch->progress_at >= watch->run->job->stall_timeout;
    if (!stalled)
        wait_for_next_check(watch);
    return stalled && is_watching(watch);
}

static void on_stacks(void *owner, const struct snapshot *snapshot)
{
    struct stall_watch *watch = owner;
    if (!has_stalled(watch, snapshot))
        return;
    SCOPED(buffer) report = {0};
    stacks_write_report(&report, snapshot);
    const struct strlist *patterns = &watch->run->job->progress_files;
    if (patterns->count > 0 && watch->files == 0)
        buffer_printf(&report, "\n  no host has a file that fits progress_files: %.200s%s",
                      patterns->items[0], patterns->count > 1 ? ", ..." : "");
    ADD_EVENT(watch->run, EVENT_STACKS, .text = report.data);
    ADD_EVENT(watch->run, EVENT_STALLED);
}

static void on_progress(void *owner, const struct snapshot *snapshot)
{
    struct stall_watch *watch = owner;
    if (snapshot->files != watch->files)
        watch->progress_at = clock_now();
    watch->files = snapshot->files;
    if (has_stalled(watch, snapshot))
        sampling_begin(watch->sampling, SAMPLE_STACKS, STACKS_SECONDS, on_stacks, watch);
}

static void on_timer(void *owner)
{
    struct stall_watch *watch = owner;
    timer_set(&watch->timer, NEVER);
    watch->asked_at = clock_now();
    if (watch->asked_at > watch->due + SUSPENSION)
        watch->progress_at = watch->asked_at;
    if (is_watching(watch))
        sampling_begin(watch->sampling, SAMPLE_PROGRESS, USAGE_SECONDS, on_progress, watch);
}

struct stall_watch *stall_watch_create(struct run *run, struct sampling *sampling,
                                       struct recent_output *recent)
{
    struct stall_watch *watch = xcalloc(1, sizeof(*watch));
    *watch = (struct stall_watch){run, sampling, recent, .timer.fd = -1};
    if (!isinf(run->job->stall_timeout))
        timer_open(run->loop, &watch->timer, on_timer, watch);
    return watch;
}

void stall_watch_destroy(struct stall_watch *watch)
{
    loop_close(watch->run->loop, &watch->timer);
    free(watch);
}

void stall_watch_notice(struct stall_watch *watch, const struct event *event)
{
    enum event_kind kind = event->kind;
    if (kind == EVENT_STARTED || kind == EVENT_RESUMED || kind == EVENT_RANK_EXITED)
        watch->progress_at = event->time;
    if (kind == EVENT_STARTED && watch->timer.fd >= 0)
        wait_for_next_check(watch);
    if (kind == EVENT_LAUNCH_ENDED)
        sampling_cancel(watch->sampling, watch);
}
