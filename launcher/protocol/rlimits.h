/* The soft limits of ulimit, which a launcher's remote shell would otherwise choose. */
#pragma once

#include "spec/job.h"

/* Takes this process's as those that dlaunch was started with. */
void rlimits_note_callers(void);

/* Each is the job's if it states one, else that which dlaunch was started with. */
void rlimits_choose(uint64_t limits[LIMIT_COUNT], const struct job *job);

/* Sets this process's, as far as its hard limits allow. */
void rlimits_apply(const uint64_t limits[LIMIT_COUNT]);

/* Adds a line for each that this process's hard limits would not allow. */
void rlimits_describe_shortfall(const uint64_t limits[LIMIT_COUNT], struct strlist *lines);

/* In a shim: fills in the limits that were left to the launcher. */
void rlimits_complete(uint64_t limits[LIMIT_COUNT]);

/* Goes back to the limits that this process was started with. */
void rlimits_restore(void);
