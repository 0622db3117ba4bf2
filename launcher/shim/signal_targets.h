/* Which of a rank's processes a signal is for. Its helpers would die of it, and take the program
 * with them: a data loader, a subshell, a `wait` that returns early, the `tee` of a pipeline. */
#pragma once

#include "shim/descendants.h"

/* If any of the rank's processes has a handler, the warning goes to such processes only. */
void signal_targets_warn(const struct descendants *rank, int signal);

/* If any has a handler, spares those that read a pipeline, which end with their input. */
void signal_targets_stop(const struct descendants *rank, int signal);
