#include "run/observers/file_writer.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include "util/process.h"

static const double PATIENCE = 2, PATIENCE_ONCE_BLOCKED = 0.5;
static const double PATIENCE_PER_EVENT = 2e-5;

static int become_writer(const void *context, int socket)
{
    const struct file_writer *writer = context;
    prctl(PR_SET_NAME, "dlaunch-writer");
    /* If this process gets stuck, it must not keep the reader of dlaunch's output waiting. */
    process_drop_descriptors(socket);
    struct error failure = {0};
    writer->write(writer->run, writer->subject, socket, &failure);
    struct channel *answer = channel_create(loop_create(), socket, NULL, NULL);
    channel_send_text(answer, failure.exit_code, failure.text);
    channel_finish(answer);
    return 0;
}

static bool on_answer(void *owner, int exit_code, struct wire *body)
{
    struct file_writer *writer = owner;
    const char *text;
    wire_borrowed_text(body, &text);
    fail(&writer->failure, exit_code, "%s", text);
    writer->has_answered = true;
    return true;
}

static void on_closed(void *owner, int reason)
{
    (void)reason;
    channel_destroy(TAKE(((struct file_writer *)owner)->channel));
}

void file_writer_start(struct file_writer *writer, struct run *run, file_writing *write,
                       const void *subject)
{
    static const struct channel_handlers handlers = {on_answer, on_closed};
    *writer = (struct file_writer){.run = run, .write = write, .subject = subject};
    /* In a session of its own, it can finish its file when dlaunch's process group is killed. */
    struct child_spec spec = {.name = "the process that writes beside the logs",
                              .function = become_writer,
                              .context = writer,
                              .socket_type = SOCK_STREAM,
                              .grouping = CHILD_IN_NEW_SESSION};
    if (child_start(&writer->child, &spec, &writer->failure) == 0)
        writer->channel =
            channel_create(run->loop, take_fd(&writer->child.socket), &handlers, writer);
}

static bool has_ended(void *owner)
{
    return !((const struct file_writer *)owner)->channel;
}

void file_writer_finish(struct file_writer *writer, const char *what, struct error *result)
{
    struct run *run = writer->run;
    if (writer->channel)
        channel_finish(writer->channel);
    double patience = logs_are_blocked(run->logs)
                          ? PATIENCE_ONCE_BLOCKED
                          : PATIENCE + PATIENCE_PER_EVENT * run->events.count;
    if (!run_wait_patiently(run, has_ended, writer, patience))
        fail(&writer->failure, EXIT_INTERNAL, "%s lost, since %s does not answer", what,
             logs_folder(run->logs));
    else if (!writer->has_answered && writer->child.pid)
        fail(&writer->failure, EXIT_INTERNAL, "%s lost, since dlaunch-writer was killed", what);
    child_kill(&writer->child);
    channel_destroy(TAKE(writer->channel));
    if (writer->failure.exit_code)
        run_add_failure(result, &writer->failure);
}
