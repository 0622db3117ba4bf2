/* How long Slurm leaves a job that it is taking away. */
#pragma once

#include "schedulers/scheduler.h"

double slurm_time_until_kill(const struct allocation *allocation);
