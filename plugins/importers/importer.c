/* Reading a whole launch line: its programs, and any launcher that it starts in turn. */
#include "importers/importer.h"

#include <stdlib.h>
#include <string.h>

#include "importers/shell.h"
#include "util/env.h"
#include "util/text.h"

static bool ends_program(const struct dialect *dialect, const char *word)
{
    return !word || (dialect->style == STYLE_MPI && strcmp(word, ":") == 0);
}

/* Reads options and a command. Returns the word after them, or NULL. */
static char *const *read_program(struct import *import, char *const *words, struct error *error)
{
    struct imported_program *program = &import->programs[import->program_count - 1];
    while (*words && **words == '-' && strcmp(*words, "--") != 0) {
        int count = import_read_option(import, import->dialect, words, error);
        if (count < 0)
            return NULL;
        words += count;
    }
    words += *words && strcmp(*words, "--") == 0;
    /* Unless it goes on to a path, such a word may turn out to be options, or nothing. */
    if (*words && text_starts_with(*words, UNKNOWN) && !strchr(*words, '/')) {
        import_consider(import, "the word after the options");
        import_doubt(import, "only the running script can tell whether it is the program");
    }
    for (; !ends_program(import->dialect, *words); words++)
        strlist_add(&program->command, *words);
    if (program->command.count > 0)
        return words;
    fail(error, EXIT_USAGE, "the command line names no program to run");
    return NULL;
}

/* The words of `bash -c 'COMMAND'`, if that is one simple command; else the words as they are. */
static struct strlist unwrap_shell(const struct strlist *command)
{
    SCOPED(shell_command) inner = {0};
    const char *name = basename(command->items[0]), *script = command->items[command->count - 1];
    bool unwrapped = text_is_one_of(name, NAMES("bash", "sh")) && command->count == 3 &&
                     strcmp(command->items[1], "-c") == 0;
    SCOPED(shell_reader) reader = {.next = script};
    unwrapped = unwrapped && shell_read_command(&reader, &inner) &&
                !reader.next[strspn(reader.next, " \t\n")] && inner.redirections.count == 0 &&
                *inner.separator != '&';
    return strlist_copy(unwrapped ? inner.words.items : command->items);
}

/* A launcher that import has left in the command starts ranks of which the job knows nothing. */
static void notice_hidden_launcher(struct import *import, const struct strlist *command)
{
    SCOPED(strlist) words = {0};
    for (int i = 0; i < command->count; i++)
        strlist_split(&words, command->items[i], " \t\n;&");
    for (int i = 0, length; i < words.count; i++) {
        const struct dialect *dialect = dialect_invoked(&words.items[i], &length);
        if (dialect && dialect->runs_on_each_host && (i == 0 || words.items[i - 1][0] != '-')) {
            import_consider(import, "%s within the command", dialect->title);
            import_refuse(import, "dlaunch sees it as one rank; import that line by itself");
            return;
        }
    }
}

static void use_dialect(struct import *import, const struct dialect *dialect, char *const *words)
{
    import->dialect = dialect;
    if (words && text_starts_with(basename(words[0]), "python"))
        import->interpreter = xstrdup(words[0]);
    else if (words && dialect->style == STYLE_ARGPARSE && strchr(words[0], '/'))
        import->interpreter =
            xasprintf("%.*spython", (int)(basename(words[0]) - words[0]), words[0]);
}

/* In `srun torchrun ...`, the tasks are the hosts, and what a task has is shared by its ranks. */
static int read_inner_launcher(struct import *import, const struct dialect *inner,
                               const struct strlist *assignments, char *const *words,
                               int name_length, struct error *error)
{
    int tasks = import_rank_count(import), nodes = import_count(import, "nodes");
    const char *map = import_get(import, MAP_BY), *bind = import_get(import, BIND_TO);
    import_consider(import, "%s under %s", inner->title, import->dialect->title);
    if (import_count(import, "ranks_per_node") > 1 || (nodes > 0 && tasks > nodes) ||
        (map && text_starts_with(map, "ppr") && strcmp(map, "ppr:1:node") != 0))
        import_doubt(
            import,
            "it is started more than once on each host; the job has the ranks of only one copy");
    else if (import->dialect->style == STYLE_MPI && !(bind && strcmp(bind, "none") == 0))
        import_doubt(import, "its ranks inherit any binding that it gets; the job's are unbound");
    if (tasks > 0 && nodes == 0)
        import_setf(import, "nodes", "%d", tasks);
    env_setf(&import->marks, "outer-nodes", "%d", import_count(import, "nodes"));
    for (const char *const *key = NAMES("ranks", "ranks_per_node", MAP_BY, RANK_BY); *key; key++)
        import_unset(import, *key);
    if (import->dialect->host_for)
        import->dialect->host_for(import);
    strlist_clear(&import->programs[0].command);
    import->outer = import->dialect;
    free(TAKE(import->interpreter));
    use_dialect(import, inner, words);
    return import_read(import, assignments, words + name_length, error);
}

void import_start(struct import *import, const struct dialect *dialect, char *const *words)
{
    use_dialect(import, dialect, words);
    (void)ARRAY_ADD(import->programs, import->program_count);
}

/* In a batch script, a launcher that is given no hosts uses the slots of the directives. */
static void adopt_allocation(struct import *import)
{
    int nodes = import_count(import, "allocated-nodes");
    int ranks = import_count(import, "allocated-ranks");
    int slots = import_count(import, "allocated-ranks-per-node");
    const char *map = import_get(import, MAP_BY);
    if (!import_mark(import, "allocated-nodes") || import_get(import, "hosts") ||
        import_get(import, "hostfile") || (import->dialect->runs_on_each_host && !import->outer))
        return;
    if (nodes > 0 && !import_get(import, "nodes"))
        import_setf(import, "nodes", "%d", nodes);
    if (import->outer || import_get(import, "ranks_per_node") ||
        (map && text_starts_with(map, "ppr")))
        return;
    if (slots > 0 && ranks % slots != 0 && import_rank_count(import) == 0)
        import_doubt(import, "the launcher may count more slots than the directives have tasks");
    if (ranks > 0 && import_rank_count(import) == 0)
        import_setf(import, "ranks", "%d", ranks);
    if (slots > 0)
        import_setf(import, "ranks_per_node", "%d", slots);
    if (slots > 0 || import->dialect->style != STYLE_MPI)
        return;
    /* Only the run can tell each host's slots. Fewer ranks than slots may leave hosts empty. */
    env_set(&import->marks, "follows-allocation", "");
    if (import_rank_count(import) != ranks)
        import_unset(import, "nodes");
    if (import_rank_count(import) > (ranks > 0 ? ranks : nodes) &&
        !import_mark(import, "exclusive"))
        import_doubt(import, "the line may have more ranks than the directives have slots");
}

/* What `bash -c` would expand once a host, each rank's shell now expands for itself. */
static void notice_varying_words(struct import *import, const struct strlist *command)
{
    for (int i = 0; i < command->count; i++) {
        AUTO_FREE char *template = word_as_template(command->items[i]);
        if (strstr(command->items[i], UNKNOWN) ||
            (template && !text_contains_any(template, NAMES("${SLURM_", "${RANDOM", "${SECONDS",
                                                            "RANK}", "${MASTER_"))))
            continue;
        import_consider(import, "word %d of the command", i + 1);
        import_refuse(import, "each rank would expand it again, and may get another value");
    }
}

/* dlaunch would set OMP_NUM_THREADS where the line leaves it unset. */
static void keep_threads(struct import *import)
{
    bool stated = import_mark(import, "default-threads") ||
                  env_get(&import->job.env, "OMP_NUM_THREADS") ||
                  (import->program_count == 1 && import_variable(import, "OMP_NUM_THREADS"));
    if (!stated)
        import_set(import, OMP_THREADS, "inherit");
}

int import_read(struct import *import, const struct strlist *assignments, char *const *words,
                struct error *error)
{
    import_read_variables(import, assignments);
    while ((words = read_program(import, words, error)) && *words++)
        (void)ARRAY_ADD(import->programs, import->program_count);
    if (!words)
        return -1;

    SCOPED(strlist) command = unwrap_shell(&import->programs[0].command);
    SCOPED(strlist) inner_assignments = {0};
    int length;
    char *const *start = import_skip_prefix(command.items, &inner_assignments);
    const struct dialect *inner = start ? dialect_invoked(start, &length) : NULL;
    if (inner && inner->runs_on_each_host && import->program_count == 1 && !import->outer)
        return read_inner_launcher(import, inner, &inner_assignments, start, length, error);

    for (int i = 0; i < import->program_count; i++) {
        notice_hidden_launcher(import, &import->programs[i].command);
        if (import->outer)
            notice_varying_words(import, &import->programs[i].command);
        if (import->program_count > 1)
            env_set_default(&import->programs[i].settings, "ranks", "1");
    }
    import_consider(import, "the placement");
    adopt_allocation(import);
    import->dialect->finish(import);
    if (import_mark(import, "follows-allocation") && import->dialect->style == STYLE_MPI)
        import_set_default(import, MAP_BY, "slot");
    keep_threads(import);
    return 0;
}

void imported_program_clear(struct imported_program *program)
{
    strlist_clear(&program->settings);
    strlist_clear(&program->env);
    strlist_clear(&program->command);
}

void import_clear(struct import *import)
{
    imported_program_clear(&import->job);
    for (int i = 0; i < import->program_count; i++)
        imported_program_clear(&import->programs[i]);
    free(import->programs);
    strlist_clear(&import->setup);
    strlist_clear(&import->requests);
    strlist_clear(&import->rows);
    free(import->script);
    free(import->interpreter);
    strlist_clear(&import->notes);
    strlist_clear(&import->remarks);
    strlist_clear(&import->marks);
    free(import->option);
    strlist_clear(&import->option_words);
}
