/* dlaunch import: the job file for a launcher's command line, or for a batch script. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "importers/forecast.h"
#include "importers/script.h"
#include "importers/shell.h"
#include "run/prepare/launcher_choice.h"
#include "spec/spelling.h"
#include "util/program.h"

static const struct dialect *advise_naming(struct error *error)
{
    error->exit_code = EXIT_USAGE;
    error_append(error, "\n  name the command line's launcher with --from:");
    for (const struct dialect *const *dialect = dialects; *dialect; dialect++)
        error_append(error, "%s %s", dialect == dialects ? "" : ",", (*dialect)->name);
    return NULL;
}

static const struct dialect *dialect_named(const char *name, struct error *error)
{
    for (const struct dialect *const *dialect = dialects; *dialect; dialect++)
        if (spelled_alike(name, (*dialect)->name))
            return *dialect;
    fail(error, EXIT_USAGE, "dlaunch cannot import from \"%.80s\"", name);
    return advise_naming(error);
}

/* Nothing that a line names is run. The mpirun that is asked for its version is one from PATH, or
 * one whose path was typed: a script's own could be any program. */
static const struct dialect *dialect_of_mpirun(const char *program, bool typed, struct error *error)
{
    bool may_ask = is_called_mpirun(program) && (typed || !strchr(program, '/'));
    AUTO_FREE char *path = may_ask ? program_find(program, getenv("PATH")) : NULL;
    AUTO(launcher) *launcher = path ? launcher_identify(path, error) : NULL;
    const struct dialect *dialect = launcher ? dialect_of_launcher(launcher) : NULL;
    if (dialect)
        return dialect;
    fail(error, EXIT_USAGE, "\"%.200s\" is not a launcher that dlaunch can identify here", program);
    return advise_naming(error);
}

/* `script` is NULL for a line that was typed. */
static int read_line(struct import *import, const char *from, char *const *words,
                     struct job_script *script, struct error *error)
{
    SCOPED(strlist) assignments = {0};
    words = import_skip_prefix(words, &assignments);
    if (!words || !*words)
        return fail(error, EXIT_USAGE,
                    "import needs a command line or a batch script\n"
                    "  as in: dlaunch import -- mpirun -n 4 ./app, or dlaunch import train.sbatch");
    int name_length = 0;
    const struct dialect *dialect = dialect_invoked(words, &name_length);
    const struct dialect *named = from ? dialect_named(from, error) : NULL;
    if (from && !named)
        return -1;
    if (!dialect) {
        dialect = named ? named : dialect_of_mpirun(words[0], !script, error);
        name_length = words[0][0] != '-'; /* --from needs no name */
    }
    if (!dialect)
        return -1;
    import_start(import, dialect, words);
    if (script)
        job_script_begin(script, import, &assignments);
    if (script && !from && dialect->flavour && !dialect->invocations)
        strlist_add(
            &import->remarks,
            "The line was read as for the mpirun on PATH here. To name another, use --from.");
    return import_read(import, &assignments, words + name_length, error);
}

static bool is_quoted_line(const struct strlist *words)
{
    if (words->count != 1 || access(words->items[0], F_OK) == 0)
        return false;
    SCOPED(strlist) parts = strlist_of_pieces(words->items[0], " \t\n");
    for (int i = 0, length; i + 1 < parts.count; i++)
        if (is_called_mpirun(parts.items[i]) || dialect_invoked(&parts.items[i], &length))
            return true;
    return false;
}

static bool names_script(const struct strlist *words)
{
    int length;
    return words->count == 1 && !strchr(words->items[0], '=') &&
           !is_called_mpirun(words->items[0]) && !dialect_invoked(words->items, &length);
}

static int import_job(const struct invocation *invocation, struct error *error)
{
    const char *from = invocation_flag(invocation, "from");
    for (int i = 0; i < invocation->words.count; i++)
        if (word_is_deferred(invocation->words.items[i]))
            return fail(error, EXIT_USAGE,
                        "word %d of the line is not UTF-8, so a job file cannot hold it", i + 1);
    if (is_quoted_line(&invocation->words))
        return fail(error, EXIT_USAGE,
                    "the command line came as one word\n"
                    "  remove the quotes around it: dlaunch import -- %.200s",
                    invocation->words.items[0]);
    bool scripted = names_script(&invocation->words);
    AUTO(job_script) *script = scripted ? job_script_read(invocation->words.items[0], error) : NULL;
    SCOPED(import) import = {0};
    if (scripted && !script)
        return -1;
    char *const *words = script ? job_script_launch_line(script) : invocation->words.items;
    const char *topology = invocation_flag(invocation, "topology");
    if (read_line(&import, from, words, script, error) < 0 ||
        (script ? job_script_finish(script, &import, topology, error)
                : import_make_exact(&import, topology, error)) < 0)
        return script ? job_script_decline(script, error) : -1;
    AUTO_FREE char *yaml = import_to_yaml(&import, error);
    if (!yaml)
        return -1;
    fputs(yaml, stdout);
    if (isatty(STDOUT_FILENO))
        return 0; /* the notes have just been seen, as comments */
    for (int i = 0; i < import.notes.count; i++)
        warn_user("not imported: %s", import.notes.items[i]);
    if (import.in_doubt)
        warn_user(USE_RECORD);
    return 0;
}

const struct command import_command = {
    .name = "import",
    .synopsis = "[FLAGS] SCRIPT | -- LAUNCHER ARGS",
    .summary = "Print the job file for a launcher's command line, or for a batch script.",
    .details =
        "The job gives the ranks the same hosts, CPUs and threads as the line. A warning lists\n"
        "what may differ. A script that cannot become a job file is refused, with exit code 2.\n"
        "Nothing in the line or the script is run.\n",
    .operands = TAKES_WORDS,
    .flags =
        (const struct flag[]){
            {"from", "LAUNCHER",
             "The line's launcher: openmpi4, openmpi5, mpich, intelmpi or pals."},
            {"topology", "MACHINE",
             "The hosts' hardware, as plan takes it. Default: this machine's."},
            {0},
        },
    .run = import_job,
};
