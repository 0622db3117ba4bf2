/* Which processes Slurm signals, and how long it leaves a job that it is taking away. */
#pragma once

#include "schedulers/scheduler.h"

bool slurm_signals_descendants(void);
void slurm_prepare_idle_step(const struct allocation *allocation, struct strlist *argv,
                             struct strlist *env);
double slurm_time_to_save(const struct allocation *allocation, double elapsed, bool signalled);
char *slurm_explain_end(const struct allocation *allocation, double seconds);
