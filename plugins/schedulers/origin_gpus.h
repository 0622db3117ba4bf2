/* In an allocation, a variable such as CUDA_VISIBLE_DEVICES names the job's GPUs on one host. PALS,
 * qrsh and srun copy all variables to the other hosts, where it would name another job's GPUs, or
 * none. So the launcher does not get it, and the shims on dlaunch's own host put it back. */
#pragma once

#include "schedulers/scheduler.h"

bool origin_gpus_are_listed(const struct strlist *env);

/* The NAME=VALUE entries that are true only on this host. `env` is the caller's. */
struct strlist origin_gpus_list(const struct allocation *allocation, const struct strlist *env);

/* Takes those entries out of the launcher's `env`. */
void origin_gpus_hide(const struct allocation *allocation, struct strlist *env);

/* In a shim on that host: sets them again, unless the scheduler has given the shim a list. */
void origin_gpus_restore(const struct strlist *lists);
