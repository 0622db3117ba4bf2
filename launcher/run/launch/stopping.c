#include "run/launch/stopping.h"

#include "util/clock.h"

/* dlaunch ends the ranks this long before the scheduler would, so it can write its summary. */
static const double TIME_TO_CLEAN_UP = 1;

/* Whether the stop may have come from a scheduler that signals the shims itself. */
static bool may_be_taken_away(const struct run *run)
{
    const struct scheduler *scheduler = run->context->allocation->scheduler;
    const struct progress *progress = &run->progress;
    if (!scheduler || !scheduler->signalling_daemon)
        return false;
    return progress->interrupt == SIGTERM || progress->interrupt_is_schedulers ||
           progress->seen[EVENT_SHIM_SIGNALLED];
}

static int signal_for_ranks(const struct progress *progress)
{
    return progress->interrupt == SIGINT ? SIGINT : SIGTERM;
}

void stopping_begin(struct host_links *links)
{
    struct run *run = links->run;
    const struct progress *progress = &run->progress;
    if (progress->final_warning) {
        host_links_tell_all(links, MESSAGE_STOP, 0);
        host_links_tell_all(links, MESSAGE_SIGNAL, progress->final_warning);
    } else if (may_be_taken_away(run)) {
        /* A rank that gets the scheduler's TERM meanwhile is spared a second one. */
        host_links_tell_all(links, MESSAGE_STOP, 0);
        ADD_EVENT(run, EVENT_SIGNAL_DEFERRED);
    } else {
        host_links_tell_all(links, MESSAGE_PROGRAMS_MISSED, 0);
        host_links_tell_all(links, MESSAGE_STOP, signal_for_ranks(progress));
    }
}

void stopping_send_deferred_signal(struct host_links *links)
{
    const struct run *run = links->run;
    if (!run->progress.scheduler_reached_shim ||
        !run->context->allocation->scheduler->signals_descendants())
        host_links_tell_all(links, MESSAGE_PROGRAMS_MISSED, 0);
    host_links_tell_all(links, MESSAGE_STOP, signal_for_ranks(&run->progress));
}

void stopping_ask_for_time(struct run *run)
{
    const struct allocation *allocation = run->context->allocation;
    const struct progress *progress = &run->progress;
    double elapsed = clock_now() - progress->at[EVENT_INTERRUPTED];
    double limit =
        allocation->scheduler->time_to_save(allocation, elapsed, progress->interrupt_is_schedulers);
    if (limit > TIME_TO_CLEAN_UP)
        ADD_EVENT(run, EVENT_SCHEDULER_LIMIT, .amount = limit - TIME_TO_CLEAN_UP);
}
