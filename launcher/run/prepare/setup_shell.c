#include "run/prepare/setup_shell.h"

#include <errno.h>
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
#include "util/child.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/program.h"

/* What dlaunch-setup tells dlaunch when bash has ended. */
struct ending {
    int exit_code;
    struct rlimit limits[RLIM_NLIMITS];
};

/* dlaunch-setup. The closing of its socket tells it that dlaunch has ended. */
static struct child reaper;

static void enter_folder(const void *folder)
{
    if (chdir(folder) == 0)
        return;
    dprintf(STDERR_FILENO, "cannot run bash in %s: %s\n", (const char *)folder, strerror(errno));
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

static int run_reaper(const void *bash_spec, int dlaunch)
{
    prctl(PR_SET_NAME, "dlaunch-setup");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* This process has to outlive a signal that is sent to every process of the job. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    struct child bash;
    struct error error;
    if (child_start(&bash, bash_spec, &error) < 0)
        return error_print(&error);
    process_drop_descriptors(dlaunch);
    int signals = signals_watch((int[]){SIGCHLD, 0});
    struct pollfd sources[] = {{.fd = dlaunch, .events = POLLRDHUP},
                               {.fd = signals, .events = POLLIN}};
    while (!sources[0].revents) {
        poll(sources, LENGTH_OF(sources), -1);
        signals_next(signals);
        for (pid_t child; (child = find_ended_child());) {
            if (child == bash.pid)
                report_end(bash.pid, dlaunch);
            else
                waitpid(child, NULL, 0);
        }
    }
    process_sweep_descendants();
    return EXIT_SUCCESS;
}

/* dlaunch waits for this, so that the next job finds the ports and files of this one free. */
static void end_processes(void)
{
    shutdown(reaper.socket, SHUT_RDWR);
    waitpid(reaper.pid, NULL, 0);
}

static int start_reaper(char *const *argv, const char *folder, int output, double time_limit,
                        struct error *error)
{
    bool is_missing = strcmp(*argv, "bash") == 0 && !program_is_installed("bash", getenv("PATH"));
    /* The job's stdin belongs to its ranks alone. */
    struct child_spec bash = {.argv = argv,
                              .path = is_missing ? "/bin/bash" : NULL,
                              .like_a_shell = true,
                              .prepare = enter_folder,
                              .context = folder,
                              .streams = (int[]){CHILD_DEV_NULL, output, STDERR_FILENO},
                              .grouping = CHILD_IN_NEW_GROUP,
                              .death_signal = SIGKILL};
    struct child_spec spec = {.name = "setup",
                              .function = run_reaper,
                              .context = &bash,
                              .socket_type = SOCK_SEQPACKET,
                              .grouping = CHILD_IN_NEW_GROUP,
                              .time_limit = time_limit};
    if (child_start(&reaper, &spec, error) < 0)
        return -1;
    atexit(end_processes);
    return 0;
}

static int await_bash(struct ending *ending, int signals, double time_limit, struct error *error)
{
    struct pollfd sources[] = {{.fd = reaper.socket, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    while (!sources[0].revents) {
        if (poll(sources, LENGTH_OF(sources), clock_poll_timeout(reaper.deadline)) == 0)
            return fail(error, EXIT_TIMEOUT,
                        "the job reached its timeout of %g s while setup was running", time_limit);
        int signal = signals_next(signals);
        if (signal == SIGALRM) /* from Flux at its time limit, or from the batch script */
            signal = SIGTERM;
        if (signal && !(signal == SIGQUIT && signal_is_ignored(signal)))
            return fail(error, EXIT_SIGNAL_BASE + signal, "stopped by %s during setup",
                        signal_name(signal));
    }
    if (recv(reaper.socket, ending, sizeof(*ending), 0) != sizeof(*ending))
        return fail(error, EXIT_INTERNAL, "dlaunch-setup, which runs setup, has died");
    return 0;
}

int setup_shell_run(char *const *argv, const char *folder, int output, double time_limit,
                    struct error *error)
{
    /* USR1 and USR2 stay blocked, so a scheduler's warning waits until the run can act on it. */
    signals_block((int[]){SIGUSR1, SIGUSR2, 0});
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    AUTO_CLOSE int signals =
        signals_watch((int[]){SIGINT, SIGTERM, SIGQUIT, SIGALRM, hangup_unless_ignored(), 0});
    struct ending ending = {0};
    bool ended = start_reaper(argv, folder, output, time_limit, error) == 0 &&
                 await_bash(&ending, signals, time_limit, error) == 0;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (!ended)
        return -1;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        setrlimit(resource, &ending.limits[resource]);
    rlimits_note_callers();
    return ending.exit_code;
}
