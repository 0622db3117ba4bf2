#include "util/process.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/clock.h"

/* A process stuck in the kernel outlives KILL, and must not hold up its sweeper for ever. */
static const double SWEEP_PATIENCE = 2.0;

sigset_t signals_block(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++)
        sigaddset(&set, *signals);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

int signals_watch(const int *signals)
{
    sigset_t set = signals_block(signals);
    /* With SIGCHLD ignored, as a caller may leave it, children vanish without a status. It is
     * reset only then, since a reset also discards a SIGCHLD that is pending. */
    if (signal_is_ignored(SIGCHLD))
        signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signal_is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int hangup_unless_ignored(void)
{
    return signal_is_ignored(SIGHUP) ? 0 : SIGHUP;
}

int signals_next_from(int fd, struct signal_sender *sender)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof(info)) != sizeof(info))
        return 0;
    *sender = (struct signal_sender){(pid_t)info.ssi_pid, info.ssi_uid};
    return (int)info.ssi_signo;
}

int signals_next(int fd)
{
    return signals_next_from(fd, &(struct signal_sender){0});
}

const char *signal_name(int signal)
{
#define NAMED(name) [name] = #name
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
#undef NAMED
    bool named = signal > 0 && signal < (int)LENGTH_OF(names) && names[signal];
    return named ? names[signal] : strsignal(signal);
}

static int kill_once(bool (*chosen)(const struct process *, const void *), const void *context)
{
    int count;
    AUTO_FREE struct process *processes = proc_list(&count);
    int killed = 0;
    for (int i = 0; i < count; i++)
        if (chosen(&processes[i], context))
            killed += kill(processes[i].pid, SIGKILL) == 0;
    return killed;
}

void process_kill_all(bool (*chosen)(const struct process *process, const void *context),
                      const void *context)
{
    double deadline = clock_now() + SWEEP_PATIENCE;
    while (kill_once(chosen, context) > 0 && clock_now() < deadline)
        poll(NULL, 0, 1);
}

/* A user's first Podman leaves a process that holds the namespaces of all that user's containers.
 * Without it, Podman refuses every command once a container has been killed. */
static bool is_shared_child(const struct process *process)
{
    return process->parent == getpid() && proc_has_variable(process->pid, "_PODMAN_PAUSE=1");
}

static bool is_own_child(const struct process *process, const void *context)
{
    (void)context;
    return process->parent == getpid() && !is_shared_child(process);
}

static bool has_only_shared_children(void)
{
    int count;
    AUTO_FREE struct process *processes = proc_list(&count);
    bool has_any = false;
    FOR_EACH (process, processes, count) {
        if (is_own_child(process, NULL))
            return false;
        has_any |= is_shared_child(process);
    }
    return has_any;
}

/* Returns whether any child is left. */
static bool reap_the_dead(void)
{
    pid_t reaped;
    do
        reaped = waitpid(-1, NULL, WNOHANG);
    while (reaped > 0);
    return reaped == 0;
}

void process_sweep_descendants(void)
{
    /* The children of each child that dies become children of this process. */
    double deadline = clock_now() + SWEEP_PATIENCE;
    for (int round = 0; reap_the_dead() && clock_now() < deadline; round++) {
        if (round > 0 && has_only_shared_children())
            return;
        process_kill_all(is_own_child, NULL);
    }
}

void process_close_descriptors(int kept)
{
    int count;
    AUTO_FREE int *open_files = proc_descriptors(getpid(), &count);
    for (int i = 0; i < count; i++)
        if (open_files[i] > STDERR_FILENO && open_files[i] != kept)
            close(open_files[i]);
}

void process_drop_descriptors(int kept)
{
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        dup2(nothing, fd);
    process_close_descriptors(kept);
}

void process_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
