/* When a launch ends in a way that the scheduler could have caused, asks the scheduler whether the
 * allocation still exists. Under salloc, dlaunch outlives an allocation that is cancelled, and
 * would otherwise blame the hosts. */
#include "run/launch/launch.h"
#include "schedulers/scheduler.h"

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
    unsigned classes = RESTART_ON_SIGNAL | RESTART_ON_HOST | RESTART_ON_LAUNCHER;
    return (cause.restart_on & classes) || cause.kind == CAUSE_START_TIMEOUT;
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)self;
    if (event->kind != EVENT_LAUNCH_ENDED || !may_be_schedulers_doing(run->launch))
        return;
    const struct allocation *allocation = run->context->allocation;
    AUTO_FREE char *why = allocation->scheduler->explain_end(allocation);
    if (why)
        ADD_EVENT(run, EVENT_ALLOCATION_ENDED, .number = SIGTERM, .text = why);
}

const struct observer allocation_end_observer = {.begin = begin, .on_event = on_event};
