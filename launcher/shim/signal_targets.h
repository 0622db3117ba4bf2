/* Which of a rank's processes a signal is for. Its helpers would die of it, and take the program
 * with them: a data loader, a subshell, a `wait` that returns early, the `tee` of a pipeline. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* How a rank's processes are found. */
struct rank_processes {
    pid_t leader;  /* the program; 0 before it starts, and once all have gone */
    bool compound; /* the leader is a shell that stands for the program */
    char *mark;    /* as in its rank_command */
};

/* If any of the rank's processes has a handler, the warning goes to such processes only. */
void signal_targets_warn(const struct rank_processes *rank, int signal);

/* If any has a handler, spares those that read a pipeline, which end with their input. */
void signal_targets_stop(const struct rank_processes *rank, int signal);
