/* Chooses which of a rank's processes get a signal. A helper without a handler would die of it, and
 * take the program with it. Examples are a data loader, a subshell, and the `tee` of a pipeline. */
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

/* Asks the rank to stop. If any of its processes has a handler, those that read from a pipeline get
 * no signal, since they end with their input. Nor do the data loaders of a program that has a
 * handler, since they end with that program. */
void signal_targets_stop(const struct rank_processes *rank, int signal);
