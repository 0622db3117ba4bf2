#include "util/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/child.h"
#include "util/clock.h"
#include "util/file.h"

/* 0 if the file can be run, else an errno value. */
static int obstacle_to_running(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return ENOENT;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) < 0 ? errno : 0;
}

char *program_find(const char *name, const char *search_path)
{
    if (strchr(name, '/')) {
        errno = obstacle_to_running(name);
        return errno ? NULL : xstrdup(name);
    }
    int reason = ENOENT;
    for (const char *rest = search_path ? search_path : "/usr/bin:/bin";; rest++) {
        int length = (int)strcspn(rest, ":");
        AUTO_FREE char *path = xasprintf("%.*s%s/%s", length, rest, length ? "" : ".", name);
        int obstacle = obstacle_to_running(path);
        if (!obstacle)
            return TAKE(path);
        if (obstacle == EACCES)
            reason = obstacle;
        rest += length;
        if (!*rest)
            break;
    }
    errno = reason;
    return NULL;
}

bool program_is_installed(const char *name, const char *search_path)
{
    AUTO_FREE char *path = program_find(name, search_path);
    return path != NULL;
}

int exit_code_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

/* Returns false if the deadline came before both streams ended. */
static bool gather(const struct program_call *call, int out, int err, double deadline)
{
    struct buffer *into[] = {call->out, call->err};
    struct pollfd streams[] = {{.fd = out, .events = POLLIN}, {.fd = err, .events = POLLIN}};
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        if (clock_now() >= deadline || poll(streams, 2, clock_poll_timeout(deadline)) == 0)
            return false;
        for (int i = 0; i < 2; i++)
            if (streams[i].revents && read_into(streams[i].fd, into[i]) <= 0)
                streams[i].fd = -1;
    }
    return true;
}

int program_run(const struct program_call *call, struct error *error)
{
    const char *name = call->argv[0];
    AUTO_FREE char *path = program_find(name, getenv("PATH"));
    if (!path)
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", name, strerror(errno));
    const char *text = call->input ? call->input : "";
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    int out[2];
    int err[2];
    if (input < 0 || pwrite(input, text, strlen(text), 0) < 0 || pipe2(out, O_CLOEXEC) < 0 ||
        pipe2(err, O_CLOEXEC) < 0)
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", name, strerror(errno));
    AUTO_CLOSE int out_reader = out[0];
    AUTO_CLOSE int err_reader = err[0];
    struct child_spec spec = {.argv = call->argv,
                              .path = path,
                              .env = call->env,
                              .keeps_ignored_signals = true,
                              .streams = (int[]){input, out[1], err[1]},
                              .socket_type = SOCK_SEQPACKET,
                              .time_limit = call->time_limit};
    struct child child;
    int started = child_start(&child, &spec, error);
    close(out[1]);
    close(err[1]);
    if (started < 0)
        return -1;
    AUTO_CLOSE int socket = child.socket;
    if (!gather(call, out_reader, err_reader, child.deadline) ||
        child_wait(&child, NULL, 0) != CHILD_ENDED) {
        child_kill(&child);
        return fail(error, EXIT_INTERNAL, "%s gave no answer in %g s", name, call->time_limit);
    }
    int obstacle;
    if (recv(socket, &obstacle, sizeof(obstacle), MSG_DONTWAIT) > 0)
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", name, strerror(obstacle));
    return exit_code_of(child.status);
}
