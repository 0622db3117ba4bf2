/* How long Slurm leaves a job that it is taking away. */
#pragma once

#include "schedulers/scheduler.h"

double slurm_time_to_save(const struct allocation *allocation, double elapsed, bool signalled);
