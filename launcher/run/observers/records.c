#include "run/observers/records.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "layout/file/file.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

static const double PATIENCE = 2;
static const double PATIENCE_PER_EVENT = 2e-5;

void records_write_json(FILE *out, const char *before, json_t *value, size_t flags)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(9) | flags);
    json_decref(value);
}

json_t *json_of_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_as_utf8(text) : NULL;
    json_t *string = json_string(valid);
    return string ? string : json_null();
}

json_t *json_of_time(double moment)
{
    time_t then = time(NULL) - (time_t)(clock_now() - moment);
    char text[32];
    strftime(text, sizeof(text), "%FT%TZ", gmtime(&then));
    return json_string(text);
}

static json_t *describe_event(const struct event *event, double origin)
{
    const struct event_format *format = &event_formats[event->kind];
    json_t *object = json_pack("{sf si ss}", "seconds", round((event->time - origin) * 1e6) / 1e6,
                               "try", event->try, "event", format->name);
    if (event->rank >= 0)
        json_object_set_new(object, "rank", json_integer(event->rank));
    if (event->host)
        json_object_set_new(object, "host", json_of_text(event->host));
    if (format->number)
        json_object_set_new(object, format->number, json_integer(event->number));
    if (format->amount)
        json_object_set_new(object, format->amount, json_real(event->amount));
    if (event->text)
        json_object_set_new(object, "text", json_of_text(event->text));
    return object;
}

void records_write_events(FILE *out, const void *records)
{
    const struct events *events = &((const struct records *)records)->launch->run->events;
    for (int i = 0; i < events->count; i++) {
        records_write_json(out, "", describe_event(&events->items[i], events->items[0].time), 0);
        fputc('\n', out);
    }
}

static void write_job(FILE *out, const void *records)
{
    fputs(((const struct records *)records)->job_yaml, out);
}

static void write_layout(FILE *out, const void *records)
{
    layout_write(out, ((const struct records *)records)->launch->final);
}

static void write_notices(FILE *out, const void *records)
{
    const struct events *events = &((const struct records *)records)->launch->run->events;
    for (int i = 0; i < events->count; i++) {
        const char *text = events->items[i].text;
        if (events->items[i].kind == EVENT_LAUNCHER_NOTICE)
            fprintf(out, "%s%s", text, text[strlen(text) - 1] == '\n' ? "" : "\n");
    }
}

/* The summary comes last, so that whoever waits for it finds the rest. Any text of the job may be a
 * secret, and a failure's message may quote it, so those files are for their owner alone. */
static void write_files(const char *folder, const struct records *records, struct error *error)
{
    bool has_notices = events_last(&records->launch->run->events, EVENT_LAUNCHER_NOTICE);
    const struct {
        const char *name;
        void (*write)(FILE *out, const void *records);
        bool is_private;
    } files[] = {{"job.yaml", write_job, true},
                 {"layout.json", records->launch->final ? write_layout : NULL, false},
                 {"launcher.err", has_notices ? write_notices : NULL, false},
                 {"events.jsonl", records_write_events, true},
                 {"summary.json", records_write_summary, true}};
    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        AUTO_FREE char *path = path_join(folder, files[i].name);
        if (files[i].write && files[i].is_private)
            file_replace_privately(path, files[i].write, records, error);
        else if (files[i].write)
            file_replace(path, files[i].write, records, error);
    }
}

static bool ends_in_time(struct run *run, pid_t writer)
{
    double earliest = clock_now() + PATIENCE + PATIENCE_PER_EVENT * run->events.count;
    while (waitpid(writer, NULL, WNOHANG) == 0) {
        bool hurried = events_last(&run->events, EVENT_INTERRUPTED);
        double deadline = hurried ? earliest : fmax(earliest, run->deadline);
        if (run->caught_up_at >= deadline)
            return false;
        run_wait(run, deadline);
    }
    return true;
}

/* In a process of its own: a write to a server that hangs may never return. */
int records_write(struct run *run, const struct records *records, struct error *error)
{
    const char *folder = logs_folder(run->logs);
    struct error *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t writer = shared == MAP_FAILED ? -1 : fork();
    if (writer < 0)
        return fail(error, EXIT_INTERNAL, "cannot write the summary: %s", strerror(errno));
    if (writer == 0) {
        /* If it stays, it must not keep the reader of dlaunch's output waiting. */
        process_drop_descriptors(-1);
        write_files(folder, records, shared);
        _exit(0);
    }
    if (!ends_in_time(run, writer)) {
        kill(writer, SIGKILL);
        fail(shared, EXIT_INTERNAL, "the summary is lost, since %s does not answer", folder);
    }
    int status = shared->exit_code ? fail(error, shared->exit_code, "%s", shared->text) : 0;
    munmap(shared, sizeof(*shared));
    return status;
}
