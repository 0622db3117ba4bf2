/* Tells the ranks to stop, in the way that leaves them the most time to save. */
#pragma once

#include "run/relays.h"

/* For EVENT_STOPPING. It may leave the signal for later, and then records EVENT_SIGNAL_DEFERRED. */
void stopping_begin(struct relays *relays);

/* For EVENT_GRACE_ENDED. If a scheduler that is taking the job away leaves the ranks more time, it
 * records EVENT_GRACE_EXTENDED. */
void stopping_ask_for_time(struct run *run);
