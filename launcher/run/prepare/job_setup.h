/* The job's `setup`: lines for bash that make the environment in which all else is decided. */
#pragma once

#include "spec/job.h"

/* Runs the lines, if there are any. This process then takes on the variables, limits and umask that
 * they left, and `job` is made to forward the variables. What the lines put in the background lives
 * as long as this process. Call it before reading the environment. */
int job_setup_apply(struct job *job, struct error *error);

/* The same for a command whose stdout is its report, so that a script's output goes to stderr. */
int job_setup_apply_for_report(struct job *job, struct error *error);
