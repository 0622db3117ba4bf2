#include "relay/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "protocol/rlimits.h"
#include "util/buffer.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"

enum { TAIL_SIZE = 2048, TAIL_LINES = 10 };

/* All tasks write to one pipe, which is never closed. A process that a task has left in the
 * background would die of SIGPIPE otherwise. */
static int output[2] = {-1, -1};

static void read_output(struct buffer *tail)
{
    read_into(output[0], tail);
    if (tail->length > TAIL_SIZE)
        buffer_consume(tail, tail->length - TAIL_SIZE);
}

/* Returns CHILD_RUNNING if `cancel` has become readable. */
static enum child_state await(struct child *child, int cancel, struct buffer *tail)
{
    AUTO_CLOSE int ends = signals_watch((int[]){SIGCHLD, 0});
    for (;;) {
        struct pollfd sources[] = {{.fd = cancel, .events = POLLIN},
                                   {.fd = output[0], .events = POLLIN},
                                   {.fd = ends, .events = POLLIN}};
        enum child_state state = child_wait(child, sources, LENGTH_OF(sources));
        signals_next(ends);
        read_output(tail);
        if (state != CHILD_RUNNING || sources[0].revents)
            return state;
    }
}

static int quote(struct buffer *tail, struct error *error)
{
    for (size_t i = 0; i < tail->length; i++)
        tail->data[i] = tail->data[i] ? tail->data[i] : '?';
    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(tail), "\r\n");
    if (lines.count > 0)
        error_append(error, "\n  its last output:");
    for (int i = lines.count > TAIL_LINES ? lines.count - TAIL_LINES : 0; i < lines.count; i++)
        error_append(error, "\n    %s", lines.items[i]);
    return -1;
}

static void apply_limits(const void *limits)
{
    rlimits_apply(limits);
}

/* The shell reads the script from a descriptor, so that ps does not show it. It evaluates the text
 * instead of running it as a file, so that its messages carry the task's name. Returns that
 * descriptor, or -1. */
static int add_script(struct strlist *argv, const struct task *task)
{
    AUTO_FREE char *path = NULL;
    int fd = file_in_memory(task->script, &path);
    if (fd < 0)
        return -1;
    strlist_add(argv, "-c");
    strlist_addf(argv, "dlaunch_lines=$(command -p cat %s) || exit; eval \"$dlaunch_lines\"", path);
    strlist_add(argv, task->name);
    return fd;
}

static int start(struct child *child, const struct task *task, char *const *argv,
                 struct error *error)
{
    if (output[0] < 0 &&
        (pipe2(output, O_CLOEXEC) < 0 || fcntl(output[0], F_SETFL, O_NONBLOCK) < 0))
        return fail(error, EXIT_INTERNAL, "cannot run %s: %s", task->name, strerror(errno));
    AUTO_FREE char *path = program_find(task->argv[0], env_get(task->env, "PATH"));
    if (!path)
        return fail(error, EXIT_INTERNAL,
                    "cannot run %s: %s: %s\n  install it on every host, or add its folder to PATH",
                    task->name, task->argv[0], strerror(errno));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct child_spec spec = {.name = task->name,
                              .argv = argv,
                              .path = path,
                              .env = task->env->items,
                              .like_a_shell = true,
                              .prepare = apply_limits,
                              .context = task->limits,
                              .streams = (int[]){CHILD_DEV_NULL, output[1], output[1]},
                              .grouping = CHILD_IN_NEW_GROUP,
                              .death_signal = SIGKILL,
                              .time_limit = task->time_limit};
    return child_start(child, &spec, error);
}

int task_run(const struct task *task, int cancel, struct error *error)
{
    SCOPED(strlist) argv = strlist_copy((char *const *)task->argv);
    AUTO_CLOSE int script = task->script ? add_script(&argv, task) : -1;
    if (task->script && script < 0)
        return fail(error, EXIT_INTERNAL, "cannot start %s: %s", task->name, strerror(errno));
    struct child child;
    if (start(&child, task, argv.items, error) < 0)
        return -1;
    SCOPED(buffer) tail = {0};
    enum child_state state = await(&child, cancel, &tail);
    if (state == CHILD_RUNNING && task->on_cancel) {
        child.deadline = fmin(child.deadline, task->on_cancel(task->owner));
        state = await(&child, -1, &tail);
    }
    if (state == CHILD_ENDED && child.status == 0)
        return 0;
    child_kill(&child);
    if (state == CHILD_TIMED_OUT)
        fail(error, EXIT_INTERNAL, "%s did not end in %g s (%s)", task->name, task->time_limit,
             task->time_limit_key);
    else if (state == CHILD_RUNNING)
        fail(error, EXIT_INTERNAL, "%s was stopped", task->name);
    else
        fail(error, EXIT_INTERNAL, "%s exited with code %d", task->name,
             exit_code_of(child.status));
    return quote(&tail, error);
}

bool task_idle(int fd, double deadline)
{
    SCOPED(buffer) unwanted = {0};
    struct pollfd sources[] = {{.fd = fd, .events = POLLIN}, {.fd = output[0], .events = POLLIN}};
    do {
        poll(sources, LENGTH_OF(sources), clock_poll_timeout(deadline));
        read_output(&unwanted);
    } while (!sources[0].revents && clock_now() < deadline);
    return sources[0].revents != 0;
}
