#include "run/prepare/line.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "importers/importer.h"
#include "protocol/briefing.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

enum { FILE_LIMIT = 64 << 20 };

/* Flux's lines cannot be imported, so all that matters of an option is whether it takes a value. */
static const struct dialect flux_options = {
    .style = STYLE_ARGPARSE,
    .options =
        (const struct import_option[]){
            {"n ntasks", 1, .key = "ranks"},
            {.names = "N nodes c cores-per-task g gpus-per-task cores tasks-per-* gpus-per-node q "
                      "queue B bank t time-limit urgency job-name o setopt S setattr add-file "
                      "dependency requires begin-time env env-remove env-file rlimit input output "
                      "error flags cwd signal taskmap wait-event",
             .arity = 1},
            {.names = "x exclusive l label-io u unbuffered v verbose quiet debug dry-run"},
            {0},
        },
};

struct reader {
    struct line *line;
    const struct flavour *flavour;
    const struct dialect *dialect;
    struct line_wishes wishes;
    const char *shim;
    int program_count;
    int counted_programs; /* those that have an -n */
};

/* Takes the words up to the next colon. Flux runs one program, for which a colon is an argument. */
static char *const *take_part(const struct reader *reader, char *const *words, struct strlist *part)
{
    for (; *words && (reader->dialect == &flux_options || strcmp(*words, ":") != 0); words++)
        strlist_add(part, *words);
    return words;
}

static void note_rank_count(struct reader *reader, char *const *words)
{
    const struct import_option *option = dialect_option(reader->dialect, words[0]);
    int ranks;
    if (option && text_is_one_of("ranks", NAMES(option->key)) &&
        text_to_int(words[1], 1, RANK_LIMIT - reader->line->stated_ranks, &ranks)) {
        reader->line->stated_ranks += ranks;
        reader->counted_programs++;
    }
}

/* `setting` is a word of the line before its program, or the name of a variable of the caller's.
 * `value` is the next word, or the variable's value. */
static int note_setting(struct reader *reader, const char *setting, const char *value,
                        struct error *error)
{
    const struct flavour *flavour = reader->flavour;
    for (const struct line_obstacle *known = flavour->obstacles; known && known->reason; known++)
        if (reader->wishes.starts_programs && text_matches_any(setting, known->settings))
            return fail(error, EXIT_USAGE,
                        "%.80s %s\n  leave it out, or run this line without dlaunch", setting,
                        known->reason);
    struct line *line = reader->line;
    AUTO_FREE char *pair = xasprintf("%s=%.8s", setting, value ? value : "");
    line->launcher_has_output |= text_matches_any(setting, flavour->output_settings);
    line->launcher_has_input |= text_matches_any(setting, flavour->input_settings);
    line->keeps_going &= !text_matches_any(setting, flavour->stop_options);
    line->keeps_going |= text_matches_any(setting, flavour->keep_going_options) ||
                         text_matches_any(pair, flavour->keep_going_options);
    return 0;
}

static int note_options(struct reader *reader, char *const *words, int count, struct error *error)
{
    for (int at = 0; at < count; at++) {
        if (strcmp(words[at], "/dev/stdin") == 0)
            return fail(error, EXIT_USAGE,
                        "the launcher cannot read /dev/stdin, which dlaunch keeps for the ranks\n  "
                        "name a file instead");
        if (note_setting(reader, words[at], words[at + 1], error) < 0)
            return -1;
        note_rank_count(reader, words + at);
    }
    return 0;
}

static int read_part(struct reader *reader, const struct strlist *part, struct program_place *place,
                     struct error *error)
{
    if (program_place_find(place, reader->dialect, part, reader->wishes, error) < 0 ||
        note_options(reader, part->items, place->command < 0 ? part->count : place->command,
                     error) < 0)
        return -1;
    reader->line->launcher_has_output |= place->may_redirect;
    reader->line->launcher_has_input |= place->may_redirect;
    if (place->shim != NO_PROGRAM && reader->program_count++ == 0)
        reader->line->program = xstrdup(part->items[place->command]);
    return 0;
}

static const char *after_words(const char *text, int count)
{
    while (count-- > 0) {
        text += strspn(text, " \t");
        text += strcspn(text, " \t");
    }
    return text + strspn(text, " \t");
}

/* Copies one line of a file of programs, in which only the shim is new. Outside MPI's style, a line
 * begins with the ranks that it is for. */
static int copy_file_line(struct reader *reader, const char *text, struct buffer *copy,
                          struct error *error)
{
    SCOPED(strlist) words = strlist_of_pieces(text, " \t");
    const char *rest = text;
    bool is_comment = words.count > 0 && words.items[0][0] == '#';
    for (int first = reader->dialect->style != STYLE_MPI; first < words.count && !is_comment;) {
        SCOPED(strlist) part = {0};
        struct program_place place;
        take_part(reader, words.items + first, &part);
        if (read_part(reader, &part, &place, error) < 0)
            return -1;
        if (place.shim != NO_PROGRAM) {
            const char *program = after_words(text, first + place.shim);
            buffer_printf(copy, "%.*s%s " LINE_OPTION " ", (int)(program - rest), rest,
                          reader->shim);
            rest = program;
        }
        first = reader->dialect->style == STYLE_MPI ? first + part.count + 1 : words.count;
    }
    buffer_printf(copy, "%s\n", rest);
    return 0;
}

/* Replaces a file of programs by a copy that has the shim. The word is FILE or --OPTION=FILE. */
static int replace_file(struct reader *reader, char **word, struct error *error)
{
    const char *equals = **word == '-' ? strchr(*word, '=') : NULL;
    const char *path = equals ? equals + 1 : *word;
    SCOPED(buffer) content = {0};
    if (file_read(path, FILE_LIMIT, &content, error) < 0)
        return -1;
    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&content), "\r\n");
    SCOPED(buffer) copy = {0};
    for (int i = 0; i < lines.count; i++) {
        if (i > 0 && text_matches_any(lines.items[i - 1], NAMES("*\\\\")))
            buffer_printf(&copy, "%s\n", lines.items[i]); /* it continues the line before */
        else if (copy_file_line(reader, lines.items[i], &copy, error) < 0)
            return -1;
    }
    AUTO_FREE char *old = *word;
    *word = xasprintf("%.*s%s", (int)(path - old), old,
                      launch_command_add_file(&reader->line->command, buffer_take(&copy)));
    return 0;
}

/* The word that names a file of programs, or NO_PROGRAM. */
static int find_file(const struct reader *reader, const struct strlist *part)
{
    struct program_place place;
    program_place_find(&place, reader->dialect, part, (struct line_wishes){0}, &(struct error){0});
    for (int at = 0; at < part->count && (place.command < 0 || at < place.command); at++) {
        const struct import_option *option = dialect_option(reader->dialect, part->items[at]);
        if (!option || !option->lists_programs)
            continue;
        if (option->arity > 0 && strchr(part->items[at], '='))
            return at;
        if (at + 1 < part->count)
            return option->arity > 0 || place.command < 0 ? at + 1 : place.command;
    }
    return NO_PROGRAM;
}

static int add_part(struct reader *reader, struct strlist *part, struct error *error)
{
    struct program_place place = {.shim = NO_PROGRAM};
    int file = find_file(reader, part);
    if (file != NO_PROGRAM && note_options(reader, part->items, part->count, error) < 0)
        return -1;
    if ((file == NO_PROGRAM ? read_part(reader, part, &place, error)
                            : replace_file(reader, &part->items[file], error)) < 0)
        return -1;
    for (int at = 0; at < part->count; at++) {
        if (at == place.shim)
            STRLIST_ADD(&reader->line->command.argv, reader->shim, LINE_OPTION);
        strlist_add(&reader->line->command.argv, part->items[at]);
    }
    return 0;
}

static int add_parts(struct reader *reader, char *const *words, struct error *error)
{
    while (*words) {
        SCOPED(strlist) part = {0};
        words = take_part(reader, words, &part);
        if (add_part(reader, &part, error) < 0)
            return -1;
        if (*words)
            strlist_add(&reader->line->command.argv, *words++);
    }
    if (reader->program_count == 0)
        return fail(error, EXIT_USAGE,
                    "the line names no program\n  give the whole line, or run the launcher without "
                    "dlaunch");
    return 0;
}

static int check_output_keys(const struct job *job, struct error *error)
{
    const struct output_spec *output = &job->output;
    if (output->tag || output->merge || output->timestamps || output->ranks)
        warn_user("the launcher handles the ranks' output in this line, so output.tag, merge, "
                  "timestamps and ranks do nothing\n"
                  "  to use them, take the launcher's own output options out of the line");
    if (!job->attach)
        return 0;
    return fail(error, EXIT_USAGE,
                "attach needs the ranks' output, but the launcher handles the output in this line\n"
                "  take the launcher's own output options out of the line");
}

struct line *line_read(const struct job *job, const struct launcher *launcher, const char *shim,
                       struct line_wishes wishes, struct error *error)
{
    const struct strlist *words = &job->launcher.line;
    if (wishes.program && strlist_find(words, wishes.program) < 0) {
        fail(error, EXIT_USAGE, "--program %.200s is not a word of the line", wishes.program);
        return NULL;
    }
    const struct flavour *flavour = launcher->flavour;
    bool is_flux = flavour == &flux_flavour;
    /* `dlaunch record` promises the launcher's own streams. */
    bool keeps_streams = wishes.wrappers == WRAPPERS_ALL;
    AUTO(line) *line =
        NEW(line, .launcher_has_output = keeps_streams, .launcher_has_input = keeps_streams);
    struct reader reader = {line, flavour, is_flux ? &flux_options : dialect_of_launcher(launcher),
                            wishes, .shim = shim};
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = env_name(*entry);
        if (note_setting(&reader, name, getenv(name), error) < 0)
            return NULL;
    }
    if (is_flux)
        strlist_add(&line->command.argv, "run");
    if (add_parts(&reader, words->items + 1 + is_flux, error) < 0 ||
        (line->launcher_has_output && check_output_keys(job, error) < 0))
        return NULL;
    if (reader.counted_programs != reader.program_count)
        line->stated_ranks = 0;
    line->launcher_has_input |= flavour->shares_input && !job->stdin_stated && !job->attach;
    return TAKE(line);
}

void line_destroy(struct line *line)
{
    if (!line)
        return;
    launch_command_clear(&line->command);
    free(line->program);
    free(line);
}
