/* Asks the scheduler whether the allocation still exists, when a launch is slow to start or ends in
 * a way that the scheduler could have caused. Under salloc, dlaunch outlives an allocation that is
 * cancelled, and would otherwise blame the hosts. */
#include "run/launch/launch.h"
#include "schedulers/scheduler.h"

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
    unsigned classes = RESTART_ON_SIGNAL | RESTART_ON_HOST | RESTART_ON_LAUNCHER;
    return cause.restart_on & classes;
}

static void ask(struct run *run)
{
    const struct allocation *allocation = run->context->allocation;
    AUTO_FREE char *why = allocation->scheduler->explain_end(allocation);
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
