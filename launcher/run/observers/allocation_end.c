/* Asks the scheduler whether the allocation still exists, when a launch is slow to start or ends in
 * a way that the scheduler could have caused. Under salloc, dlaunch outlives an allocation that is
 * cancelled, and would otherwise blame the hosts. */
#include <sys/wait.h>

#include "run/launch/launch.h"
#include "schedulers/scheduler.h"
#include "util/clock.h"

/* Hydra waits for ever for an srun that has been refused. The wait between questions doubles. */
static const double SLOW_START = 3;

struct allocation_watch {
    double wait; /* from the beginning of the launch to the next question */
};

static bool begin(void *self, struct run *run)
{
    (void)self;
    const struct scheduler *scheduler = run->context->allocation->scheduler;
    return scheduler && scheduler->explain_end;
}

static bool may_be_schedulers_doing(const struct launch *launch)
{
    struct history history = launch_history(launch);
    SCOPED(progress) progress = {.job = history.job};
    struct cause cause = cause_find(&history, &progress);
    /* If ranks had to be killed, the scheduler is about to kill dlaunch, and the summary comes
     * first. */
    if (cause.kind == CAUSE_INTERRUPTED)
        return cause.event.number != SIGINT && !progress.killed;
    if (cause.kind != CAUSE_RANK_FAILED)
        return cause.restart_on & RESTART_ON_LOSS;
    int status = cause.event.number;
    return WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGKILL);
}

/* A shell may still have the variables of an allocation that ended long ago. If the run or its
 * programs have started since then, that end explains nothing. */
static void ask(struct run *run)
{
    const struct event *started = events_last(&run->events, EVENT_STARTED);
    double seconds = clock_now() - (started ? started->time : run->options.began_at);
    const struct allocation *allocation = run->context->allocation;
    AUTO_FREE char *why = allocation->scheduler->explain_end(allocation, seconds);
    if (why)
        ADD_EVENT(run, EVENT_ALLOCATION_ENDED, .number = SIGTERM, .text = why);
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    if (event->kind == EVENT_LAUNCH_BEGAN)
        ((struct allocation_watch *)self)->wait = SLOW_START;
    else if (event->kind == EVENT_LAUNCH_ENDED && may_be_schedulers_doing(run->launch))
        ask(run);
}

static void on_wake(void *self, struct run *run)
{
    struct allocation_watch *watch = self;
    const struct progress *progress = &run->progress;
    if (!run->launch || progress->ending || progress->seen[EVENT_ASSIGNED])
        return;
    while (run_is_due(run, progress->at[EVENT_LAUNCH_BEGAN] + watch->wait)) {
        watch->wait *= 2;
        ask(run);
    }
}

const struct observer allocation_end_observer = {sizeof(struct allocation_watch), .begin = begin,
                                                 .on_event = on_event, .on_wake = on_wake};
