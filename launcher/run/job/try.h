/* One try of the job: a layout, launched until the hosts bear it out, and then run. */
#pragma once

#include "run/hosts/host_pool.h"
#include "run/job/run_job.h"
#include "run/launch/launch.h"

struct
try {
    struct layout *planned; /* what the launcher is told */
    struct layout *final;   /* what the ranks got; NULL if it did not come to that */
    struct launch *launch;  /* the last one, whose outcome is the try's */
};

/* Returns NULL if there is no layout to launch. Otherwise, `error` has the result, with an exit
 * code of 0 for success, and events of earlier tries may be gone. */
struct try *try_run(struct host_pool *pool, const struct run_options *options, struct error *error);
void try_destroy(struct try *try);
DEFINE_AUTO(try)
