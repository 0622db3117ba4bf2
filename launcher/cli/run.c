/* dlaunch run: hands the job and its flags to the front-end. */
#include "cli/command.h"
#include "inspect/listing.h"
#include "layout/file/file.h"
#include "run/job/run_job.h"
#include "run/prepare/job_setup.h"
#include "run/prepare/masked_job.h"
#include "util/clock.h"

static int run(const struct invocation *invocation, struct error *error)
{
    struct run_options options = {
        .began_at = clock_now(),
        .job_file = invocation->job_file,
        .record = invocation_flag(invocation, "record"),
        .report_bindings = invocation_flag(invocation, "report-bindings"),
        .dry_run = invocation_flag(invocation, "dry-run"),
        .verbose = invocation_flag(invocation, "verbose"),
    };
    if (refuse_masked_job(invocation->job, error) < 0 ||
        layout_check_destination(options.record, error) < 0)
        return -1;
    SCOPED(listing) listing = {0};
    if (!options.dry_run) {
        listing_begin(&listing, invocation->job);
        options.listing = &listing;
    }
    int result = job_setup_apply(invocation->job, error);
    if (result == 0)
        result = run_job(invocation->job, options, error);
    if (options.listing)
        listing_end(&listing, result ? error : NULL);
    return result;
}

const struct command run_command = {
    .name = "run",
    .synopsis = "[JOB.yaml] [FLAGS] [-- ARGS]",
    .summary = "Run a job.",
    .details =
        "ARGS are appended to the job's command, as text. With no job file, they are the\n"
        "command: dlaunch -n 4 -H a,b -- python train.py\n"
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
