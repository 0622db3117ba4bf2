#include "sweep/record.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/format.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/hostlist.h"

#define JOURNAL "variants.jsonl"

const char *const variant_state_names[VARIANT_STATE_COUNT] = {
    [VARIANT_WAITING] = "waiting", [VARIANT_RUNNING] = "running", [VARIANT_SUCCEEDED] = "succeeded",
    [VARIANT_FAILED] = "failed",   [VARIANT_STOPPED] = "stopped",
};

struct sweep_record *record_create(const struct sweep *sweep)
{
    return NEW(sweep_record, .sweep = sweep, .counts[VARIANT_WAITING] = sweep->count, .journal = -1,
               .variants = xcalloc((size_t)sweep->count, sizeof(struct variant)));
}

void sweep_record_destroy(struct sweep_record *record)
{
    if (!record)
        return;
    for (int variant = 0; variant < record->sweep->count; variant++)
        record_reset(record, variant);
    close_on_return(&record->journal);
    buffer_clear(&record->unwritten);
    free(record->variants);
    free(record->folder);
    free(record);
}

void record_set_state(struct sweep_record *record, int variant, enum variant_state state)
{
    record->counts[record->variants[variant].state]--;
    record->counts[record->variants[variant].state = state]++;
}

void record_reset(struct sweep_record *record, int variant)
{
    struct variant *entry = &record->variants[variant];
    record_set_state(record, variant, VARIANT_WAITING);
    free(entry->hosts);
    free(entry->result);
    free(entry->cause);
    *entry = (struct variant){.hosts_lost = entry->hosts_lost};
}

void record_extend(struct sweep_record *record, const struct sweep *sweep)
{
    int known = record->sweep->count;
    record->variants =
        xreallocarray(record->variants, (size_t)sweep->count, sizeof(struct variant));
    for (int variant = known; variant < sweep->count; variant++)
        record->variants[variant] = (struct variant){0};
    record->counts[VARIANT_WAITING] += sweep->count - known;
    record->sweep = sweep;
}

void record_note_start(struct sweep_record *record, int variant, const struct share *share)
{
    struct variant *entry = &record->variants[variant];
    SCOPED(strlist) names = {0};
    FOR_EACH (machine, share->inventory->machines, share->inventory->machine_count)
        strlist_add(&names, machine->host.name);
    record_set_state(record, variant, VARIANT_RUNNING);
    entry->hosts = hostlist_compress(&names);
    entry->ranks = share->rank_count;
    entry->seconds = clock_now();
}

/* What cannot be written is tried again with the next variant. */
static void append_variant(struct sweep_record *record, int variant)
{
    if (!record->folder)
        return;
    const struct variant *entry = &record->variants[variant];
    bool was_failing = record->unwritten.length > 1;
    format_json(&record->unwritten,
                json_pack("{si ss si sf si so so so}", "variant", variant, "state",
                          variant_state_names[entry->state], "exit_code", entry->exit_code,
                          "seconds", round(entry->seconds * 1e3) / 1e3, "ranks", entry->ranks,
                          "hosts", format_json_text(entry->hosts), "result",
                          format_json_text(entry->result), "cause", format_json_text(entry->cause)),
                JSON_REAL_PRECISION(12));
    buffer_add_text(&record->unwritten, "\n");
    struct error error;
    if (record_flush(record, &error) < 0 && !was_failing)
        warn_user("%s; the sweep goes on, and will try to write its record again", error.text);
}

void record_note_end(struct sweep_record *record, int variant,
                     const struct variant_outcome *outcome)
{
    struct variant *entry = &record->variants[variant];
    entry->seconds = entry->state == VARIANT_RUNNING ? clock_now() - entry->seconds : 0;
    entry->exit_code = outcome->exit_code;
    replace_text(&entry->result, *outcome->result ? outcome->result : NULL);
    replace_text(&entry->cause, *outcome->cause ? outcome->cause : NULL);
    /* After a warning, a program may exit 0 when it has only saved its state. */
    bool is_unfinished = outcome->warning || (outcome->was_stopped && outcome->exit_code);
    record_set_state(record, variant,
                     is_unfinished        ? VARIANT_STOPPED
                     : outcome->exit_code ? VARIANT_FAILED
                                          : VARIANT_SUCCEEDED);
    append_variant(record, variant);
}

/* A cause may quote the job's text, so the file is for its owner alone. */
int record_open(struct sweep_record *record, const char *folder, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, JOURNAL);
    record->journal = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (record->journal < 0)
        return fail(error, EXIT_INTERNAL, "cannot write %s: %s", path, strerror(errno));
    if (fcntl(record->journal, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 &&
        errno == EAGAIN)
        return fail(error, EXIT_USAGE,
                    "the sweep in %s is still running\n  wait for its end, or use dlaunch stop",
                    folder);
    record->folder = xstrdup(folder);
    /* A dlaunch that was killed may have left half a line. */
    char last = '\n';
    off_t size = lseek(record->journal, 0, SEEK_END);
    if (size > 0 && pread(record->journal, &last, 1, size - 1) == 1 && last != '\n')
        buffer_add_text(&record->unwritten, "\n");
    return 0;
}

int record_save_sweep(const struct sweep_record *record, const char *text, struct error *error)
{
    AUTO_FREE char *path = path_join(record->folder, SAVED_SWEEP);
    return file_replace_privately(path, file_write_text, text, error);
}

int record_flush(struct sweep_record *record, struct error *error)
{
    struct buffer *text = &record->unwritten;
    for (ssize_t written;
         text->length > 0 && (written = write(record->journal, text->data, text->length)) > 0;)
        buffer_consume(text, (size_t)written);
    if (text->length == 0)
        return 0;
    return fail(error, EXIT_INTERNAL, "cannot write %s/" JOURNAL ": %s", record->folder,
                strerror(errno));
}

struct sweep *record_load_sweep(const char *folder, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, SAVED_SWEEP);
    SCOPED(buffer) text = {0};
    if (file_read(path, SAVED_SWEEP_SIZE_LIMIT, &text, error) < 0)
        return NULL;
    return sweep_from_text(buffer_text(&text), error);
}

static char *copy_text(const json_t *object, const char *key)
{
    return xstrdup_or_null(json_string_value(json_object_get(object, key)));
}

static void load_line(struct sweep_record *record, const char *line)
{
    json_auto_t *object = json_loads(line, 0, NULL);
    struct variant read = {0};
    const char *name;
    int variant;
    if (json_unpack(object, "{si ss si sF si}", "variant", &variant, "state", &name, "exit_code",
                    &read.exit_code, "seconds", &read.seconds, "ranks", &read.ranks) < 0 ||
        variant < 0 || variant >= record->sweep->count)
        return;
    enum variant_state state = VARIANT_SUCCEEDED;
    while (state < VARIANT_STOPPED && strcmp(name, variant_state_names[state]) != 0)
        state++;
    read.hosts = copy_text(object, "hosts");
    read.result = copy_text(object, "result");
    read.cause = copy_text(object, "cause");
    record_reset(record, variant);
    record->variants[variant] = read;
    record_set_state(record, variant, state);
}

void record_load_variants(struct sweep_record *record, const char *folder)
{
    AUTO_FREE char *path = path_join(folder, JOURNAL);
    FILE *journal = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; journal && getline(&line, &size, journal) > 0;)
        load_line(record, line);
    if (journal)
        fclose(journal);
}

char *record_folder_of_variant(const char *folder, int variant)
{
    return xasprintf("%s/%d", folder, variant);
}
