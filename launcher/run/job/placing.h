/* Launches the job's programs. If the hosts' hardware turns out to need another layout than the
 * launcher was given, the job is planned and launched again before any program starts. */
#pragma once

#include "run/hosts/host_pool.h"
#include "run/hosts/planning.h"
#include "run/launch/launch.h"

struct placed_launch {
    struct layout *planned; /* what the launcher was told */
    struct layout *final;   /* what the ranks got; NULL if it did not come to that */
    struct launch *launch;
};

/* Returns NULL if there is no layout to launch. Otherwise the launch is over, `error` has its
 * result, with an exit code of 0 for success, and events of earlier launches may be gone. */
struct placed_launch *place_and_launch(struct host_pool *pool, struct error *error);
void placed_launch_destroy(struct placed_launch *placed);
