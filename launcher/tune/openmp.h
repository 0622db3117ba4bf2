/* Where a job's OpenMP variables come from: its command, its setup, or only the caller's shell. */
#pragma once

#include "spec/job.h"

#define THREADS_VARIABLE "OMP_NUM_THREADS"
#define PLACES_VARIABLE "OMP_PLACES"
#define BIND_VARIABLE "OMP_PROC_BIND"

/* What the role's command assigns to the variable, as in `env NAME=2 ./program`; or NULL. The value
 * is not expanded. The caller frees it. */
char *openmp_value_in_command(const struct role *role, const char *name);

/* Runs the job's setup. Its `setup_exports` then lists each of the three variables that the setup
 * has set, even if the caller's shell had the same value. */
int openmp_apply_setup(struct job *job, struct error *error);
