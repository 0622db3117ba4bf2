/* `dlaunch torchrun ...` and `dlaunch srun torchrun ...`: dlaunch starts the workers itself. */
#pragma once

#include "spec/load.h"

/* If the request's line runs torchrun, puts the same job in its place. A line of torchrun itself
 * for which there is no such job is refused. One of another launcher then stays as it is, and with
 * `verbose` the user is told why. */
int torchrun_line_replace(struct job_request *request, bool verbose, struct error *error);
