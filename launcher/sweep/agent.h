/* A sweep's agent is the one rank of a job that the sweep starts on each of its hosts. It starts
 * the variants that fit its host, so that those need no job step and no login of their own. */
#pragma once

#include "util/error.h"

/* Returns when the sweep has hung up. */
int agent_run(struct error *error);
