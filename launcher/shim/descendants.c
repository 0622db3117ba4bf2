#include "shim/descendants.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "containers/container.h"
#include "protocol/rlimits.h"
#include "shim/container.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"

/* Helpers such as a `tee` end by themselves a moment after their program. */
static const double LEFTOVER_PATIENCE = 0.5;

/* No signal tells that the last process has left the group, for example by setsid(). So the shim
 * looks at this interval. */
static const double GROUP_LOOK_INTERVAL = 0.25;

/* Most ranks are gone this long after their stop, and so cost no search for suspended processes. */
static const double FIRST_RESUME_PAUSE = 0.1;

static long count_oom_kills(void)
{
    SCOPED(buffer) counters = {0};
    file_read("/proc/vmstat", 1 << 20, &counters, &(struct error){0});
    const char *line = strstr(buffer_text(&counters), "\noom_kill ");
    return line ? strtol(strchr(line, ' '), NULL, 10) : 0;
}

void descendants_init(struct descendants *descendants, double grace)
{
    *descendants = (struct descendants){.grace = grace,
                                        .oom_kills = count_oom_kills(),
                                        .deadline = NEVER,
                                        .resume_at = NEVER,
                                        .resume_pause = FIRST_RESUME_PAUSE};
}

/* With attach, the program's stdin is a terminal that controls no session yet. */
static bool is_new_terminal(int fd)
{
    return isatty(fd) && tcgetpgrp(fd) < 0;
}

static void prepare_program(const void *context)
{
    const struct rank_command *command = context;
    if (is_new_terminal(STDIN_FILENO))
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    prctl(PR_SET_PTRACER, (unsigned long)command->tracer, 0, 0, 0);
    if (command->pmi_fd)
        dup2(command->pmi_fd, CONTAINER_PMI_FD);
    if (command->limits)
        rlimits_apply(command->limits);
}

pid_t descendants_start(struct descendants *descendants, const struct rank_command *command,
                        const struct strlist *env, const int streams[3], struct error *error)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct child_spec spec = {.argv = command->argv.items,
                              .path = command->path,
                              .env = env->items,
                              .like_a_shell = true,
                              .prepare = prepare_program,
                              .context = command,
                              .streams = streams,
                              .grouping = is_new_terminal(streams[0]) ? CHILD_IN_NEW_SESSION
                                                                      : CHILD_IN_NEW_GROUP,
                              .death_signal = SIGKILL};
    struct child child = {0};
    descendants->childless = child_start(&child, &spec, error) < 0;
    descendants->rank =
        (struct rank_processes){child.pid, command->compound, xstrdup_or_null(command->mark)};
    return descendants->childless ? -1 : child.pid;
}

void descendants_warn(const struct descendants *descendants, int signal)
{
    if (descendants->rank.leader > 0)
        signal_targets_warn(&descendants->rank, signal);
}

static bool has_mark(const struct process *process, const void *mark)
{
    return proc_has_variable(process->pid, mark);
}

/* A suspended process does not hear its stop, so it gets CONT. The others must not. CONT cancels
 * the STOP by which a debugger or LeakSanitizer attaches, and that tool then waits for ever. Podman
 * passes CONT on, and prints an error if the program has just ended. */
static void resume_suspended(const struct rank_processes *rank)
{
    int count;
    AUTO_FREE struct process *processes = proc_list(&count);
    FOR_EACH (process, processes, count)
        if (process->state == 'T' &&
            (process->group == rank->leader || (rank->mark && has_mark(process, rank->mark))))
            kill(process->pid, SIGCONT);
}

void descendants_signal(const struct descendants *descendants, int signal)
{
    if (descendants->rank.leader <= 0)
        return;
    if (signal == SIGUSR1 || signal == SIGUSR2)
        signal_targets_warn(&descendants->rank, signal);
    else if (signal != SIGKILL && signal != SIGCONT)
        signal_targets_stop(&descendants->rank, signal);
    else
        kill(-descendants->rank.leader, signal);
}

void descendants_ask_to_stop(struct descendants *descendants, int signal)
{
    /* Peers see a failing program's sockets close before it can be reaped. On a busy host, the stop
     * that their reaction causes can come first, and must not hide the real failure. */
    if (!descendants->stopping && !descendants->exited)
        descendants->status_before_stop = proc_read(descendants->rank.leader).exit_status;
    /* A runtime that is starting may lose a signal, and there is nothing to save yet. */
    if (signal == SIGKILL || container_is_starting(descendants->rank.mark)) {
        descendants->killed = true;
        descendants->deadline = NEVER;
        descendants_signal(descendants, SIGKILL);
    } else if (signal && !descendants->signalled) {
        descendants->signalled = true;
        descendants->deadline = NEVER;
        descendants_signal(descendants, signal);
        descendants->resume_at = clock_now() + descendants->resume_pause;
    }
    descendants->stopping = true;
}

void descendants_stop(struct descendants *descendants, int signal)
{
    descendants_ask_to_stop(descendants, signal);
    if (!descendants->killed)
        descendants->deadline = fmin(descendants->deadline, clock_now() + descendants->grace);
}

bool descendants_reap(struct descendants *descendants, struct report *exit)
{
    bool found = false;
    int status;
    struct rusage usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
        if (pid != descendants->rank.leader)
            continue;
        found = descendants->exited = true;
        exit->number = status;
        bool failed_by_itself = status != 0 && status == descendants->status_before_stop;
        exit->stopped = descendants->stopping && !failed_by_itself;
        exit->peak_memory = (uint64_t)usage.ru_maxrss * 1024;
        exit->out_of_memory = exit_code_of(status) == EXIT_SIGNAL_BASE + SIGKILL &&
                              !descendants->killed && count_oom_kills() > descendants->oom_kills;
        if (!descendants->signalled && !descendants->killed)
            descendants->deadline = clock_now() + LEFTOVER_PATIENCE;
    }
    descendants->childless = pid < 0;
    return found;
}

double descendants_next_look(const struct descendants *descendants)
{
    if (descendants->rank.leader <= 0)
        return descendants->deadline;
    bool awaits_group = descendants->exited && descendants->stopping;
    double due = fmin(descendants->deadline, descendants->resume_at);
    return fmin(due, awaits_group ? clock_now() + GROUP_LOOK_INTERVAL : NEVER);
}

bool descendants_advance(struct descendants *descendants)
{
    /* The search is repeated, since a process in slow I/O is suspended only when that is done. */
    if (clock_now() >= descendants->resume_at) {
        resume_suspended(&descendants->rank);
        descendants->resume_pause *= 2;
        descendants->resume_at = clock_now() + descendants->resume_pause;
    }
    if (!descendants->childless && clock_now() >= descendants->deadline) {
        descendants->outlived |= !descendants->stopping;
        descendants_stop(descendants, descendants->signalled ? SIGKILL : SIGTERM);
    }
    /* Only the process group gets the grace. Processes that have left the group are killed once it
     * is empty. */
    bool over = descendants->stopping
                    ? descendants->killed || kill(-descendants->rank.leader, 0) < 0
                    : descendants->childless;
    if (!descendants->exited || !over)
        return false;
    process_sweep_descendants();
    /* Some runtimes have a daemon start the container, whose processes are then no descendants. */
    if (descendants->rank.mark)
        process_kill_all(has_mark, descendants->rank.mark);
    descendants->rank.leader = 0;
    descendants->deadline = NEVER;
    return true;
}
