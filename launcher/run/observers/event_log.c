/* With output.dir: saves job.yaml when the run begins, and appends to events.jsonl and launcher.err
 * as things happen. So these files outlast a dlaunch that is killed. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "inspect/format.h"
#include "run/observers/file_writer.h"
#include "util/clock.h"
#include "util/file.h"

/* While a disk is full, the writer tries again this often. */
static const double RETRY_INTERVAL = 1;

/* The events that have arrived are written together, up to this many bytes. */
enum { BATCH_SIZE = 1 << 20 };

struct growing_file {
    const char *name;
    mode_t mode;
    struct buffer unwritten;
};

/* The state of the writer's process. */
struct event_log {
    double origin;
    struct growing_file events, notices;
    bool is_over;
};

static void event_transfer(struct wire *wire, struct event *event)
{
    WIRE_ENUM(wire, &event->kind, EVENT_NONE, EVENT_KIND_COUNT - 1);
    wire_int(wire, &event->try, 0, INT_MAX);
    wire_int(wire, &event->rank, -1, INT_MAX);
    wire_int(wire, &event->number, INT_MIN, INT_MAX);
    wire_double(wire, &event->time);
    wire_double(wire, &event->amount);
    wire_borrowed_text(wire, &event->host);
    wire_borrowed_text(wire, &event->text);
}

static json_t *describe_event(const struct event *event, double origin)
{
    const struct event_row *row = &event_rows[event->kind];
    json_t *object = json_pack("{sf si ss}", "seconds", round((event->time - origin) * 1e6) / 1e6,
                               "try", event->try, "event", row->name);
    if (event->rank >= 0)
        json_object_set_new(object, "rank", json_integer(event->rank));
    if (event->host)
        json_object_set_new(object, "host", format_json_text(event->host));
    if (row->number)
        json_object_set_new(object, row->number, json_integer(event->number));
    if (row->amount)
        json_object_set_new(object, row->amount, json_real(event->amount));
    if (event->text)
        json_object_set_new(object, "text", format_json_text(event->text));
    return object;
}

static bool on_event_received(void *owner, int type, struct wire *body)
{
    (void)type;
    struct event_log *log = owner;
    struct event event = {0};
    event_transfer(body, &event);
    format_json(&log->events.unwritten, describe_event(&event, log->origin),
                JSON_REAL_PRECISION(12));
    buffer_add_text(&log->events.unwritten, "\n");
    if (event.kind == EVENT_LAUNCHER_NOTICE)
        buffer_printf(&log->notices.unwritten, "%s%s", event.text,
                      event.text[strlen(event.text) - 1] == '\n' ? "" : "\n");
    return true;
}

static void on_run_over(void *owner, int reason)
{
    (void)reason;
    ((struct event_log *)owner)->is_over = true;
}

/* What cannot be written is kept for the next call, so the file never has a gap. The file is closed
 * each time, since only then does NFS show the lines to other hosts. */
static void append(const char *folder, struct growing_file *file, struct error *failure)
{
    struct buffer *text = &file->unwritten;
    if (text->length == 0)
        return;
    AUTO_FREE char *path = path_join(folder, file->name);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, file->mode);
    for (ssize_t written;
         fd >= 0 && text->length > 0 && (written = write(fd, text->data, text->length)) > 0;)
        buffer_consume(text, (size_t)written);
    if (fd < 0 || close(fd) < 0 || text->length > 0)
        fail(failure, EXIT_INTERNAL, "cannot write %s: %s", path, strerror(errno));
}

/* Any text of the job may be a secret, and a failure's message may quote it. So the job and the
 * events are for their owner alone. */
static void write_files(const struct run *run, const void *subject, int socket,
                        struct error *failure)
{
    (void)subject;
    static const struct channel_handlers handlers = {on_event_received, on_run_over};
    const char *folder = logs_folder(run->logs);
    struct event_log log = {.origin = run->options.began_at,
                            .events = {.name = "events.jsonl", .mode = 0600},
                            .notices = {.name = "launcher.err", .mode = 0666}};
    struct loop *loop = loop_create();
    channel_create(loop, dup(socket), &handlers, &log);
    AUTO_FREE char *job_path = path_join(folder, "job.yaml");
    bool job_is_saved = false;
    while (!log.is_over) {
        loop_turn(loop, failure->exit_code ? clock_now() + RETRY_INTERVAL : NEVER);
        while (log.events.unwritten.length < BATCH_SIZE && loop_turn(loop, 0))
            continue;
        failure->exit_code = 0;
        if (!job_is_saved)
            job_is_saved = file_replace_privately(job_path, file_write_text, run->options.job_yaml,
                                                  failure) == 0;
        append(folder, &log.notices, failure);
        append(folder, &log.events, failure);
    }
}

static bool begin(void *self, struct run *run)
{
    if (run->logs)
        file_writer_start(self, run, write_files, NULL);
    return run->logs != NULL;
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)run;
    SCOPED(buffer) body = {0};
    event_transfer(WIRE_TO(&body), (struct event *)event);
    channel_send(((struct file_writer *)self)->channel, 0, &body);
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)run;
    file_writer_finish(self, "the last events are", result);
}

const struct observer event_log_observer = {sizeof(struct file_writer), .begin = begin,
                                            .on_event = on_event, .end = end};
