/* Tells the ranks to stop, in the way that leaves them the most time to save. */
#pragma once

#include "run/launch/host_links.h"

/* For EVENT_STOPPING. It may leave the signal for later, and then records EVENT_SIGNAL_DEFERRED. */
void stopping_begin(struct host_links *links);

/* For EVENT_SIGNAL_SENT. Signals each rank whose program the scheduler has not. */
void stopping_send_deferred_signal(struct host_links *links);

/* For EVENT_SCHEDULER_ASKED. Records EVENT_SCHEDULER_LIMIT if the job is being taken away. */
void stopping_ask_for_time(struct run *run);
