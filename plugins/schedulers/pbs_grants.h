/* PBS Pro: the CPUs and GPUs that a job holds. No variable or file tells, so the server is asked.
 */
#pragma once

#include "schedulers/scheduler.h"

/* The allocation already has the hosts of the node file. */
void pbs_read_grants(struct allocation *allocation, const struct strlist *env);
