/* Starts a child process, waits for it within a time limit, and kills it. The child is a program
 * or a function of this program. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "util/error.h"

/* These may stand in `streams` in place of a descriptor. */
enum { CHILD_DEV_NULL = -1, CHILD_SOCKET = -2 };

struct child_spec {
    const char *name; /* for messages; NULL for the program's */

    /* A program starts with no signal blocked or ignored. If it cannot be executed, the child says
     * why on its stderr, sends the errno value on its socket, and exits with EXIT_NOT_FOUND or
     * EXIT_NOT_RUNNABLE. */
    char *const *argv;
    const char *path;  /* NULL for argv[0] */
    char *const *env;  /* NULL for this process's own */
    bool like_a_shell; /* search this process's PATH, and give a file without #! to /bin/sh */
    bool keeps_ignored_signals; /* those that this process ignores, as under nohup */
    int blocked_signal;         /* one that it is to start with blocked after all, or 0 */
    /* Called in the child, just before the program is executed. */
    void (*prepare)(const void *context);

    /* Runs in place of a program, and returns the exit code. It inherits all descriptors. */
    int (*function)(const void *context, int socket);
    const void *context;

    const int *streams; /* to become its descriptors 0 to 2; NULL for this process's own */
    int socket_type;    /* SOCK_STREAM or SOCK_SEQPACKET for a socket to the child, or 0 */
    enum { CHILD_IN_OUR_GROUP, CHILD_IN_NEW_GROUP, CHILD_IN_NEW_SESSION } grouping;
    int death_signal;  /* what the child gets when this process ends, or 0 */
    double time_limit; /* in seconds; only child_wait() looks at it */
};

struct child {
    pid_t pid;  /* 0 if it has not been started */
    int socket; /* this process's end, which the caller closes; or -1 */
    bool leads_group;
    double deadline;
    bool ended;
    int status; /* from wait(), once it has ended */
};

int child_start(struct child *child, const struct child_spec *spec, struct error *error);

/* Waits until the child has ended, its deadline has come, or one of `sources` is ready. The end is
 * noticed late, by up to the time waited so far, unless a source becomes ready with it. */
enum child_state { CHILD_RUNNING, CHILD_ENDED, CHILD_TIMED_OUT };
enum child_state child_wait(struct child *child, struct pollfd *sources, int count);

/* Kills the child, with its process group if it was started in CHILD_IN_NEW_GROUP, and reaps it. A
 * child that is stuck in the kernel is given up after a moment, and then `ended` stays false. */
void child_kill(struct child *child);
