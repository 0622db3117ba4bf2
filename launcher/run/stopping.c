#include "run/stopping.h"

#include "util/clock.h"

/* dlaunch ends the ranks this long before the scheduler would, to clean up and write its summary.
 */
static const double TIME_TO_CLEAN_UP = 1;

/* Whether the stop may have come from a scheduler that signals every process of the job itself. */
static bool may_be_taken_away(const struct run *run)
{
    const struct scheduler *scheduler = run->setup->allocation->scheduler;
    return scheduler && scheduler->signalling_daemon &&
           (run->progress.interrupt == SIGTERM || run->progress.seen[EVENT_SHIM_SIGNALLED]);
}

void stopping_begin(struct relays *relays)
{
    struct run *run = relays->run;
    const struct progress *progress = &run->progress;
    if (progress->final_warning) {
        relays_tell_all(relays, MESSAGE_STOP, 0);
        relays_tell_all(relays, MESSAGE_SIGNAL, progress->final_warning);
    } else if (may_be_taken_away(run)) {
        /* A rank that gets the scheduler's TERM meanwhile is spared a second one. */
        relays_tell_all(relays, MESSAGE_STOP, 0);
        RUN_RECORD(run, EVENT_SIGNAL_DEFERRED);
    } else {
        relays_tell_all(relays, MESSAGE_STOP, progress->interrupt == SIGINT ? SIGINT : SIGTERM);
    }
}

void stopping_ask_for_time(struct run *run)
{
    if (!may_be_taken_away(run))
        return;
    const struct allocation *allocation = run->setup->allocation;
    const struct progress *progress = &run->progress;
    double stopped_for = clock_now() - progress->at[EVENT_STOPPING];
    double limit = allocation->scheduler->time_to_save(allocation, stopped_for,
                                                       progress->scheduler_signalled) -
                   TIME_TO_CLEAN_UP;
    if (limit > stopped_for)
        RUN_RECORD(run, EVENT_GRACE_EXTENDED, .amount = limit);
}
