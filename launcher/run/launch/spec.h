/* What one launch is to start. */
#pragma once

#include "protocol/briefing.h"
#include "run/prepare/context.h"

struct launch_spec {
    const struct run_context *context;
    /* Both are NULL for a launcher's own line. */
    struct inventory *inventory; /* learns the hosts' hardware as they check in */
    const struct layout *layout;
    bool wants_seats; /* of a line: the shims are to probe their ranks' CPUs, threads and GPUs */
    bool native;      /* the launcher places the ranks, and `layout` is only our own plan */
    enum launch_kind kind;
    bool hardware_is_guessed; /* so the hosts must show their own */
    bool holds_seats;         /* which the relays keep other jobs from taking meanwhile */
    int restart_count;
    struct secret secret;
    int port; /* of the front-end; 0 if it is not open to the network */
};
