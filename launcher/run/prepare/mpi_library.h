/* Which MPI library a job's commands load, as far as can be seen from this host. What is missed
 * here, shim/mpi_guard.h catches. */
#pragma once

#include "launchers/launcher.h"

/* Looks at every word of the commands that names a program, since a debugger or a profiler may
 * stand first. It follows `cd`, and guesses from shell scripts and from mpi4py. Roles that are
 * linked to different libraries are refused. `library` starts empty. */
int mpi_library_of_job(struct mpi_library *library, const struct job *job,
                       const struct strlist *env, struct error *error);
