/* dlaunch record: the layout that somebody's launch line really gives. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/run.h"
#include "importers/importer.h"
#include "spec/load.h"
#include "util/env.h"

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

static int record(const struct invocation *invocation, struct error *error)
{
    SCOPED(strlist) assignments = {0};
    char *const *words = import_skip_prefix(invocation->words.items, &assignments);
    for (int i = 0; i < assignments.count; i++) {
        AUTO_FREE char *name = env_name(assignments.items[i]);
        setenv(name, assignments.items[i] + strlen(name) + 1, true);
    }
    struct run_options options = {.record = invocation_flag(invocation, "output"),
                                  .program = invocation_flag(invocation, "program"),
                                  .purpose = invocation_flag(invocation, "run") ? RUN_FOR_RECORD
                                                                                : RECORD_ONLY};
    if (!options.record || !words || !*words)
        return fail(error, EXIT_USAGE, "record needs %s\n  as in: " EXAMPLE,
                    options.record ? "a launch line" : "a file to write");
    if (check_writable(options.record, error) < 0)
        return -1;
    SCOPED(job_request) request = {.line = strlist_copy(words)};
    job_request_set(&request, "record", "defaults", node_of_text("false"));
    AUTO(job) *job = job_load(&request, error);
    return job ? run_with_options(job, options, error) : -1;
}

const struct command record_command = {
    .name = "record",
    .synopsis = "--output FILE [--run] -- mpirun|mpiexec|srun ARGS PROGRAM",
    .summary = "Write the layout that an existing launch line really gives.",
    .details = "Runs the line as it is, but starts none of its programs. The file holds each\n"
               "rank's host, CPUs, threads and visible GPUs, for --layout, diff and export.",
    .operands = TAKES_WORDS,
    .flags =
        (const struct flag[]){
            {"output", "FILE", "The layout file to write."},
            {"run", NULL, "Run the programs too, with the launcher's own input and output."},
            {"program", "WORD", "The word that is the program, as after a wrapper script."},
            {0},
        },
    .run = record,
};
