#include "shim/signal_targets.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/proc.h"

static bool catches(const struct process *process, int signal)
{
    return process->caught_signals >> (signal - 1) & 1;
}

/* The inode of the pipe that a process has as its stdin, or 0. */
static ino_t input_pipe(pid_t pid)
{
    struct stat status;
    return proc_stat_descriptor(pid, STDIN_FILENO, &status) && S_ISFIFO(status.st_mode)
               ? status.st_ino
               : 0;
}

/* A wrapper such as timeout(1) makes a group of its own, and passes signals on. */
static bool is_member(const struct process *process, pid_t group, pid_t session)
{
    return process->group == group || (process->session == session && process->parent > 0 &&
                                       getpgid(process->parent) == group);
}

/* A container's runtime passes signals on, so only the processes inside are kept. Returns the first
 * of them, or NULL with the list untouched if there is none. */
static const struct process *keep_inside(struct process *processes, int *count, const char *mark)
{
    int kept = 0;
    FOR_EACH (process, processes, *count)
        if (proc_has_variable(process->pid, mark) || proc_has_variable(process->parent, mark))
            processes[kept++] = *process;
    *count = kept ? kept : *count;
    for (int i = 0; i < kept; i++)
        if (!proc_has_variable(processes[i].parent, mark))
            return &processes[i];
    return NULL;
}

static bool runs_a_shell(pid_t pid)
{
    AUTO_FREE char *program = proc_executable(pid);
    return fnmatch("*sh", program, 0) == 0;
}

/* The processes that a signal to the rank may go to. */
struct members {
    struct process *items;
    int count;
    pid_t leader;
    bool leader_is_our_shell;
};

static void members_clear(struct members *members)
{
    free(members->items);
}

static struct members list_members(const struct rank_processes *rank)
{
    int total;
    struct members members = {.items = proc_list(&total), .leader_is_our_shell = rank->compound};
    const struct process *inner =
        rank->mark ? keep_inside(members.items, &total, rank->mark) : NULL;
    members.leader = inner ? inner->pid : rank->leader;
    pid_t group = inner ? inner->group : members.leader;
    pid_t session = getsid(members.leader);
    for (int i = 0; i < total; i++)
        if (is_member(&members.items[i], group, session))
            members.items[members.count++] = members.items[i];
    return members;
}

static bool is_our_shell(const struct members *members, const struct process *member)
{
    return members->leader_is_our_shell && member->pid == members->leader;
}

static bool asks_to_stop(int signal)
{
    return signal != SIGUSR1 && signal != SIGUSR2;
}

static bool is_handled(const struct members *members, int signal)
{
    FOR_EACH (member, members->items, members->count) {
        /* The trap that our shell has for TERM and INT is not the program's. */
        bool is_our_trap = is_our_shell(members, member) && asks_to_stop(signal);
        if (catches(member, signal) && !is_our_trap)
            return true;
    }
    return false;
}

static const struct process *parent_of(const struct members *members, const struct process *child)
{
    for (int i = 0; i < members->count; i++)
        if (members->items[i].pid == child->parent)
            return &members->items[i];
    return NULL;
}

/* A forked data loader would run its parent's handler, and save the state of the time of the fork
 * over the real checkpoint. A subshell inherits no trap, so its handler is its own. */
static bool inherited_handler(const struct members *members, const struct process *member,
                              int signal)
{
    const struct process *parent = parent_of(members, member);
    return member->is_copy && parent && catches(parent, signal) && !runs_a_shell(member->pid);
}

/* However a data loader was started, it catches TERM and INT only in order to exit. */
static bool works_for_a_handler(const struct members *members, const struct process *member,
                                int signal)
{
    for (int steps = 0; steps < members->count && (member = parent_of(members, member)); steps++)
        if (catches(member, signal) && !runs_a_shell(member->pid))
            return true;
    return false;
}

void signal_targets_warn(const struct rank_processes *rank, int signal)
{
    SCOPED(members) members = list_members(rank);
    bool handled = is_handled(&members, signal);
    FOR_EACH (member, members.items, members.count) {
        bool is_worker = asks_to_stop(signal) ? works_for_a_handler(&members, member, signal)
                                              : inherited_handler(&members, member, signal);
        bool would_die_in_vain =
            !catches(member, signal) && (handled || is_our_shell(&members, member));
        if (!is_worker && !would_die_in_vain)
            kill(member->pid, signal);
    }
}

/* PyTorch gives this name to the workers of a DataLoader. */
static bool is_data_loader(const struct process *process)
{
    return strcmp(process->name, "pt_data_worker") == 0;
}

/* From version 3.14, Python starts workers through such a server. They end when it does. */
static bool is_fork_server(const struct process *process)
{
    static const char mark[] = "from multiprocessing.forkserver ";
    if (process->is_copy)
        return false;
    SCOPED(buffer) words = proc_read_file(process->pid, "cmdline");
    return memmem(buffer_text(&words), words.length, mark, strlen(mark));
}

/* When a data loader dies, PyTorch raises an error in the program, which then saves nothing. Any
 * other child of the program may have work of its own to save, so only loaders count here. */
static bool loads_for_a_handler(const struct members *members, const struct process *member,
                                int signal)
{
    bool loads = is_fork_server(member);
    for (int steps = 0; member && steps < members->count; steps++) {
        if (is_data_loader(member))
            loads = true;
        else if (loads && !is_fork_server(member))
            return catches(member, signal);
        member = parent_of(members, member);
    }
    return false;
}

static bool has_loader_to_spare(const struct rank_processes *rank, int signal)
{
    /* Most ranks are one process without a handler. They need no search through all of /proc. */
    int child_count;
    free(proc_children(rank->leader, rank->leader, &child_count));
    struct process leader = proc_read(rank->leader);
    if (child_count == 0 && !catches(&leader, signal))
        return false;
    SCOPED(members) members = list_members(rank);
    FOR_EACH (member, members.items, members.count)
        if (is_data_loader(member) && loads_for_a_handler(&members, member, signal))
            return true;
    return false;
}

void signal_targets_stop(const struct rank_processes *rank, int signal)
{
    bool has_helpers = rank->compound || rank->mark;
    bool spares_loaders = has_loader_to_spare(rank, signal);
    if (!has_helpers && !spares_loaders) {
        kill(-rank->leader, signal);
        return;
    }
    SCOPED(members) members = list_members(rank);
    bool handled = is_handled(&members, signal);
    ino_t rank_input = input_pipe(members.leader);
    FOR_EACH (member, members.items, members.count) {
        if (spares_loaders && loads_for_a_handler(&members, member, signal))
            continue;
        ino_t input = input_pipe(member->pid);
        bool reads_pipeline = has_helpers && input != 0 && input != rank_input;
        if (catches(member, signal) || !handled || !reads_pipeline)
            kill(member->pid, signal);
    }
}
