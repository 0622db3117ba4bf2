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
#include "sweep/run_sweep.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

/* A launcher reads the paths in its line from its own folder. */
static int enter_folder_of_line(const struct job *job, struct error *error)
{
    const char *folder = job->roles[0].workdir;
    if (chdir(folder) == 0 && setenv("PWD", folder, true) == 0)
        return 0;
    return fail(error, EXIT_NOT_RUNNABLE, "cannot enter the working directory %s: %s", folder,
                strerror(errno));
}

/* A batch job that was cut short may be queued again, and the other tasks of an array may be yet to
 * run. Both need the snapshot. A run that has been tried has moved its results already. */
static void leave_snapshot(const struct snapshot_run *snapshot, const struct listing *listing,
                           bool was_tried)
{
    struct error failure;
    if (!was_tried && snapshot_leave(snapshot, &failure) < 0)
        warn_user("%s", failure.text);
    if (snapshot->path && !listing->task &&
        !(listing->entry.origin && listing_may_run_again(listing)))
        snapshot_remove(snapshot->path);
}

/* Lines are read from their own folder, so the file for --record must not depend on ours. */
static int set_up_and_run(struct job *job, struct run_options options, struct error *error)
{
    AUTO_FREE char *here = get_current_dir_name();
    bool moves = job_is_line(job) && here && strcmp(here, job->roles[0].workdir) != 0;
    AUTO_FREE char *record = moves && options.record ? path_join(here, options.record) : NULL;
    options.record = record ? record : options.record;
    if ((moves && enter_folder_of_line(job, error) < 0) || job_setup_apply(job, error) < 0)
        return -1;
    return run_job(job, options, error);
}

int run_with_options(struct job *job, struct run_options options, struct error *error)
{
    options.began_at = clock_now();
    if (refuse_masked_job(job, error) < 0 || layout_check_destination(options.record, error) < 0)
        return -1;
    SCOPED(listing) listing = {0};
    if (!options.dry_run && options.purpose != RECORD_ONLY) {
        listing_begin(&listing, job);
        options.listing = &listing;
    }
    SCOPED(snapshot_run) snapshot = {0};
    const char *id = listing.is_extra_copy ? NULL : listing.entry.id;
    int result = snapshot_enter_for(&snapshot, job, options.job_file, id, listing.task, error);
    options.snapshot = &snapshot;
    if (snapshot.path)
        options.revision = snapshot.revision;
    else if (job->output.dir && options.listing)
        options.revision = git_revision(job->roles->workdir);
    if (result == 0)
        result = set_up_and_run(job, options, error);
    if (options.listing)
        listing_end(&listing, result ? error : NULL);
    leave_snapshot(&snapshot, &listing, result >= 0);
    return result;
}

static int run_as_sweep(const struct invocation *invocation, struct error *error)
{
    for (const char *const *flag = NAMES("record", "dry-run", "verbose", "program"); *flag; flag++)
        if (invocation_flag(invocation, *flag))
            return fail(error, EXIT_USAGE,
                        "--%s is for one job, and not for a sweep\n"
                        "  dlaunch plan lists the variants, and --set sweep=none leaves one job",
                        *flag);
    struct sweep_options options = {.job_file = invocation->job_file,
                                    .resumes = invocation_flag(invocation, "resume"),
                                    .report_bindings =
                                        invocation_flag(invocation, "report-bindings")};
    if (table_choose_format(invocation_flag(invocation, "format"), &options.format, error) < 0)
        return -1;
    return run_sweep(invocation->sweep, options, error);
}

static int run(const struct invocation *invocation, struct error *error)
{
    if (invocation->sweep)
        return run_as_sweep(invocation, error);
    if (invocation_flag(invocation, "resume") || invocation_flag(invocation, "format"))
        return fail(error, EXIT_USAGE, "--resume and --format are for a job with a sweep");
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
        "take the place of the job file. All later words go to that launcher or program:\n"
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
            {"resume", NULL, "Run only those variants of a sweep that have not succeeded."},
            {"format", "FORMAT", "A sweep's table as text (the default), csv or json."},
            {0},
        },
    .run = run,
};
