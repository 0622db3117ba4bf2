/* What `dlaunch run` and `dlaunch record` have in common. */
#pragma once

#include "run/run.h"

/* Lists the job, runs its setup, and runs it. Returns the exit code, or -1. */
int run_with_options(struct job *job, struct run_options options, struct error *error);
