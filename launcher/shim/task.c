#include "shim/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/command.h"
#include "util/buffer.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"

enum { TAIL_SIZE = 2048, TAIL_LINES = 10, PIPE_SIZE = 64 * 1024 };
enum { TIMED_OUT = -1, CANCELLED = -2 };

/* One pipe for all tasks, since a process in the background would die if its own were closed. */
static int output[2] = {-1, -1};

static void read_output(struct buffer *tail)
{
    ssize_t length = read(output[0], buffer_reserve(tail, PIPE_SIZE), PIPE_SIZE);
    buffer_commit(tail, length > 0 ? (size_t)length : 0);
    if (tail->length > TAIL_SIZE)
        buffer_consume(tail, tail->length - TAIL_SIZE);
}

/* Returns the child's exit code, TIMED_OUT or CANCELLED. */
static int await(pid_t child, int signals, int cancel, double deadline, struct buffer *tail)
{
    for (;;) {
        struct pollfd sources[] = {{.fd = cancel, .events = POLLIN},
                                   {.fd = signals, .events = POLLIN},
                                   {.fd = output[0], .events = POLLIN}};
        poll(sources, LENGTH_OF(sources), clock_poll_timeout(deadline));
        signals_next(signals);
        int status;
        bool ended = child > 0 && waitpid(child, &status, WNOHANG) == child;
        read_output(tail);
        if (ended)
            return exit_code_of(status);
        if (sources[0].revents)
            return CANCELLED;
        if (clock_now() >= deadline)
            return TIMED_OUT;
    }
}

static int quote(struct buffer *tail, struct error *error)
{
    for (size_t i = 0; i < tail->length; i++)
        tail->data[i] = tail->data[i] ? tail->data[i] : '?';
    SCOPED(strlist) lines = {0};
    strlist_split(&lines, buffer_text(tail), "\r\n");
    if (lines.count > 0)
        error_append(error, "\n  its last output:");
    for (int i = lines.count > TAIL_LINES ? lines.count - TAIL_LINES : 0; i < lines.count; i++)
        error_append(error, "\n    %s", lines.items[i]);
    return -1;
}

/* The shell evaluates the text, and does not run it as a file, so that its messages have the task's
 * name in them and stdin stays free. Returns a descriptor to keep open until the task has ended. */
static int add_script(struct strlist *args, const struct task *task)
{
    AUTO_FREE char *path = NULL;
    int fd = file_in_memory(task->script, &path);
    if (fd < 0)
        return -1;
    strlist_add(args, "-c");
    strlist_addf(args, "dlaunch_lines=$(command -p cat %s) || exit; eval \"$dlaunch_lines\"", path);
    strlist_add(args, task->name);
    return fd;
}

int task_run(const struct task *task, int cancel, struct error *error)
{
    if (output[0] < 0 &&
        (pipe2(output, O_CLOEXEC) < 0 || fcntl(output[0], F_SETFL, O_NONBLOCK) < 0))
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", task->name, strerror(errno));
    AUTO_CLOSE int signals = signals_watch((int[]){SIGCHLD, 0});
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    SCOPED(rank_command) command = {.limits = task->limits};
    SCOPED(strlist) args = {0};
    strlist_extend(&args, (char *const *)task->argv);
    AUTO_CLOSE int script = task->script ? add_script(&args, task) : -1;
    if (task->script && script < 0)
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", task->name, strerror(errno));
    if (rank_command_resolve(&command, &(struct role){.args = args}, task->env, error) < 0)
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", task->name, error->text);
    pid_t child =
        rank_command_start(&command, task->env, (int[]){nothing, output[1], output[1]}, error);
    if (child < 0)
        return -1;

    SCOPED(buffer) tail = {0};
    double deadline = clock_now() + task->time_limit;
    int result = await(child, signals, cancel, deadline, &tail);
    if (result == CANCELLED && task->on_cancel)
        result = await(child, signals, -1, fmin(deadline, task->on_cancel(task->owner)), &tail);
    if (result == 0)
        return 0;
    kill(-child, SIGKILL);
    if (result == TIMED_OUT)
        fail(error, EXIT_INTERNAL, "%s did not end in %g s (%s)", task->name, task->time_limit,
             task->time_limit_key);
    else if (result == CANCELLED)
        fail(error, EXIT_INTERNAL, "%s was stopped", task->name);
    else
        fail(error, EXIT_INTERNAL, "%s exited with code %d", task->name, result);
    return quote(&tail, error);
}

bool task_idle(int fd, double deadline)
{
    SCOPED(buffer) unwanted = {0};
    return await(0, -1, fd, deadline, &unwanted) == CANCELLED;
}
