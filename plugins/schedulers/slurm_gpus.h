/* Slurm: the GPUs that a job holds, and how a launcher's steps come to see all of them. */
#pragma once

#include "schedulers/scheduler.h"

/* Fills granted_gpus and launcher_env. `wanted` says that the job places ranks on GPUs. Returns the
 * controller's details of the job, or NULL; the caller frees it. With `wants_details`, the
 * controller is asked even about a job that has no GPUs. */
char *slurm_find_gpus(struct allocation *allocation, const struct strlist *env, bool wanted,
                      bool wants_details);

/* Takes back from a rank what was meant for the launcher's steps. */
void slurm_forget_gpu_request(struct strlist *env);
