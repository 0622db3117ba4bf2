/* dlaunch record: the layout that somebody's launch line really gives. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "layout/file/file.h"
#include "recorder/recorder.h"
#include "run/prepare/launcher_choice.h"
#include "util/env.h"
#include "util/program.h"

#define EXAMPLE "dlaunch record --output layout.json -- mpirun -n 4 ./app"

/* This is checked early, because the launch may first wait hours in a queue. */
static int check_writable(const char *path, struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(basename(path) - path), path);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else if (access(exists && !S_ISREG(status.st_mode) ? path : folder, W_OK) == 0)
        return 0;
    return fail(error, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
}

/* Other programs are not asked for their version: that might start somebody's job script. */
static struct launcher *find_launcher(char *const *words, const struct strlist *env,
                                      struct error *error)
{
    const char *name = words[0];
    const struct dialect *invoked = dialect_invoked(words, &(int){0});
    bool is_named_so = is_called_mpirun(name) || (invoked && invoked->flavour);
    AUTO_FREE char *path = program_find(name, env_get(env, "PATH"));
    if (!path)
        fail(error, EXIT_NOT_FOUND, "cannot run the launcher %.200s: %s", name, strerror(errno));
    else if (!is_named_so)
        fail(error, EXIT_USAGE,
             "the line must begin with mpirun, mpiexec or srun, and not %.200s\n"
             "  inside a script or another launcher, put dlaunch-shim --record FILE before the "
             "program",
             name);
    return path && is_named_so ? launcher_identify(path, error) : NULL;
}

static int record(const struct invocation *invocation, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    SCOPED(strlist) assignments = {0};
    char *const *words = import_skip_prefix(invocation->words.items, &assignments);
    for (int i = 0; i < assignments.count; i++)
        env_put(&env, assignments.items[i]);
    const char *output = invocation_flag(invocation, "output");
    if (!output || !words || !*words)
        return fail(error, EXIT_USAGE, "record needs %s\n  as in: " EXAMPLE,
                    output ? "a launch line" : "a file to write");
    const char *program = invocation_flag(invocation, "program");
    if (program && strlist_find(&invocation->words, program) < 0)
        return fail(error, EXIT_USAGE, "--program %.200s is not a word of the line", program);
    if (check_writable(output, error) < 0 || layout_check_destination(output, error) < 0)
        return -1;
    AUTO(launcher) *launcher = find_launcher(words, &env, error);
    if (!launcher)
        return -1;
    struct recording recording = {.launcher = launcher,
                                  .dialect = dialect_of_launcher(launcher),
                                  .words = words + 1,
                                  .env = &env,
                                  .program = program,
                                  .run = invocation_flag(invocation, "run") != NULL,
                                  .output = output};
    if (!recording.dialect)
        return fail(error, EXIT_USAGE,
                    "dlaunch cannot read the command lines of %s\n"
                    "  put dlaunch-shim --record FILE before the program instead",
                    launcher->flavour->title);
    return recorder_run(&recording, error);
}

const struct command record_command = {
    .name = "record",
    .synopsis = "--output FILE [--run] -- mpirun|mpiexec|srun ARGS PROGRAM",
    .summary = "Write the layout that an existing launch line really gives.",
    .details =
        "Runs the line as it is, with a probe in place of each program. The file holds each\n"
        "rank's host, CPUs, threads and visible GPUs, for --layout, diff and export.",
    .operands = TAKES_WORDS,
    .flags =
        (const struct flag[]){
            {"output", "FILE", "The layout file to write."},
            {"run", NULL, "Run the programs too, and exit as the launcher does."},
            {"program", "WORD", "The word that is the program, as after a wrapper script."},
            {0},
        },
    .run = record,
};
