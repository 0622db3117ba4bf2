/* A whole job: what comes before its first launch, its tries, and its result. */
#pragma once

#include "run/run.h"

/* Returns 0 only if every rank but the daemons was seen to exit 0. Once the job has been tried, a
 * failure is printed here and its exit code is returned. Before that, a failure returns -1. */
int run_job(struct job *job, struct run_options options, struct error *error);
