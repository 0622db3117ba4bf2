#include "util/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/process.h"

/* SIGCHLD belongs to the caller's event loop, and many clusters' kernels have no pidfd. So a wait
 * looks for the child's end after pauses that double, starting with this one. */
static const double FIRST_PAUSE = 0.001;

static const double KILL_PATIENCE = 1;

static void set_up_process(const struct child_spec *spec, pid_t parent, int socket)
{
    if (spec->grouping == CHILD_IN_NEW_SESSION)
        setsid();
    else if (spec->grouping == CHILD_IN_NEW_GROUP)
        setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, spec->death_signal);
    if (spec->death_signal && getppid() != parent)
        _exit(EXIT_INTERNAL);
    for (int fd = 0; spec->streams && fd < 3; fd++) {
        int source = spec->streams[fd];
        if (source == CHILD_DEV_NULL)
            source = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(source == CHILD_SOCKET ? socket : source, fd);
    }
}

static int execute(const struct child_spec *spec, const char *path, int socket)
{
    if (spec->prepare)
        spec->prepare(spec->context);
    for (int number = 1; number < NSIG && !spec->keeps_ignored_signals; number++)
        signal(number, SIG_DFL);
    sigset_t blocked;
    sigemptyset(&blocked);
    if (spec->blocked_signal)
        sigaddset(&blocked, spec->blocked_signal);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    (spec->like_a_shell ? execvpe : execve)(path, spec->argv, spec->env ? spec->env : environ);
    int reason = errno;
    send(socket, &reason, sizeof(reason), MSG_NOSIGNAL);
    dprintf(STDERR_FILENO, "%s: cannot run %s: %s\n", program_invocation_short_name, path,
            strerror(reason));
    return reason == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}

int child_start(struct child *child, const struct child_spec *spec, struct error *error)
{
    const char *path = spec->path || spec->function ? spec->path : spec->argv[0];
    const char *name = spec->name ? spec->name : path;
    int ends[2] = {-1, -1};
    bool is_ready =
        !spec->socket_type || socketpair(AF_UNIX, spec->socket_type | SOCK_CLOEXEC, 0, ends) == 0;
    AUTO_CLOSE int our_end = ends[0];
    AUTO_CLOSE int its_end = ends[1];
    /* With SIGCHLD ignored, as a caller may leave it, children vanish without a status. */
    if (signal_is_ignored(SIGCHLD))
        signal(SIGCHLD, SIG_DFL);

    pid_t parent = getpid();
    pid_t pid = is_ready ? fork() : -1;
    if (pid < 0)
        return fail(error, EXIT_INTERNAL, "cannot start %s: %s", name, strerror(errno));
    if (pid == 0) {
        close_on_return(&our_end);
        set_up_process(spec, parent, its_end);
        _exit(spec->function ? spec->function(spec->context, its_end)
                             : execute(spec, path, its_end));
    }
    /* Both sides make the group, so that it exists whichever of them runs first. */
    if (spec->grouping == CHILD_IN_NEW_GROUP)
        setpgid(pid, pid);
    *child = (struct child){.pid = pid,
                            .socket = take_fd(&our_end),
                            .leads_group = spec->grouping == CHILD_IN_NEW_GROUP,
                            .deadline = clock_now() + spec->time_limit};
    return 0;
}

enum child_state child_wait(struct child *child, struct pollfd *sources, int count)
{
    bool is_ready = false;
    for (double pause = FIRST_PAUSE;; pause *= 2) {
        child->ended = child->ended || waitpid(child->pid, &child->status, WNOHANG) != 0;
        if (child->ended)
            return CHILD_ENDED;
        double now = clock_now();
        if (now >= child->deadline)
            return CHILD_TIMED_OUT;
        if (is_ready)
            return CHILD_RUNNING;
        double next_look = fmin(now + pause, child->deadline);
        is_ready = poll(sources, (nfds_t)count, clock_poll_timeout(next_look)) > 0;
    }
}

void child_kill(struct child *child)
{
    if (child->pid <= 0)
        return;
    if (child->leads_group)
        kill(-child->pid, SIGKILL);
    if (!child->ended)
        kill(child->pid, SIGKILL);
    child->deadline = clock_now() + KILL_PATIENCE;
    child_wait(child, NULL, 0);
}
