/* The allocation that a submitted tuning asks for. */
#pragma once

#include "spec/job.h"

/* A job that takes whole hosts, for the batch script to make its request from. `budget` is in
 * seconds, and may be NEVER. */
struct job *batch_job_for_tuning(const char *job_text, double budget, struct error *error);

/* The seconds of batch.time that the runs may use. */
double batch_budget_for_tuning(const struct job *job);
