/* A script that starts mpirun itself is easily taken for a rank's program. Each rank then starts
 * the whole job again. */
#pragma once

#include "spec/job.h"

/* It only warns, since a script may do so on purpose. `rank_count` is that of the whole job. */
void warn_of_inner_launcher(const struct job *job, int rank_count);
