/* dlaunch run: hands the job and its flags to the front-end. */
#include "cli/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "inspect/listing.h"
#include "layout/file/file.h"
#include "run/job/run_job.h"
#include "run/prepare/job_setup.h"
#include "run/prepare/masked_job.h"
#include "util/clock.h"
#include "util/file.h"

/* A launcher reads the paths in its line from its own folder. */
static int enter_folder_of_line(const struct job *job, struct error *error)
{
    const char *folder = job->roles[0].workdir;
    if (chdir(folder) == 0 && setenv("PWD", folder, true) == 0)
        return 0;
    return fail(error, EXIT_NOT_RUNNABLE, "cannot enter the working directory %s: %s", folder,
                strerror(errno));
}

int run_with_options(struct job *job, struct run_options options, struct error *error)
{
    options.began_at = clock_now();
    if (refuse_masked_job(job, error) < 0 || layout_check_destination(options.record, error) < 0)
        return -1;
    AUTO_FREE char *here = get_current_dir_name();
    bool moves = job_is_line(job) && here && strcmp(here, job->roles[0].workdir) != 0;
    AUTO_FREE char *record = moves && options.record ? path_join(here, options.record) : NULL;
    options.record = record ? record : options.record;
    if (moves && enter_folder_of_line(job, error) < 0)
        return -1;
    SCOPED(listing) listing = {0};
    if (!options.dry_run && options.purpose != RECORD_ONLY) {
        listing_begin(&listing, job);
        options.listing = &listing;
    }
    int result = job_setup_apply(job, error);
    if (result == 0)
        result = run_job(job, options, error);
    if (options.listing)
        listing_end(&listing, result ? error : NULL);
    return result;
}

static int run(const struct invocation *invocation, struct error *error)
{
    struct run_options options = {
        .job_file = invocation->job_file,
        .record = invocation_flag(invocation, "record"),
        .program = invocation_flag(invocation, "program"),
        .report_bindings = invocation_flag(invocation, "report-bindings"),
        .dry_run = invocation_flag(invocation, "dry-run"),
        .verbose = invocation_flag(invocation, "verbose"),
    };
    if (options.program && !job_is_line(invocation->job))
        return fail(error, EXIT_USAGE, "--program is for a line of mpirun, srun or flux run");
    return run_with_options(invocation->job, options, error);
}

const struct command run_command = {
    .name = "run",
    .synopsis = "[JOB.yaml] [FLAGS] [-- ARGS] | [FLAGS] LAUNCHER|PROGRAM ARGS",
    .summary = "Run a job.",
    .details =
        "ARGS are appended to the job's command, as text. A launcher's line or a program may\n"
        "take the place of the job file. All words from its name on are then its own:\n"
        "  dlaunch --timeout 2h mpirun -np 8 ./solver\n"
        "  dlaunch torchrun --nproc-per-node 4 train.py\n"
        "  dlaunch -n 4 -H a,b python train.py\n"
        "  dlaunch -n 1 ./server : -n 4 ./client\n"
        "\n"
        "The exit code is 0 only if every rank was seen to exit 0. Otherwise it is the first\n"
        "failing rank's; 2 for a bad job; 124 for a timeout; 125 if the launcher, a host or\n"
        "dlaunch failed; 126 or 127 if the command cannot be run or found.\n",
    .operands = TAKES_JOB,
    .flags =
        (const struct flag[]){
            {"record", "FILE", "Write the layout that the ranks got, for --layout."},
            {"report-bindings", NULL, "Show that layout on stderr before the programs start."},
            {"dry-run", NULL, "Print the launcher's command line instead of running it."},
            {"verbose", NULL, "Show that command line, and all that the launcher prints."},
            {"program", "WORD", "In a launcher's line, the word that is the program."},
            {0},
        },
    .run = run,
};
