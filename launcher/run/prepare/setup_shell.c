#include "run/prepare/setup_shell.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/rlimits.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/program.h"

/* What dlaunch-setup tells dlaunch when bash has ended. */
struct ending {
    int exit_code;
    struct rlimit limits[RLIM_NLIMITS];
};

/* dlaunch-setup, and the socket whose closing tells it that dlaunch has ended. */
static pid_t reaper;
static int reaper_socket = -1;

static _Noreturn void become_bash(char *const *argv, const char *folder)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The job's input and output are its ranks' alone. */
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    signals_reset();
    if (chdir(folder) == 0) {
        execvp("bash", argv);
        execv("/bin/bash", argv);
    }
    dprintf(STDERR_FILENO, "cannot run bash in %s: %s\n", folder, strerror(errno));
    _exit(EXIT_NOT_FOUND);
}

/* Bash's limits can be read only until it is reaped. */
static void report_end(pid_t bash, int dlaunch)
{
    struct ending ending = {0};
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (prlimit(bash, resource, NULL, &ending.limits[resource]) < 0)
            getrlimit(resource, &ending.limits[resource]);
    int status = 0;
    waitpid(bash, &status, 0);
    ending.exit_code = exit_code_of(status);
    send(dlaunch, &ending, sizeof(ending), MSG_NOSIGNAL);
}

/* Returns 0 if no child has ended. */
static pid_t find_ended_child(void)
{
    siginfo_t end = {0};
    waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT);
    return end.si_pid;
}

static _Noreturn void become_reaper(char *const *argv, const char *folder, int dlaunch)
{
    prctl(PR_SET_NAME, "dlaunch-setup");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* It has to outlive a signal to dlaunch's process group, or to every process of the job. */
    setpgid(0, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pid_t bash = fork();
    if (bash == 0)
        become_bash(argv, folder);
    if (bash < 0) {
        dprintf(STDERR_FILENO, "cannot run bash: %s\n", strerror(errno));
        _exit(EXIT_INTERNAL);
    }
    process_drop_descriptors(dlaunch);
    int signals = signals_watch((int[]){SIGCHLD, 0});
    struct pollfd sources[] = {{.fd = dlaunch, .events = POLLRDHUP},
                               {.fd = signals, .events = POLLIN}};
    while (!sources[0].revents) {
        poll(sources, LENGTH_OF(sources), -1);
        signals_next(signals);
        for (pid_t child; (child = find_ended_child());) {
            if (child == bash)
                report_end(bash, dlaunch);
            else
                waitpid(child, NULL, 0);
        }
    }
    process_sweep_descendants();
    _exit(EXIT_SUCCESS);
}

/* dlaunch waits for this, so that the next job finds the ports and files of this one free. */
static void end_processes(void)
{
    shutdown(reaper_socket, SHUT_RDWR);
    waitpid(reaper, NULL, 0);
}

static int start_reaper(char *const *argv, const char *folder, struct error *error)
{
    int ends[2];
    reaper = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (reaper < 0)
        return fail(error, EXIT_INTERNAL, "cannot run setup: %s", strerror(errno));
    if (reaper == 0)
        become_reaper(argv, folder, ends[1]);
    close(ends[1]);
    reaper_socket = ends[0];
    atexit(end_processes);
    return 0;
}

static int await_bash(struct ending *ending, int signals, double time_limit, struct error *error)
{
    struct pollfd sources[] = {{.fd = reaper_socket, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    for (double deadline = clock_now() + time_limit; !sources[0].revents;) {
        if (poll(sources, LENGTH_OF(sources), clock_poll_timeout(deadline)) == 0)
            return fail(error, EXIT_TIMEOUT, "setup outlasted the job's timeout of %g s",
                        time_limit);
        int signal = signals_next(signals);
        if (signal == SIGALRM) /* from Flux at its time limit, or from the batch script */
            signal = SIGTERM;
        if (signal && !(signal == SIGQUIT && signal_is_ignored(signal)))
            return fail(error, EXIT_SIGNAL_BASE + signal, "stopped by %s during setup",
                        signal_name(signal));
    }
    if (recv(reaper_socket, ending, sizeof(*ending), 0) != sizeof(*ending))
        return fail(error, EXIT_INTERNAL, "dlaunch-setup, which runs setup, has died");
    return 0;
}

int setup_shell_run(char *const *argv, const char *folder, double time_limit, struct error *error)
{
    /* These two stay blocked: a scheduler's warning waits for the run, which acts on it. */
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigaddset(&mask, SIGUSR2);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    AUTO_CLOSE int signals =
        signals_watch((int[]){SIGINT, SIGTERM, SIGQUIT, SIGALRM, hangup_unless_ignored(), 0});
    struct ending ending = {0};
    bool ended = start_reaper(argv, folder, error) == 0 &&
                 await_bash(&ending, signals, time_limit, error) == 0;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (!ended)
        return -1;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        setrlimit(resource, &ending.limits[resource]);
    rlimits_note_callers();
    return ending.exit_code;
}
