/* When the stall watch ends a try. The clock and the hosts' answers are made up: the linker puts
 * the two functions below in place of the real ones. */
#include <stdlib.h>

#include "inspect/sampling.h"
#include "run/output/recent_output.h"
#include "spec/load.h"
#include "util/clock.h"

#include "text_asserts.h"

extern const struct observer stall_observer;

/* Two ranks start at time 0, and stall_timeout is 10 s. A time of 0 means that nothing happens. */
static const struct story {
    const char *name;
    double stalls_at; /* NEVER if it has not stalled after a minute */
    int questions;    /* to the hosts */
    double output_until, file_grows_until;
    enum event_kind event; /* of rank 1, if it has a rank */
    double event_at;
    double suspended_from, suspended_until;
} stories[] = {
    {"silence is a stall", 10, .questions = 2},
    {"the time counts from the last output", 35, .questions = 5, .output_until = 25},
    {"a job that writes is asked once in each period", NEVER, .questions = 6, .output_until = 99},
    {"a file that grows is activity", 35, .questions = 36, .file_grows_until = 25},
    {"a rank's exit is activity", 17, 3, .event = EVENT_RANK_EXITED, .event_at = 7},
    {"a job that is ending is left alone", NEVER, 0, .event = EVENT_INTERRUPTED, .event_at = 7},
    {"SIGCONT starts the time afresh", 18, 3, .event = EVENT_RESUMED, .event_at = 8},
    {"so does a frozen process", 40, 3, .suspended_from = 5, .suspended_until = 30},
};

static double now;
static int questions;
static snapshot_taken *awaited;
static void *awaiter;

double made_up_clock(void) __asm__("__wrap_clock_now");
void made_up_question(struct run *run, enum sample_depth depth, double time_limit,
                      snapshot_taken *taken, void *owner) __asm__("__wrap_sampling_begin");

double made_up_clock(void)
{
    return now;
}

void made_up_question(struct run *run, enum sample_depth depth, double time_limit,
                      snapshot_taken *taken, void *owner)
{
    (void)run, (void)depth, (void)time_limit;
    questions++;
    awaited = taken;
    awaiter = owner;
}

static void answer(const struct story *story)
{
    AUTO(snapshot) *snapshot = snapshot_create(2);
    for (int rank = 0; rank < 2; rank++)
        snapshot->ranks[rank].state = STATE_SLEEPING;
    snapshot->ranks[0].silence = now;
    snapshot->ranks[1].silence = fmax(0, now - story->output_until);
    snapshot->files = (uint64_t)fmin(now, story->file_grows_until);
    snapshot_taken *taken = awaited;
    awaited = NULL;
    taken(awaiter, snapshot);
}

/* Returns when the watch found a stall. The watch is woken only when it has asked for that. */
static double play(const struct story *story, struct run *run, void *watch)
{
    ADD_EVENT(run, EVENT_LAUNCH_BEGAN, .number = 2);
    run->wake_at = NEVER;
    ADD_EVENT(run, EVENT_STARTED);
    for (int second = 1; second <= 60; second++) {
        now = run->caught_up_at = second;
        if (now == story->event_at)
            ADD_EVENT(run, story->event, .rank = 1);
        if (now < run->wake_at || (now >= story->suspended_from && now < story->suspended_until))
            continue;
        run->wake_at = NEVER;
        stall_observer.on_wake(watch, run);
        while (awaited)
            answer(story);
        if (run->progress.seen[EVENT_STALLED])
            return now;
    }
    return NEVER;
}

static void tell(void **state)
{
    const struct story *story = *state;
    AUTO_FREE char *yaml = xasprintf("{command: x, stall_timeout: 10s%s}",
                                     story->file_grows_until ? ", progress_files: log" : "");
    AUTO(job) *job = job_from_yaml(yaml, &(struct error){0});
    AUTO_FREE void *watch = xcalloc(1, stall_observer.size);
    struct run run = {.job = job,
                      .progress.job = job,
                      .recent_output = recent_output_create(),
                      .observers = &(struct active_observer){&stall_observer, watch},
                      .observer_count = 1};
    recovery_init(&run.recovery, job);
    now = questions = 0;
    assert_true(stall_observer.begin(watch, &run));
    double stalled_at = play(story, &run, watch);
    if (stalled_at != story->stalls_at || questions != story->questions)
        fail_msg("stalled at %g s, after %d questions", stalled_at, questions);
    recent_output_destroy(run.recent_output);
    recovery_clear(&run.recovery);
    progress_clear(&run.progress);
    events_clear(&run.events);
}

int main(void)
{
    struct CMUnitTest tests[LENGTH_OF(stories)];
    for (size_t i = 0; i < LENGTH_OF(stories); i++)
        tests[i] = (struct CMUnitTest){stories[i].name, tell, NULL, NULL, (void *)&stories[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
