/* The one allocation that a submitted sweep asks for. */
#pragma once

#include "spec/sweep.h"

/* A job that is as large as at_once and batch.nodes say, for the batch script to make its request
 * from. Its command is that of the first variant, and is not what the script runs. */
struct job *batch_job_for_sweep(const struct sweep *sweep, struct error *error);
