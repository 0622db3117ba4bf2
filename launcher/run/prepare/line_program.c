/* Options pass through untouched, so all that must be understood of a line is where each program
 * begins. A wrong guess could run the program without the shim, so a doubt is never guessed away.
 */
#include "run/prepare/line_program.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "environment/identity.h"
#include "importers/importer.h"
#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

enum { IN_DOUBT = -2, SCRIPT_LIMIT = 1 << 20 };

#define NAME_THE_PROGRAM "  say which word is the program, with dlaunch's flag --program WORD"

/* Launchers look for a program in the working folder too. */
static bool is_runnable(const char *word)
{
    return program_is_installed(word, getenv("PATH")) || program_is_installed(word, ".");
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
        return later == NO_PROGRAM || next_runs ? at + 1 : IN_DOUBT;
    if (next_runs != is_runnable(words[later]))
        return next_runs ? at + 1 : later;
    fail(error, EXIT_USAGE,
         "dlaunch does not know the option %.80s, so the program could be %.200s or "
         "%.200s\n" NAME_THE_PROGRAM,
         words[at], words[at + 1], words[later]);
    return IN_DOUBT;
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

static bool only_places(const char *word)
{
    return text_is_one_of(basename(word), NAMES("taskset", "numactl", "hwloc-bind", "nice"));
}

/* Before the shim, `env` could empty the shim's environment, load a library into the shim, or set a
 * variable that the shim would then replace. */
static bool is_harmless_env(char *const *words)
{
    if (strcmp(basename(*words), "env") != 0)
        return false;
    while (*++words && strchr(*words, '='))
        if (env_matches(*words, NAMES("-*", "LD_*")) || env_matches(*words, identity_variables))
            return false;
    return *words && **words != '-';
}

static int skip_wrappers(struct program_place *place, const struct strlist *part,
                         enum wrappers_before_shim wrappers, struct error *error)
{
    for (;;) {
        char *const *words = part->items + place->shim;
        bool is_harmless = only_places(words[0]) || is_harmless_env(words);
        bool runs_its_arguments =
            is_shell_command(words) && strstr(words[2], "\"$@\"") && place->shim + 4 < part->count;
        bool is_wrapper =
            runs_its_arguments || text_is_one_of(basename(*words), NAMES("env", "time"));
        if (!words[1] || !(is_harmless || (is_wrapper && wrappers == WRAPPERS_ALL)))
            return 0;
        place->may_redirect |= !is_harmless;
        place->shim = runs_its_arguments ? place->shim + 4 : first_runnable(part, place->shim + 1);
        if (place->shim == NO_PROGRAM)
            return fail(error, EXIT_USAGE,
                        "no word after %.200s is a program on this host\n" NAME_THE_PROGRAM,
                        words[0]);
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
        warn_user("%s has \"%s\" in it, but dlaunch records the layout before that runs\n"
                  "  if the real program is one of its arguments, name the program with --program",
                  in_shell && !is_shell_command(words) ? words[1] : words[0], *signs);
}

int program_place_find(struct program_place *place, const struct dialect *dialect,
                       const struct strlist *words, struct line_wishes wishes, struct error *error)
{
    int command = skip_options(dialect, words, 0, error);
    int named = wishes.program ? strlist_find(words, wishes.program) : -1;
    if (named >= 0) {
        bool has_wrapper = command >= 0 && command < named;
        *place = (struct program_place){has_wrapper ? command : named, named, has_wrapper};
        return 0;
    }
    *place = (struct program_place){command, command, false};
    if (command < 0 || wishes.wrappers == WRAPPERS_NONE)
        return command == IN_DOUBT ? -1 : 0;
    if (skip_wrappers(place, words, wishes.wrappers, error) < 0)
        return -1;
    warn_of_own_placement(words->items + place->shim);
    return 0;
}
