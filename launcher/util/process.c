#include "util/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

/* A process stuck in the kernel outlives KILL, and must not hold up its sweeper for ever. */
static const double SWEEP_PATIENCE = 2.0;

int signals_watch(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++)
        sigaddset(&set, *signals);
    sigprocmask(SIG_BLOCK, &set, NULL);
    /* With SIGCHLD ignored, as a caller may leave it, children vanish without a status. */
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

void signal_block(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

void signals_reset(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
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

/* False for a process that has gone or is a zombie. */
static bool read_process(struct process *process)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", process->pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[1024] = {0};
    if (fd < 0 || read(fd, line, sizeof(line) - 1) <= 0)
        return false;
    /* "pid (name) state" and then numbers, where the name may hold anything. */
    char *rest = strrchr(line, ')');
    if (!rest || rest[2] == 'Z')
        return false;
    enum { PARENT = 4, GROUP, SESSION, FLAGS = 9, CAUGHT_SIGNALS = 34 };
    enum { PF_FORKNOEXEC = 0x40 };
    uint64_t fields[CAUGHT_SIGNALS + 1];
    rest += strlen(") S");
    for (int field = PARENT; field <= CAUGHT_SIGNALS; field++)
        fields[field] = strtoull(rest, &rest, 10);
    *process = (struct process){process->pid,           (pid_t)fields[PARENT],
                                (pid_t)fields[GROUP],   (pid_t)fields[SESSION],
                                fields[CAUGHT_SIGNALS], fields[FLAGS] & PF_FORKNOEXEC};
    return true;
}

struct process *process_list(int *count)
{
    struct process *processes = NULL;
    *count = 0;
    DIR *all = opendir("/proc");
    if (!all)
        return NULL;
    for (const struct dirent *entry; (entry = readdir(all));) {
        struct process process;
        if (text_to_int(entry->d_name, 1, INT_MAX, &process.pid) && process.pid != getpid() &&
            read_process(&process))
            *ARRAY_ADD(processes, *count) = process;
    }
    closedir(all);
    return processes;
}

char *process_name(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/comm", pid);
    SCOPED(buffer) name = {0};
    struct error gone;
    file_read(path, NAME_MAX, &name, &gone);
    return xstrndup(buffer_text(&name), strcspn(buffer_text(&name), "\n"));
}

bool process_has_ancestor(const char *name)
{
    for (struct process above = {.pid = getppid()}; read_process(&above);
         above = (struct process){.pid = above.parent}) {
        AUTO_FREE char *found = process_name(above.pid);
        if (strcmp(found, name) == 0)
            return true;
    }
    return false;
}

bool process_has_variable(const struct process *process, const void *start)
{
    enum { ENVIRONMENT_LIMIT = 16 << 20 };
    AUTO_FREE char *path = xasprintf("/proc/%d/environ", process->pid);
    SCOPED(buffer) entries = {0};
    struct error unreadable;
    file_read(path, ENVIRONMENT_LIMIT, &entries, &unreadable);
    for (size_t at = 0; at < entries.length; at += strlen(entries.data + at) + 1)
        if (text_starts_with(entries.data + at, start))
            return true;
    return false;
}

static int kill_once(bool (*chosen)(const struct process *, const void *), const void *context)
{
    int count;
    AUTO_FREE struct process *processes = process_list(&count);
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

static bool is_child(const struct process *process, const void *context)
{
    (void)context;
    return process->parent == getpid();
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
    /* Each child that dies leaves its own children to this process. */
    double deadline = clock_now() + SWEEP_PATIENCE;
    while (reap_the_dead() && clock_now() < deadline)
        process_kill_all(is_child, NULL);
}

void process_drop_descriptors(int kept)
{
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        dup2(nothing, fd);
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return;
    for (const struct dirent *entry; (entry = readdir(open_files));) {
        int fd;
        if (text_to_int(entry->d_name, 3, INT_MAX, &fd) && fd != kept && fd != dirfd(open_files))
            close(fd);
    }
    closedir(open_files);
}

void process_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
