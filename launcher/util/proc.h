/* What /proc says of processes. One that has gone, or that is hidden, gives empty answers. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "util/buffer.h"
#include "util/strlist.h"

struct process {
    pid_t pid;
    char name[32]; /* of its program, as the kernel has cut it */
    char state;    /* the letter that ps shows, or 0 if the process has gone */
    pid_t parent;
    pid_t group;
    pid_t session;
    uint64_t caught_signals; /* bit N-1 for signal N */
    bool is_copy;            /* of its parent: it has called no exec since the fork */
    uint64_t cpu_ticks;      /* includes those of the children that it has reaped */
    uint64_t system_ticks;   /* the part of those in the kernel */
    uint64_t began;          /* tells it from an earlier process with the same id */
    uint64_t page_faults;    /* that needed no disk */
    uint64_t resident_pages;
    int exit_status; /* as wait() will give it; set before an exiting process closes its files */
};

struct process proc_read(pid_t pid);

/* The same for one thread. Its ticks are its own alone. */
struct process proc_read_thread(pid_t pid, pid_t thread);

double proc_seconds(uint64_t ticks);

/* The seconds that a thread has run, and that it has waited for a CPU. */
struct thread_times {
    double running, waiting;
};
bool proc_read_times(pid_t pid, pid_t thread, struct thread_times *times);

/* A process's threads, and the processes that one of them has started. The caller frees the arrays.
 * `*count` is -1 if they are hidden. */
pid_t *proc_threads(pid_t pid, int *count);
pid_t *proc_children(pid_t pid, pid_t thread, int *count);

/* Every live process but this one. The caller frees the array. */
struct process *proc_list(int *count);

/* Those of `all` that descend from `ancestor`, parents before their children. The caller frees the
 * array. */
pid_t *proc_descendants(pid_t ancestor, const struct process *all, int total, int *count);

/* The nearest program of that name among this process's parent, that one's, and so on; or 0. */
pid_t proc_find_ancestor(const char *name);

/* Whether the process exists, and runs as this one's user. */
bool proc_is_ours(pid_t pid);

/* The paths of the files that the process has mapped, among them its libraries. The caller clears
 * the list. */
struct strlist proc_mapped_files(pid_t pid);

/* The file /proc/PID/NAME. The caller clears it. */
struct buffer proc_read_file(pid_t pid, const char *name);

/* The number in the line "NAME: NUMBER" of such a file, or 0. */
double proc_field(const struct buffer *file, const char *name);

/* Where the link /proc/PID/NAME leads, or "". The caller frees it. */
char *proc_read_link(pid_t pid, const char *name);

/* The variables that the process was started with. The caller clears the list. */
struct strlist proc_read_environment(pid_t pid);

/* Whether the process was started with a NAME=VALUE that begins with `start`. */
bool proc_has_variable(pid_t pid, const char *start);

/* The path of its program, as the process's own mounts name it. The caller frees it. */
char *proc_executable(pid_t pid);

/* Its open descriptors. The caller frees the array. `*count` is -1 if they are hidden. */
int *proc_descriptors(pid_t pid, int *count);

/* Like fstat(), for a descriptor of another process. Returns whether it has succeeded. */
bool proc_stat_descriptor(pid_t pid, int fd, struct stat *status);

/* The lowest descriptor by which the process holds that file, or else one of these. */
enum { DESCRIPTOR_NONE = -1, DESCRIPTORS_HIDDEN = -2 };
int proc_find_descriptor(pid_t pid, const struct stat *file);
