#include "importers/script.h"

#include <stdlib.h>
#include <string.h>

#include "importers/directives.h"
#include "importers/shell.h"
#include "spec/expansion.h"
#include "util/env.h"
#include "util/text.h"

enum { SCRIPT_SIZE_LIMIT = 256 << 10 };

/* A line, with those that belong to it: its continuations, or the rest of its loop or condition. */
struct statement {
    const char *start, *end;
    int line;
    struct strlist words;    /* if it is one simple command */
    struct strlist assigned; /* the NAME=VALUE of a statement that does nothing else */
    struct strlist launch;   /* the words of the last launch line within it */
    bool redirected;
    bool changes_folder;
    bool has_more; /* than one command */
};

struct job_script {
    struct source *source;
    struct statement *statements;
    int count;
    int launch;               /* which statement is imported as the job, or -1 */
    struct strlist variables; /* whose values are known, at the place being read */
    struct strlist exported;  /* names */
};

static bool is_launch_line(char *const *words)
{
    SCOPED(strlist) assignments = {0};
    int length;
    words = import_skip_prefix(words, &assignments);
    return words && *words && (is_called_mpirun(*words) || dialect_invoked(words, &length));
}

/* Whether a command only assigns or exports. */
static bool list_assignments(struct job_script *script, char *const *words,
                             struct strlist *assigned)
{
    bool exports = strcmp(*words, "export") == 0;
    for (char *const *word = words + exports; *word; word++) {
        size_t length = variable_name_length(*word);
        if (length == 0 || ((*word)[length] != '=' && !(exports && !(*word)[length])))
            return false;
    }
    for (words += exports; *words; words++) {
        if (exports)
            strlist_add_owned(&script->exported, env_name(*words));
        if (strchr(*words, '='))
            strlist_add(assigned, *words);
    }
    return true;
}

/* A value that is made of variables can stand for its own. One that takes a command cannot, as the
 * command would then run again. */
static void learn(struct job_script *script, const char *assignment)
{
    AUTO_FREE char *name = env_name(assignment);
    AUTO_FREE char *template = word_as_template(assignment);
    bool holds_launcher = strstr(assignment, "run ") || strstr(assignment, "launch ");
    if (!word_is_deferred(assignment) || (template && holds_launcher))
        env_put(&script->variables, assignment);
    else
        env_unset(&script->variables, name);
}

/* Whatever a command may have assigned, as `for N in` and `read N` do, is no longer known. */
static void forget(struct job_script *script, char *const *words)
{
    bool binds = text_is_one_of(*words, NAMES("for", "read", "unset", "let", "select", "getopts"));
    for (; *words; words++) {
        AUTO_FREE char *name = xstrndup(*words, variable_name_length(*words));
        if (*name && (binds || strchr(*words, '=')))
            env_unset(&script->variables, name);
    }
}

/* Arithmetic can assign too, as in ((N++)) and X=$((N += 2)). */
static void forget_arithmetic(struct job_script *script, char *const *words)
{
    for (; *words; words++) {
        const char *next = strstr(*words, "((");
        if (!next || !(strchr(next, '=') || strstr(next, "++") || strstr(next, "--")))
            continue;
        while (*next) {
            AUTO_FREE char *name = xstrndup(next, variable_name_length(next));
            env_unset(&script->variables, name);
            next += *name ? strlen(name) : 1;
        }
    }
}

/* Skips the words that open or close a compound command, and counts them in `depth`. */
static char *const *skip_keywords(char *const *words, int *depth)
{
    for (; *words; words++) {
        if (text_is_one_of(*words, NAMES("for", "case", "select")))
            return ++*depth, words;
        if (text_is_one_of(*words, NAMES("if", "while", "until", "{")))
            ++*depth;
        else if (text_is_one_of(*words, NAMES("fi", "done", "esac", "}")))
            --*depth;
        else if (!text_is_one_of(*words, NAMES("then", "else", "elif", "do", "!", "function")) &&
                 !(words[1] && strcmp(words[1], "{") == 0))
            break;
    }
    return words;
}

static void read_command(struct job_script *script, struct statement *statement,
                         const struct shell_command *command, int *depth)
{
    statement->has_more |=
        statement->end || command->separator[0] == '|' || command->separator[0] == '&';
    statement->end = command->end;
    char *const *words = skip_keywords(command->words.items, depth);
    statement->has_more |= *depth > 0;
    if (!*words)
        return;
    forget_arithmetic(script, words);
    statement->changes_folder |= text_is_one_of(*words, NAMES("cd", "pushd", "popd"));
    if (is_launch_line(words)) {
        strlist_clear(&statement->launch);
        strlist_extend(&statement->launch, words);
        statement->redirected = command->redirections.count > 0;
    } else if (!statement->has_more && list_assignments(script, words, &statement->assigned)) {
        for (int i = 0; i < statement->assigned.count; i++)
            learn(script, statement->assigned.items[i]);
    } else {
        forget(script, words);
    }
    if (!statement->has_more)
        strlist_extend(&statement->words, words);
}

static int read_statements(struct job_script *script, struct error *error)
{
    const char *cursor = script->source->text, *counted = cursor;
    struct statement *open = NULL;
    for (int depth = 0, line = 1; *cursor;) {
        SCOPED(shell_command) command = {0};
        if (shell_read_command(&cursor, &script->variables, &command, error) < 0)
            return error_locate(
                error,
                source_locate(script->source, (size_t)(command.start - script->source->text)));
        if (command.words.count == 0)
            continue;
        for (; counted < command.start; counted++)
            line += *counted == '\n';
        if (!open) {
            open = ARRAY_ADD(script->statements, script->count);
            *open = (struct statement){.start = command.start, .line = line};
        }
        read_command(script, open, &command, &depth);
        if (open->launch.count > 0)
            script->launch = script->count - 1;
        if (strcmp(command.separator, "&") == 0)
            open->end = cursor;
        if (depth <= 0 && !strchr(command.separator, '|') && strcmp(command.separator, "&&") != 0)
            open = NULL, depth = 0;
    }
    return 0;
}

struct job_script *job_script_read(const char *path, struct error *error)
{
    AUTO(job_script) *script = NEW(job_script, .launch = -1);
    script->source = source_read(path, SCRIPT_SIZE_LIMIT, error);
    if (!script->source)
        return NULL;
    directives_predict_variables(script->source, &script->variables);
    if (read_statements(script, error) < 0)
        return NULL;
    if (script->launch >= 0)
        return TAKE(script);
    fail(error, EXIT_USAGE,
         "%s has no line that starts a launcher, such as srun, mpirun or torchrun\n"
         "  if a variable or another script hides it, give the line itself: dlaunch import -- LINE",
         path);
    return NULL;
}

char *const *job_script_launch_line(const struct job_script *script)
{
    return script->statements[script->launch].launch.items;
}

static void consider(struct import *import, const struct statement *statement)
{
    int length = (int)(statement->end - statement->start);
    int first_line = (int)strcspn(statement->start, "\n"),
        shown = first_line < 70 ? first_line : 70;
    import_consider(import, "line %d, %.*s%s", statement->line, shown < length ? shown : length,
                    statement->start, shown < length ? " ..." : "");
}

/* A script's own idea of these would only mislead a rank, whose own come from dlaunch. */
static bool sets_identity(const struct statement *statement)
{
    for (int i = 0; i < statement->assigned.count; i++)
        if (!env_matches(statement->assigned.items[i],
                         NAMES("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK", "LOCAL_RANK",
                               "NODE_RANK")))
            return false;
    return statement->assigned.count > 0;
}

static bool is_exported(const struct job_script *script, const char *assignment)
{
    AUTO_FREE char *name = env_name(assignment);
    return strlist_find(&script->exported, name) >= 0 || getenv(name);
}

/* Whether `env` can do what the statement does. */
static bool is_literal(const struct statement *statement)
{
    for (int i = 0; i < statement->assigned.count; i++)
        if (word_is_deferred(statement->assigned.items[i]))
            return false;
    return statement->assigned.count > 0;
}

static bool mentions(const char *text, const char *name)
{
    for (const char *dollar = text; (dollar = strchr(dollar, '$')); dollar++) {
        const char *start = dollar + 1 + strspn(dollar + 1, "{(#!");
        if (variable_name_length(start) == strlen(name) && text_starts_with(start, name))
            return true;
    }
    return false;
}

/* `cd` alone moves the job; with `cd` anywhere else, only the run can tell the folder. */
static bool import_folder(const struct statement *statement, struct import *import)
{
    const char *target = statement->words.count == 2 ? statement->words.items[1] : NULL;
    if (target && !import->folder &&
        (mentions(target, "SLURM_SUBMIT_DIR") || mentions(target, "PBS_O_WORKDIR") ||
         mentions(target, "SGE_O_WORKDIR") || mentions(target, "LS_SUBCWD")) &&
        !strchr(target, '/')) {
        import_unset(import, "workdir");
        return true;
    }
    if (!import->folder)
        import->folder = xstrdup("\"$JOB_FOLDER\"");
    return false;
}

static bool is_used_in_setup(const struct job_script *script, int index)
{
    const struct statement *statement = &script->statements[index];
    AUTO_FREE char *rest = xstrndup(
        statement->end, (size_t)(script->statements[script->launch].start - statement->end));
    for (int i = 0; i < statement->assigned.count; i++) {
        AUTO_FREE char *name = env_name(statement->assigned.items[i]);
        if (mentions(rest, name))
            return true;
    }
    return false;
}

static bool needs_shell(const struct statement *statement)
{
    return statement->launch.count == 0 && !is_literal(statement) && !sets_identity(statement);
}

static bool reads_arguments(const char *text)
{
    for (const char *dollar = text; (dollar = strchr(dollar, '$')); dollar++) {
        const char *next = dollar + 1 + (dollar[1] == '{');
        if (*next && strchr("123456789@*", *next) && text != dollar && dollar[-1] != '\'')
            return true;
    }
    return false;
}

static void add_to_setup(const struct statement *statement, struct import *import)
{
    char *text = xstrndup(statement->start, (size_t)(statement->end - statement->start));
    if (reads_arguments(text))
        import_refuse(import,
                      "the script's arguments, which setup does not get; put their values there");
    strlist_add_owned(&import->setup, text);
}

/* Assignments after the last line that needs a shell go under `env`. Those before it stay in their
 * place, since it may read or change them. */
static void import_setup(const struct job_script *script, struct import *import,
                         struct strlist *assignments)
{
    int last_for_shell = script->launch - 1;
    while (last_for_shell >= 0 && !needs_shell(&script->statements[last_for_shell]))
        last_for_shell--;
    for (int i = 0; i < script->launch; i++) {
        const struct statement *statement = &script->statements[i];
        consider(import, statement);
        if (statement->launch.count > 0) {
            import_refuse(import, "a job has one launch, and the script's last is imported");
            continue;
        }
        if (sets_identity(statement) && !is_used_in_setup(script, i)) {
            strlist_addf(&import->remarks, "Left to dlaunch: %s", import->option);
            continue;
        }
        bool for_launcher = false;
        for (int j = 0; j < statement->assigned.count; j++) {
            const char *assignment = statement->assigned.items[j];
            bool own = import_is_launcher_variable(import, assignment);
            for_launcher |= own && statement->assigned.count == 1;
            if (is_exported(script, assignment) && (own || i > last_for_shell) &&
                !sets_identity(statement))
                strlist_add(assignments, assignment);
        }
        if (i <= last_for_shell && !for_launcher &&
            !(statement->changes_folder && import_folder(statement, import)))
            add_to_setup(statement, import);
    }
    if (import->folder)
        strlist_add(&import->setup, "export JOB_FOLDER=$PWD");
}

/* The launch line was expanded by the script's shell, and will be by each rank's. */
static void export_what_is_deferred(const struct job_script *script, struct import *import)
{
    AUTO_FREE char *line = words_as_shell(&script->statements[script->launch].launch);
    FOR_EACH (statement, script->statements, script->launch) {
        AUTO_FREE char *text =
            xstrndup(statement->start, (size_t)(statement->end - statement->start));
        SCOPED(strlist) words = strlist_of_pieces(text, " \t\n;&|");
        for (int j = 0; j < words.count && !sets_identity(statement); j++) {
            AUTO_FREE char *name = xstrndup(words.items[j], variable_name_length(words.items[j]));
            if (*name && words.items[j][strlen(name)] == '=' && mentions(line, name) &&
                strlist_find(&script->exported, name) < 0)
                strlist_add_once(&import->setup_variables, name);
        }
    }
    import_consider(import, "the launch line");
    if (reads_arguments(line))
        import_refuse(import, "the script's arguments; give them to dlaunch after --");
}

/* A file that the script sources could change a value that import has put in the launch line. */
static void notice_sourcing(const struct job_script *script, struct import *import)
{
    const struct statement *launch = &script->statements[script->launch], *sourcing = NULL;
    AUTO_FREE char *line = xstrndup(launch->start, (size_t)(launch->end - launch->start));
    for (int i = script->launch - 1; i >= 0; i--) {
        const struct statement *statement = &script->statements[i];
        if (statement->words.count > 0 &&
            text_is_one_of(statement->words.items[0], NAMES("source", ".", "eval")))
            sourcing = statement;
        for (int j = 0; sourcing && is_literal(statement) && j < statement->assigned.count; j++) {
            AUTO_FREE char *name = env_name(statement->assigned.items[j]);
            if (!mentions(line, name) || sets_identity(statement))
                continue;
            consider(import, sourcing);
            AUTO_FREE char *reason = xasprintf("any change that it makes to %s", name);
            import_refuse(import, reason);
        }
    }
}

int job_script_import(const struct job_script *script, struct import *import,
                      struct strlist *assignments, struct error *error)
{
    import->script = xstrdup(script->source->name);
    if (directives_import(script->source, import, error) < 0)
        return -1;
    struct strlist all = {0};
    import_setup(script, import, &all);
    strlist_extend(&all, assignments->items);
    strlist_clear(assignments);
    *assignments = all;
    export_what_is_deferred(script, import);
    notice_sourcing(script, import);

    const struct statement *launch = &script->statements[script->launch];
    consider(import, launch);
    if (launch->has_more)
        import_refuse(import, "only the launcher's own command is imported, to run once");
    if (launch->redirected)
        import_refuse(import, "its redirection; give that to dlaunch, or see output.dir and stdin");
    for (int i = script->launch + 1; i < script->count; i++) {
        consider(import, &script->statements[i]);
        import_refuse(import, "it comes after the launch; run it after dlaunch");
    }
    return 0;
}

/* Whether a second shell could get another value from the expansion. */
static bool may_vary(const char *expansion)
{
    const char *const *signs =
        NAMES("`", "$$", "$RANDOM", "{RANDOM", "SRANDOM", "$SECONDS", "{SECONDS", "EPOCHSECONDS",
              "EPOCHREALTIME", "BASHPID", "$HOSTNAME", "{HOSTNAME");
    for (const char *next = expansion; (next = strstr(next, "$(")); next++)
        if (next[2] != '(')
            return true;
    return text_contains_any(expansion, signs) ||
           (strstr(expansion, "((") && strstr(expansion, "RANDOM"));
}

static bool is_in_a_command(const struct import *import, const char *text)
{
    for (int i = 0; i < import->program_count; i++)
        for (int j = 0; j < import->programs[i].command.count; j++)
            if (strstr(import->programs[i].command.items[j], text))
                return true;
    return false;
}

void job_script_notice_expansions(const struct job_script *script, struct import *import)
{
    for (char *const *word = job_script_launch_line(script); *word; word++) {
        for (const char *open = *word; (open = strchr(open, *DEFERRED_OPEN)); open++) {
            AUTO_FREE char *piece = xstrndup(open, strcspn(open, DEFERRED_CLOSE) + 1);
            AUTO_FREE char *expansion = word_as_script(piece);
            if (!may_vary(expansion) || !is_in_a_command(import, expansion))
                continue;
            import_consider(import, "%.70s in the launch line", expansion);
            import_refuse(import, "each rank works it out anew; to give all one value, assign it "
                                  "to a variable on a line before, and import again");
        }
    }
}

void job_script_destroy(struct job_script *script)
{
    if (!script)
        return;
    for (int i = 0; i < script->count; i++) {
        strlist_clear(&script->statements[i].words);
        strlist_clear(&script->statements[i].assigned);
        strlist_clear(&script->statements[i].launch);
    }
    free(script->statements);
    strlist_clear(&script->variables);
    strlist_clear(&script->exported);
    source_destroy(script->source);
    free(script);
}
