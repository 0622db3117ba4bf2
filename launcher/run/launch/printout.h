/* Sorts what a launcher prints. The lines of processes that MPI_Comm_spawn has started go straight
 * to the user. Its own reports are kept for a message, and the rest is left for the owner to show:
 * Open MPI's library sends its errors and warnings that way. */
#pragma once

#include "run/launch/process.h"

/* Takes over the two descriptors, and fills in the process's `printed`, `for_user` and
 * `has_children`. Without a flavour, every line is the launcher's own. */
struct printout *printout_create(struct launcher_process *process, const struct flavour *flavour,
                                 int out, int err);

/* Reads what an ended launcher has left in the pipes. Both accept NULL. */
void printout_drain(struct printout *printout);
void printout_destroy(struct printout *printout);
