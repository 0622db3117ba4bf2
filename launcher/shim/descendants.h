/* A rank's processes: its program, the group that signals go to, and whatever else they start. */
#pragma once

#include <sys/types.h>

#include "protocol/messages.h"
#include "shim/command.h"
#include "shim/signal_targets.h"

struct descendants {
    struct rank_processes rank;
    double grace;
    long oom_kills; /* the host's count when it started */
    bool exited;    /* the leader has */
    bool childless; /* no process is left below this one */
    bool outlived;  /* others had to be ended after the leader had exited by itself */
    bool stopping;
    int status_before_stop; /* of a leader that was already failing when the stop came, else 0 */
    bool signalled;         /* all of them have had a signal to stop */
    bool killed;
    double deadline;                /* for the next step: TERM to those left over, or KILL */
    double resume_at, resume_pause; /* of the next search for suspended processes after a stop */
};

void descendants_init(struct descendants *descendants, double grace);

/* Starts the program in a process group of its own, with default signal handling, to die with this
 * process, which becomes the reaper of its orphans. `streams` become its descriptors 0 to 2.
 * Returns its process, or -1. */
pid_t descendants_start(struct descendants *descendants, const struct rank_command *command,
                        const struct strlist *env, const int streams[3], struct error *error);

/* USR1 and USR2 are passed on as warnings, and other signals as requests to stop. */
void descendants_signal(const struct descendants *descendants, int signal);

/* Sends `signal` only to the processes that handle it, if there are any. */
void descendants_warn(const struct descendants *descendants, int signal);

/* From now on the rank counts as stopped. It gets `signal`, unless that is 0 or it has had one. */
void descendants_ask_to_stop(struct descendants *descendants, int signal);

/* The same, and KILL follows when the grace is over. */
void descendants_stop(struct descendants *descendants, int signal);

/* Reaps. Returns true, and fills in `exit`, at the one time that it finds the leader has ended. */
bool descendants_reap(struct descendants *descendants, struct report *exit);

/* When descendants_advance() is next due, if no signal comes before. */
double descendants_next_look(const struct descendants *descendants);

/* Takes the steps that are due. Returns true once no process is left. */
bool descendants_advance(struct descendants *descendants);
