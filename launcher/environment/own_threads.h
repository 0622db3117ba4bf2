/* Commands that state their own number of threads. GROMACS's mdrun refuses to run if its -ntomp or
 * -nt disagrees with OMP_NUM_THREADS, so such a command must not be given dlaunch's default. */
#pragma once

#include "spec/job.h"

/* Whether the role's command, or a script that it names, gives mdrun a thread count which does not
 * come from OMP_NUM_THREADS. */
bool role_states_own_threads(const struct role *role);
