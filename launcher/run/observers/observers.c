#include "run/observers/observers.h"

#include "inspect/sampling.h"
#include "report/gathering.h"

extern const struct observer allocation_end_observer, event_log_observer, own_link_observer,
    registry_observer, signal_step_observer, snapshot_observer, variant_observer, spawn_observer,
    stack_dump_observer, stall_observer, stdin_observer, summary_observer, user_signals_observer,
    waiting_line_observer, waste_observer;

/* They end in this order. The summary follows the other files, so that whoever waits for it finds
 * them complete. The registry comes after both, since a file that is lost changes the result. */
const struct observer *const job_observers[] = {
    &waiting_line_observer,   &stdin_observer,    &user_signals_observer,
    &signal_step_observer,    &spawn_observer,    &own_link_observer,
    &allocation_end_observer, &stall_observer,    &stack_dump_observer,
    &variant_observer,        &snapshot_observer, &event_log_observer,
    &summary_observer,        &registry_observer, &waste_observer,
    &gathering_observer,      &sampling_observer, NULL,
};

const struct observer *const survey_observers[] = {&waiting_line_observer, NULL};
