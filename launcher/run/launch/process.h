/* The running launcher. It has a session and descriptors of its own, so that the terminal's signals
 * do not reach it and its output is sorted before the user sees any. */
#pragma once

#include <sys/types.h>

#include "run/launch/printout.h"

struct launcher_process {
    pid_t pid; /* also its session; 0 if it has not been started */
    bool ended;
    const struct flavour *flavour; /* or NULL */
    pid_t *sessions;               /* those that its descendants were seen to be in */
    int session_count;
    char *mark;      /* an entry of its environment that no other launch has, or NULL */
    char *leftovers; /* the temporary folder that it leaves if it is killed, or NULL */
    int input; /* its stdin; held open and silent, unless the ranks' input is to go through it */
    struct printout output;
    bool cleans_up_itself; /* so what it leaves running must not be killed */
    int end_signal;        /* TERM; or INT, if it has TERM blocked */
};

int launcher_process_start(struct launcher_process *process, struct loop *loop,
                           const struct launch_command *command, struct error *error);

/* Returns true, with the status from wait(), the one time that it finds the launcher ended. */
bool launcher_process_reap(struct launcher_process *process, int *status);

/* Whether the output shows that a host will never check in. Some launchers wait even so. */
bool launcher_process_is_doomed(const struct launcher_process *process,
                                const struct flavour *flavour);

void launcher_process_terminate(struct launcher_process *process);

/* Kills the launcher, and the helpers that it leaves behind, such as an ssh to a silent host. */
void launcher_process_sweep(struct launcher_process *process);
void launcher_process_clear(struct launcher_process *process);
