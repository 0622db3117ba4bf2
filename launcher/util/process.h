/* Processes below this one, and the signals that concern it. */
#pragma once

#include <signal.h>

#include "util/proc.h"

/* Both block the signals of a 0-terminated list. The second returns a signalfd for them. */
sigset_t signals_block(const int *signals);
int signals_watch(const int *signals);

bool signal_is_ignored(int signal);

/* The last entry for a list of signals to watch: SIGHUP, or 0 under nohup. */
int hangup_unless_ignored(void);

/* The next signal from a descriptor of signals_watch(), or 0 if none is pending. */
int signals_next(int fd);

/* The same, and who sent it. The process is 0 for the kernel. */
struct signal_sender {
    pid_t pid;
    uid_t user;
};
int signals_next_from(int fd, struct signal_sender *sender);

/* "SIGTERM". Not to be freed. */
const char *signal_name(int signal);

/* Sends KILL to each live process that `chosen` picks, until there is none. Never this one. */
void process_kill_all(bool (*chosen)(const struct process *process, const void *context),
                      const void *context);

/* Kills and reaps every descendant but Podman's pause process. This process must be a subreaper. */
void process_sweep_descendants(void);

/* Closes every descriptor but `kept` and the first three. */
void process_close_descriptors(int kept);

/* The same, and leaves /dev/null as the first three. */
void process_drop_descriptors(int kept);

/* Lifts the limit on open files as far as it may go. */
void process_raise_file_limit(void);
