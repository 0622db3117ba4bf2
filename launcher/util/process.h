/* Processes below this one, and the signals that concern it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Blocks the signals of a 0-terminated list, and returns a signalfd for them. */
int signals_watch(const int *signals);

bool signal_is_ignored(int signal);

/* To end such a list with: SIGHUP, or 0 under nohup. */
int hangup_unless_ignored(void);

/* The next signal from that descriptor, or 0 if none is pending. */
int signals_next(int fd);

/* The same, and who sent it. The process is 0 for the kernel. */
struct signal_sender {
    pid_t pid;
    uid_t user;
};
int signals_next_from(int fd, struct signal_sender *sender);

void signal_block(int signal);

/* In a child, before exec: no signal blocked and none ignored. */
void signals_reset(void);

/* "SIGTERM". Not to be freed. */
const char *signal_name(int signal);

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    pid_t session;
    uint64_t caught_signals; /* bit N-1 for signal N */
    bool is_copy;            /* of its parent: it has called no exec since the fork */
};

/* Every live process but this one. The caller frees the array. */
struct process *process_list(int *count);

/* Its program's name, or "" if it is gone or hidden. The caller frees it. */
char *process_name(pid_t pid);

/* Whether a program of that name is this process's parent, or that one's, and so on. */
bool process_has_ancestor(const char *name);

/* Whether it was started with a NAME=VALUE that begins with the text `start`. */
bool process_has_variable(const struct process *process, const void *start);

/* Sends KILL to each live process that `chosen` picks, until there is none. Never this one. */
void process_kill_all(bool (*chosen)(const struct process *process, const void *context),
                      const void *context);

/* Kills and reaps every descendant. This process must be a subreaper. */
void process_sweep_descendants(void);

/* Closes every descriptor but `kept`, and leaves /dev/null as the first three. */
void process_drop_descriptors(int kept);

/* Lifts the limit on open files as far as it may go. */
void process_raise_file_limit(void);
