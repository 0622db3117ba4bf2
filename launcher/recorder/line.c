/* Options pass through untouched, so all that must be understood of a line is where each program
 * begins. Where that is in doubt, the user is asked: a wrong guess could run the program. */
#include "recorder/line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

enum { NO_PROGRAM = -2, FILE_LIMIT = 64 << 20, SCRIPT_LIMIT = 1 << 20 };

#define NAME_THE_PROGRAM "  say which word is the program, with --program WORD before the --"

static bool is_runnable(const char *word)
{
    return program_is_installed(word, getenv("PATH"));
}

static bool looks_like_value(const char *word)
{
    return (isdigit((unsigned char)*word) || strpbrk(word, "=,")) && !is_runnable(word);
}

static int first_runnable(const struct strlist *part, int from)
{
    while (from < part->count && !is_runnable(part->items[from]))
        from++;
    return from < part->count ? from : NO_PROGRAM;
}

/* How many words an option or a stray value takes up; 0 if the next word may be the program. */
static int length_of(const struct dialect *dialect, char *const *words)
{
    int length = words[0][0] == '-' ? dialect_option_length(dialect, words) : 1;
    if (length)
        return length;
    return strchr(words[0], '=') || !words[1] || words[1][0] == '-' || looks_like_value(words[1]);
}

/* The word after the unknown option at `at` is either the program or the option's value. If it is
 * the value, the program is the word at `later`. */
static int choose_program(const struct strlist *part, int at, int later, struct error *error)
{
    char *const *words = part->items;
    bool next_runs = is_runnable(words[at + 1]);
    if (later < 0)
        return later == NO_PROGRAM || next_runs ? at + 1 : -1;
    if (next_runs != is_runnable(words[later]))
        return next_runs ? at + 1 : later;
    return fail(error, EXIT_USAGE,
                "dlaunch does not know the option %.80s, so the program could be %.200s or "
                "%.200s\n" NAME_THE_PROGRAM,
                words[at], words[at + 1], words[later]);
}

/* The first word from `at` on that is neither an option nor its value. */
// NOLINTNEXTLINE(misc-no-recursion): once for each unknown option
static int skip_options(const struct dialect *dialect, const struct strlist *part, int at,
                        struct error *error)
{
    while (at < part->count) {
        char *const *words = part->items + at;
        if (strcmp(words[0], "--") == 0)
            return words[1] ? at + 1 : NO_PROGRAM;
        if (words[0][0] != '-' && !looks_like_value(words[0]))
            return at;
        int length = length_of(dialect, words);
        if (!length)
            return choose_program(part, at, skip_options(dialect, part, at + 2, error), error);
        at += length;
    }
    return NO_PROGRAM;
}

static bool is_shell_command(char *const *words)
{
    return text_is_one_of(basename(words[0]), NAMES("sh", "bash", "dash", "zsh")) && words[1] &&
           strcmp(words[1], "-c") == 0 && words[2];
}

/* What a wrapper such as taskset does to a rank is part of the layout, so the wrapper must run
 * before the probe. */
static int skip_wrappers(const struct strlist *part, int at, struct error *error)
{
    const char *const *wrappers = NAMES("env", "taskset", "numactl", "hwloc-bind", "nice", "time");
    for (;;) {
        char *const *words = part->items + at;
        if (is_shell_command(words) && strstr(words[2], "\"$@\"") && at + 4 < part->count) {
            at += 4;
        } else if (text_is_one_of(basename(words[0]), wrappers) && words[1]) {
            at = first_runnable(part, at + 1);
            if (at == NO_PROGRAM)
                return fail(error, EXIT_USAGE,
                            "no word after %.200s is a program on this host\n" NAME_THE_PROGRAM,
                            words[0]);
        } else {
            return at;
        }
    }
}

static void warn_of_own_placement(char *const *words)
{
    SCOPED(buffer) file = {0};
    AUTO_FREE char *path = program_find(words[0], getenv("PATH"));
    bool in_shell = text_is_one_of(basename(words[0]), NAMES("sh", "bash")) && words[1];
    const char *source = in_shell ? words[1] : path;
    if (source)
        file_read(source, SCRIPT_LIMIT, &file, &(struct error){0});
    const char *script = is_shell_command(words) ? words[2] : buffer_text(&file);
    const char *const *signs =
        NAMES("taskset -c", "taskset 0x", "taskset $", "taskset \"", "numactl -", "hwloc-bind ",
              "_VISIBLE_DEVICES=", "ZE_AFFINITY_MASK=", "OMP_NUM_THREADS=");
    while (*signs && !strstr(script, *signs))
        signs++;
    if (*signs)
        warn_user("%s has \"%s\" in it, but the probe comes before it and does not see that\n"
                  "  if it starts one of its arguments, name that with --program",
                  in_shell && !is_shell_command(words) ? words[1] : words[0], *signs);
}

static int find_program(const struct probing *probing, const struct strlist *part,
                        struct error *error)
{
    int at = probing->program ? strlist_find(part, probing->program) : -1;
    if (at >= 0)
        return at;
    at = skip_options(probing->dialect, part, 0, error);
    if (at >= 0 && (at = skip_wrappers(part, at, error)) >= 0)
        warn_of_own_placement(part->items + at);
    return at;
}

static void add_part(struct strlist *line, const struct probing *probing,
                     const struct strlist *part, int program)
{
    for (int at = 0; at < part->count; at++) {
        if (at == program)
            strlist_extend(line, probing->probe);
        if (at == program && !probing->keep_programs)
            return;
        strlist_add(line, part->items[at]);
    }
}

/* Takes the words up to the next colon. */
static char *const *take_part(char *const *words, struct strlist *part)
{
    for (; *words && strcmp(*words, ":") != 0; words++)
        strlist_add(part, *words);
    return words;
}

/* Replaces a file of programs by a copy that has the probe. Each of its lines is like a part of a
 * command line. Outside MPI's style, a line begins with the ranks that it is for. */
static int probe_file(struct launch_command *command, const struct probing *probing, char **word,
                      struct error *error)
{
    /* The word is FILE or --OPTION=FILE. */
    const char *equals = **word == '-' ? strchr(*word, '=') : NULL;
    const char *path = equals ? equals + 1 : *word;
    SCOPED(buffer) content = {0};
    if (file_read(path, FILE_LIMIT, &content, error) < 0)
        return -1;
    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&content), "\r\n");
    SCOPED(buffer) probed = {0};
    for (int i = 0; i < lines.count; i++) {
        SCOPED(strlist) words = strlist_of_pieces(lines.items[i], " \t");
        SCOPED(strlist) line = {0};
        if (words.count == 0 || words.items[0][0] == '#')
            continue;
        char *const *rest = words.items;
        if (probing->dialect->style != STYLE_MPI)
            strlist_add(&line, *rest++);
        while (*rest) {
            SCOPED(strlist) part = {0};
            rest = take_part(rest, &part);
            int program = find_program(probing, &part, error);
            if (program == -1)
                return -1;
            add_part(&line, probing, &part, program);
            if (*rest)
                strlist_add(&line, *rest++);
        }
        AUTO_FREE char *joined = strlist_join(&line, " ");
        buffer_printf(&probed, "%s\n", joined);
    }
    AUTO_FREE char *old = *word;
    *word = xasprintf("%.*s%s", (int)(path - old), old,
                      launch_command_add_file(command, buffer_take(&probed)));
    return 0;
}

/* The word that names a file of programs, or NO_PROGRAM. */
static int find_file(const struct probing *probing, const struct strlist *part)
{
    int program = skip_options(probing->dialect, part, 0, &(struct error){0});
    for (int at = 0; at < part->count && (program < 0 || at < program); at++) {
        const struct import_option *option = dialect_option(probing->dialect, part->items[at]);
        if (!option || !option->lists_programs)
            continue;
        if (option->arity > 0 && strchr(part->items[at], '='))
            return at;
        if (at + 1 < part->count)
            return option->arity > 0 || program < 0 ? at + 1 : program;
    }
    return NO_PROGRAM;
}

int line_add_probed(struct launch_command *command, const struct probing *probing,
                    char *const *words, struct error *error)
{
    bool has_program = false;
    while (*words) {
        SCOPED(strlist) part = {0};
        words = take_part(words, &part);
        int file = find_file(probing, &part);
        int program = file >= 0 ? NO_PROGRAM : find_program(probing, &part, error);
        if (program == -1 ||
            (file >= 0 && probe_file(command, probing, &part.items[file], error) < 0))
            return -1;
        has_program |= program >= 0 || file >= 0;
        add_part(&command->argv, probing, &part, program);
        if (*words)
            strlist_add(&command->argv, *words++);
    }
    if (has_program)
        return 0;
    return fail(
        error, EXIT_USAGE,
        "the line names no program\n  give it as it is run; without --run, any name will do");
}
