/* What one launch is to start. */
#pragma once

#include "protocol/briefing.h"
#include "run/prepare/context.h"

struct launch_spec {
    const struct run_context *context;
    struct inventory *inventory; /* learns the hosts' hardware as they check in */
    const struct layout *layout;
    bool native; /* the launcher places the ranks, and `layout` is only our own plan */
    enum launch_kind kind;
    bool hardware_is_guessed; /* so the hosts must show their own */
    int restart_count;
    struct secret secret;
    int port; /* of the front-end; 0 if it is not open to the network */
};
