#include "importers/script_reader.h"

#include <stdlib.h>
#include <string.h>

#include "importers/importer.h"
#include "spec/expansion.h"
#include "util/env.h"
#include "util/text.h"

/* These change no variable that a launch line may use. Programs are here because a function of the
 * script's could stand behind any other name. */
static const char *const harmless =
    " : [ break cd continue echo exit false hash popd pushd pwd return shift test true type ulimit "
    "umask wait case cat chmod conda cp date env hostname ln ls micromamba mkdir ml module mv "
    "nvidia-smi rm scontrol sleep touch which ";
/* These change at most the variables whose names they spell. */
static const char *const assigning = " [[ declare export for getopts let local mapfile printf read "
                                     "readarray readonly select typeset "
                                     "unset ";
static const char *const unlimited = " . command eval set shopt source ";
/* Bash's other builtins. What they do would end with setup's shell, before the ranks start. */
static const char *const uncarried =
    " alias bg bind builtin caller compgen complete compopt coproc dirs disown enable exec fc fg "
    "help history jobs kill logout suspend times trap unalias ";

static bool is_in(const char *list, const char *word)
{
    AUTO_FREE char *spaced = xasprintf(" %s ", word);
    return !strchr(word, ' ') && strstr(list, spaced);
}

static void assign(struct script_reading *reading, const char *name, const char *value)
{
    bool is_special =
        env_matches(name, NAMES("*RANDOM", "SECONDS", "*PWD", "OPTARG", "OPTIND", "REPLY", "*UID",
                                "PPID", "LINENO", "BASH*", "EPOCH*", "MAPFILE", "_"));
    bool holds = !reading->is_blind && !is_special && strlist_find(&reading->frozen, name) < 0;
    env_set(&reading->variables, name, holds ? value : UNKNOWN);
    if (reading->is_blind || getenv(name) || text_starts_with(name, "SLURM_"))
        strlist_add_once(&reading->exported, name);
    /* IFS decides how every other value is split. */
    reading->is_blind |= strcmp(name, "IFS") == 0;
}

/* A sourced file is trusted to leave the scheduler's variables alone. */
static void forget_all(struct script_reading *reading)
{
    for (int i = 0; i < reading->variables.count; i++) {
        AUTO_FREE char *name = env_name(reading->variables.items[i]);
        if (reading->is_blind || !env_matches(name, NAMES("SLURM_*", HOST_FILE_VARIABLES)))
            env_set(&reading->variables, name, UNKNOWN);
    }
}

static void forget_names_in(struct script_reading *reading, const char *text)
{
    for (const char *next = text; *next;) {
        AUTO_FREE char *name = xstrndup(next, variable_name_length(next));
        if (*name && (next == text || next[-1] != '$')) {
            assign(reading, name, UNKNOWN);
            strlist_add_once(&reading->frozen, name);
            strlist_add_once(&reading->exported, name);
        }
        next += *name ? strlen(name) : 1;
    }
}

/* Whether the command enters a Python environment or defines `module`, and so only sets paths. */
static bool is_activation(char *const *spellings)
{
    return spellings[1] && is_in(" . source eval ", *spellings) &&
           text_matches_any(spellings[1], NAMES("*activate", "*activate\"", "*/conda.sh*",
                                                "/etc/profile*", "*conda shell.* hook*"));
}

static void read_other_command(struct script_reading *reading, char *const *words,
                               char *const *spellings)
{
    const char *name = *words;
    bool is_plain = strcmp(name, "printf") == 0
                        ? words[1] && !strchr("-" DEFERRED_OPEN, *words[1])
                        : is_in(harmless, *spellings) || is_activation(spellings);
    if (is_in(" cd pushd popd ", name)) {
        SCOPED(strlist) parts = strlist_of_pieces(words[1] ? spellings[1] : "", "\"{}");
        AUTO_FREE char *target = strlist_join(&parts, "");
        bool returns =
            is_in(" $SLURM_SUBMIT_DIR $PBS_O_WORKDIR $SGE_O_WORKDIR $LS_SUBCWD ", target);
        reading->returns |= returns && reading->depth == 0;
        reading->moves |= !returns;
    }
    if (is_plain || (is_in(harmless, name) && !word_is_deferred(name)))
        return;
    if (is_in(" set shopt ", name)) {
        for (int i = 1; words[i] && strcmp(words[i], "--") != 0; i++)
            reading->is_blind |= words[i][strspn(words[i], "-+euxvoE")] &&
                                 !is_in(" pipefail errexit nounset xtrace ", words[i]);
        return;
    }
    bool assigns = is_in(assigning, *spellings) || is_in(assigning, name), is_open = false;
    for (int i = 1; assigns && words[i] && (i == 1 || !is_in(" for select ", name)); i++) {
        forget_names_in(reading, words[i]);
        is_open |= *words[i] == *DEFERRED_OPEN && strcmp(*spellings, "[[") != 0;
        /* After `declare -n`, an assignment to one name changes another. */
        reading->is_blind |=
            is_in(" declare local typeset ", name) && *words[i] == '-' && strchr(words[i], 'n');
    }
    bool is_path = strchr(name, '/');
    if (assigns ? is_open
                : !is_path && (is_in(unlimited, name) || word_is_deferred(name) ||
                               reading->has_functions)) {
        forget_all(reading);
        reading->moves = reading->has_functions = true;
    }
}

/* Skips the words that open or close a compound command, and counts them. */
static int skip_keywords(struct script_reading *reading, const struct strlist *spellings)
{
    int i = 0;
    for (; i < spellings->count; i++) {
        const char *word = spellings->items[i];
        reading->depth += is_in(" if while until { for case select ", word);
        reading->depth -= is_in(" fi done esac } ", word);
        if (strcmp(word, "function") == 0 && i + 1 < spellings->count)
            reading->has_functions = ++i;
        else if (!is_in(" if while until { fi done esac } then else elif do ! time -p ", word))
            break;
    }
    return i;
}

/* `is_certain` if the command runs exactly once, and in the script's own shell. */
static void read_command(struct script_reading *reading, const struct shell_command *command,
                         int first, bool is_certain)
{
    char *const *words = command->words.items, *const *spellings = command->spellings.items;
    bool exports = strcmp(spellings[first], "export") == 0;
    int end = first + exports;
    while (words[end] &&
           (word_is_assignment(spellings[end]) ||
            (exports && *spellings[end] && !spellings[end][variable_name_length(spellings[end])])))
        end++;
    for (int i = first + exports; i < end; i++) {
        AUTO_FREE char *name = env_name(words[i]);
        if (exports)
            strlist_add_once(&reading->exported, name);
        /* A function may assign it again at any time. */
        if (reading->has_functions && reading->depth > 0)
            strlist_add_once(&reading->frozen, name);
        if (strchr(words[i], '='))
            assign(reading, name, is_certain && !words[end] ? strchr(words[i], '=') + 1 : UNKNOWN);
    }
    if (words[end] && text_matches_any(spellings[end], NAMES("*[]+]=*"))) {
        for (int i = end; words[i]; i++)
            forget_names_in(reading, spellings[i]);
    } else if (words[end]) {
        read_other_command(reading, words + (exports ? first : end),
                           spellings + (exports ? first : end));
    }
}

/* The index of the launcher's name, or -1. */
static int find_launcher(const struct shell_command *command, int first)
{
    SCOPED(strlist) assignments = {0};
    char *const *words = import_skip_prefix(command->words.items + first, &assignments);
    int length;
    bool found = *words && (is_called_mpirun(*words) || dialect_invoked(words, &length)) &&
                 !(words[1] && strcmp(words[1], "--version") == 0);
    return found ? (int)(words - command->words.items) : -1;
}

enum dlaunch_use { NO_DLAUNCH, PLAIN_DLAUNCH, DLAUNCH_WITH_FLAGS };

/* A line with dlaunch in front is imported as the line alone, so this takes out the word "dlaunch"
 * and what belongs to it. */
static enum dlaunch_use remove_dlaunch(struct shell_command *command, int first)
{
    SCOPED(strlist) assignments = {0};
    char *const *words = import_skip_prefix(command->words.items + first, &assignments);
    if (!*words || strcmp(basename(*words), "dlaunch") != 0)
        return NO_DLAUNCH;
    int start = (int)(words - command->words.items), count = 1;
    while (words[count] && text_is_one_of(words[count], NAMES("run", "--")))
        count++;
    bool has_flags = words[count] && *words[count] == '-';
    while (has_flags && words[count] && find_launcher(command, start + count) < 0)
        count++;
    if (find_launcher(command, start + count) < 0)
        return NO_DLAUNCH;
    for (int i = 0; i < count; i++) {
        strlist_remove(&command->words, start);
        strlist_remove(&command->spellings, start);
    }
    return has_flags ? DLAUNCH_WITH_FLAGS : PLAIN_DLAUNCH;
}

static const char *object_to(const struct shell_command *command, int first, bool has_launched)
{
    AUTO_FREE char *text = xstrndup(command->start, (size_t)(command->end - command->start));
    if (has_launched)
        return text_is_one_of(text, NAMES("exit", "exit $?"))
                   ? NULL
                   : "a job file cannot hold commands that come after the launch\n"
                     "  to get a job file, move those commands out of the script, and import again";
    if (text_contains_any(text, NAMES("$0", "${0", "BASH_SOURCE")))
        return "this line may use the script's path, which a job file does not have";
    while (command->words.items[first] && word_is_assignment(command->spellings.items[first]))
        first++;
    if (command->words.items[first] && is_in(uncarried, command->words.items[first]))
        return "this command acts on the script's shell, which in a job ends before the launch";
    return NULL;
}

/* Returns why the script must be declined, or NULL. The launch is taken out of `command`. */
static const char *read_next(struct script_reading *reading, struct shell_command *command)
{
    forget_names_in(reading, buffer_text(&command->arithmetic));
    reading->has_functions |= *command->separator == '(';
    /* A ")" ends a pattern of `case`. */
    if (command->end == command->start || *command->separator == ')')
        return NULL;
    if (command->words.count == 0) {
        strlist_add(&command->words, ":");
        strlist_add(&command->spellings, ":");
    }
    if (reading->launch.start)
        return object_to(command, 0, true);
    reading->first = reading->first ? reading->first : command->start;
    int first = skip_keywords(reading, &command->spellings);
    bool ends = !*command->separator || strcmp(command->separator, ";") == 0;
    bool is_bare = first == 0 || strcmp(*command->spellings.items, "time") == 0;
    bool is_certain = reading->depth == 0 && !reading->is_joined && ends && is_bare;
    reading->is_joined = !ends && strcmp(command->separator, "&") != 0;
    enum dlaunch_use use = remove_dlaunch(command, first);
    reading->has_dlaunch = use != NO_DLAUNCH;
    reading->launcher = find_launcher(command, first);
    const char *objection =
        object_to(command, reading->launcher < 0 ? first : reading->launcher, false);
    if (use == DLAUNCH_WITH_FLAGS)
        objection = "dlaunch's own flags cannot be imported; take them out, import the script, "
                    "and add their keys to the job file";
    if (reading->launcher >= 0) {
        reading->launch = *command;
        *command = (struct shell_command){0};
        return is_certain ? objection
                          : "a job has one launch, which cannot be in a condition, a loop, a "
                            "function, a pipeline or the background";
    }
    if (first < command->words.count)
        read_command(reading, command, first, is_certain);
    if (reading->moves && !reading->first_move)
        reading->first_move = command->start;
    if (reading->is_blind)
        forget_all(reading);
    return objection;
}

int script_read_to_launch(struct script_reading *reading, const struct source *script,
                          struct error *error)
{
    SCOPED(shell_reader) reader = {.next = script->text, .variables = &reading->variables};
    int result = 0;
    for (bool closed = true; closed && *reader.next;) {
        SCOPED(shell_command) command = {0};
        closed = shell_read_command(&reader, &command);
        size_t offset = (size_t)(command.start - script->text);
        const char *objection =
            closed ? read_next(reading, &command) : "a quote or bracket is never closed";
        if (objection && result == 0)
            result = fail_at(error, source_locate(script, offset), "%s", objection);
    }
    if (result < 0 || reading->launch.start)
        return result;
    return fail(error, EXIT_USAGE,
                "%s has no line that starts a launcher, such as srun, mpirun or torchrun",
                script->name);
}

void script_reading_clear(struct script_reading *reading)
{
    strlist_clear(&reading->variables);
    strlist_clear(&reading->exported);
    strlist_clear(&reading->frozen);
    shell_command_clear(&reading->launch);
}
