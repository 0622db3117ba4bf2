/* dlaunch submit: writes a job's batch script and hands it to the scheduler. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "batch/input.h"
#include "batch/queue.h"
#include "batch/request.h"
#include "batch/script.h"
#include "batch/sweep_size.h"
#include "batch/tuning_size.h"
#include "cli/command.h"
#include "cli/tune.h"
#include "environment/forwarding.h"
#include "environment/variables.h"
#include "inspect/registry.h"
#include "layout/file/file.h"
#include "run/output/redirection.h"
#include "run/prepare/context.h"
#include "run/prepare/masked_job.h"
#include "schedulers/scheduler.h"
#include "snapshot/snapshot.h"
#include "spec/load.h"
#include "sweep/checks.h"
#include "sweep/run_sweep.h"
#include "tune/winner_file.h"
#include "util/address.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode);
}

/* Schedulers accept a job whose output cannot be written, and fail it later without a word. */
static int prepare_output(const char *file, const char *folder, struct error *error)
{
    if (make_folders(folder, error) < 0)
        return -1;
    const char *target = access(file, F_OK) == 0 ? file : folder;
    if (access(target, W_OK) == 0)
        return 0;
    return fail(error, EXIT_USAGE, "cannot write the job's output to %s: %s\n  set batch.output",
                target, strerror(errno));
}

/* Otherwise the job would fail only after its wait in the queue. The run makes missing folders, so
 * the nearest one that exists must be writable. */
static int check_output_file(const struct job *job, struct error *error)
{
    const char *file = job->output.file;
    if (!file)
        return 0;
    AUTO_FREE char *copy = xstrdup(file);
    char *nearest = copy;
    while (access(nearest, F_OK) < 0 && errno == ENOENT)
        nearest = dirname(nearest);
    struct stat status;
    int obstacle = access(nearest, W_OK) < 0 ? errno : 0;
    if (stat(file, &status) == 0 && S_ISDIR(status.st_mode))
        obstacle = EISDIR;
    if (!obstacle)
        return 0;
    fail(error, EXIT_USAGE, "cannot write output.file %s: %s\n  name another file", file,
         strerror(obstacle));
    /* The set-up may mount the folder, or have it made. */
    bool may_appear = access(file, F_OK) < 0 && (job->setup.count || job->batch.setup.count);
    if (may_appear)
        warn_user("%s", error->text);
    return may_appear ? 0 : -1;
}

/* Whether the batch system's file gets all that the ranks write, and no other copy is kept. */
static bool has_only_batch_output(const struct job *job)
{
    return !job->output.dir && !job->output.file && !job->output.ranks;
}

static void list_submission(const struct batch_script *script, const char *scheduler_id,
                            double began, off_t old_output)
{
    const struct job *job = script->job;
    const struct batch_system *system = script->system;
    struct batch_request request;
    batch_request_derive(&request, job, &(struct error){0});
    bool is_elsewhere = batch_find_extra(job, system->elsewhere_options) != NULL;
    SCOPED(job_entry)
    entry = {.id = xstrdup(script->id),
             .name = xstrdup(job->name),
             .host = xstrdup(this_host_name()),
             .scheduler_id = xstrdup(scheduler_id),
             .ranks = job->ranks ? job->ranks : request.ranks,
             .hosts = request.nodes,
             .began = began,
             .batch_system = xstrdup(batch_queue_name(system)),
             .cluster = is_elsewhere ? NULL : batch_queue_cluster(system),
             .output_stem = batch_script_output_stem(script),
             .has_tasks = batch_script_has_tasks(script)};
    entry.output_is_whole = entry.output_stem && has_only_batch_output(job);
    if (!entry.output_stem && !is_device(job->batch.output)) {
        entry.output_file = xstrdup(job->batch.output);
        entry.output_start = old_output;
    }
    if (registry_write(&entry))
        return;
    AUTO_FREE char *cancel = batch_queue_cancel_line(system, scheduler_id);
    warn_user("the list of jobs cannot be written, so dlaunch ps and stop will not find this job\n"
              "  to end it: %s",
              cancel);
}

static int submit_script(const struct batch_script *script, struct error *error)
{
    AUTO_FREE char *text = batch_script_write(script, error);
    if (!text)
        return -1;
    AUTO_FREE char *output_before = batch_script_output_path(script, "");
    struct stat status;
    off_t old_output =
        script->job->batch.output && stat(output_before, &status) == 0 ? status.st_size : 0;
    double began = registry_now();
    AUTO_FREE char *id = batch_queue_submit(script->system, text, script->env, error);
    if (!id)
        return -1;
    list_submission(script, id, began, old_output);
    AUTO_FREE char *output = batch_script_output_path(script, id);
    AUTO_FREE char *shown = batch_script_describe_output(script, id);
    /* With --wait, stdout is the job's. */
    fprintf(script->status_file ? stderr : stdout, "submitted job %s; its output goes to %s\n", id,
            shown);
    if (!script->status_file)
        return 0;
    struct queued_job job = {.system = script->system,
                             .id = id,
                             .output = output,
                             .output_shown = old_output,
                             .status_file = script->status_file};
    return batch_queue_wait(&job, error);
}

/* The exit code comes back in a file beside the output, since not every scheduler keeps it. */
static int submit_and_wait(struct batch_script script, const char *output_folder,
                           struct error *error)
{
    AUTO_FREE char *status_file = path_join(output_folder, ".dlaunch-status-XXXXXX");
    AUTO_CLOSE int fd = mkostemp(status_file, O_CLOEXEC);
    if (fd < 0)
        return fail(error, EXIT_INTERNAL, "cannot create %s: %s", status_file, strerror(errno));
    script.status_file = status_file;
    int code = submit_script(&script, error);
    unlink(status_file);
    return code;
}

static int submit(const struct batch_script *script, bool wait, struct error *error)
{
    AUTO_FREE char *output = batch_script_output_path(script, "");
    AUTO_FREE char *copy = xstrdup(output);
    const char *folder = is_device(output) ? script->folder : dirname(copy);
    if (prepare_output(output, folder, error) < 0)
        return -1;
    return wait ? submit_and_wait(*script, folder, error) : submit_script(script, error);
}

static int print_script(const struct batch_script *script, struct error *error)
{
    AUTO_FREE char *text = batch_script_write(script, error);
    if (!text)
        return -1;
    fputs(text, stdout);
    return 0;
}

static const struct flag tune_flags[] = {TUNE_FLAGS};

/* Without --budget, the tuning ends in time to write its table before the allocation does. */
static struct strlist list_tune_flags(const struct invocation *invocation, const struct job *job)
{
    struct strlist flags = {0};
    FOR_EACH (flag, tune_flags, LENGTH_OF(tune_flags)) {
        const char *value = invocation_flag(invocation, flag->name);
        if (value)
            strlist_addf(&flags, "--%s%s%s", flag->name, flag->argument ? "=" : "", value);
    }
    if (!invocation_flag(invocation, "budget") && job->batch.time)
        strlist_addf(&flags, "--budget=%.1fs", batch_budget_for_tuning(job));
    return flags;
}

static struct strlist list_run_flags(const struct invocation *invocation, const char *folder)
{
    struct strlist flags = {0};
    if (invocation_flag(invocation, "report-bindings"))
        strlist_add(&flags, "--report-bindings");
    if (invocation_flag(invocation, "resume"))
        strlist_add(&flags, "--resume");
    const char *record = invocation_flag(invocation, "record");
    if (record) {
        strlist_add(&flags, "--record");
        strlist_add_owned(&flags, path_join(folder, record));
    }
    return flags;
}

static int submit_with_snapshot(const struct invocation *invocation, struct batch_script script,
                                struct error *error)
{
    bool wait = invocation_flag(invocation, "wait");
    if (!script.job->snapshot)
        return submit(&script, wait, error);
    AUTO_FREE char *path =
        invocation->sweep
            ? sweep_take_snapshot(invocation->sweep, invocation->job_file, script.id, error)
            : snapshot_take_for(script.job, invocation->job_file, script.id, error);
    if (!path)
        return -1;
    script.snapshot = path;
    int result = submit(&script, wait, error);
    SCOPED(job_entry) queued = {0};
    if (result < 0 && !wait && !registry_load(&queued, script.id))
        snapshot_remove(path);
    return result;
}

static int submit_job(const struct invocation *invocation, struct job *job, const char *sweep,
                      struct error *error)
{
    if (refuse_masked_job(job, error) < 0 ||
        redirection_check_commands(invocation->job, NULL, error) < 0 ||
        layout_check_destination(invocation_flag(invocation, "record"), error) < 0)
        return -1;
    SCOPED(strlist) env = strlist_copy(environ);
    forwarding_drop_identity(&env);
    const struct batch_system *system = batch_queue_find(job->batch.system, &env, error);
    if (!system || variables_check_job(job, error) < 0 ||
        (!sweep && batch_input_settle(job, invocation->job_file, system, error) < 0) ||
        redirection_check_output(job, error) < 0 || check_output_file(job, error) < 0)
        return -1;
    env_unset_matching(&env, system->misleading_variables);
    env_unset_matching(&env, NAMES(ROUND_VARIABLE, WARN_SIGNAL_VARIABLE, RETIRED_FILE_VARIABLE,
                                   SNAPSHOT_VARIABLE));
    AUTO_FREE char *folder = get_current_dir_name();
    AUTO_FREE char *dlaunch = realpath("/proc/self/exe", NULL);
    if (!folder || !dlaunch)
        return fail(error, EXIT_INTERNAL, "cannot find the current folder or this program: %s",
                    strerror(errno));
    bool tunes = invocation_flag(invocation, "tune");
    SCOPED(strlist)
    flags = tunes ? list_tune_flags(invocation, job) : list_run_flags(invocation, folder);
    AUTO_FREE char *id = job_id_create();
    struct batch_script script = {.job = job,
                                  .sweep = sweep,
                                  .tunes = tunes,
                                  .id = id,
                                  .system = system,
                                  .env = &env,
                                  .folder = folder,
                                  .dlaunch = dlaunch,
                                  .flags = &flags};
    if (invocation_flag(invocation, "dry-run"))
        return print_script(&script, error);
    AUTO_FREE char *new_id_file = registry_new_id_file(id);
    script.is_listed = true;
    script.new_id_file = new_id_file;
    return submit_with_snapshot(invocation, script, error);
}

static int submit_tuning(const struct invocation *invocation, struct error *error)
{
    for (const char *const *flag = NAMES("record", "report-bindings", "resume"); *flag; flag++)
        if (invocation_flag(invocation, *flag))
            return fail(error, EXIT_USAGE, "--%s cannot be used with --tune", *flag);
    struct tune_options options;
    if (tune_read_options(invocation, &options, error) < 0)
        return -1;
    AUTO_FREE char *path = winner_file_choose(options.output, invocation->job->name, error);
    AUTO_FREE char *text = path ? job_to_yaml_with_batch(invocation->job, error) : NULL;
    AUTO(job) *job = text ? batch_job_for_tuning(text, options.budget, error) : NULL;
    if (job && options.measures_scaling && job->nodes == 1)
        return fail(error, EXIT_USAGE,
                    "--scaling needs two hosts or more, but the job asks for one\n  set nodes");
    return job ? submit_job(invocation, job, text, error) : -1;
}

static int run(const struct invocation *invocation, struct error *error)
{
    if (invocation_flag(invocation, "tune"))
        return submit_tuning(invocation, error);
    FOR_EACH (flag, tune_flags, LENGTH_OF(tune_flags))
        if (invocation_flag(invocation, flag->name))
            return fail(error, EXIT_USAGE, "--%s needs --tune", flag->name);

    const struct sweep *sweep = invocation->sweep;
    const char *misplaced = sweep ? "record" : "resume";
    if (invocation_flag(invocation, misplaced))
        return fail(error, EXIT_USAGE, "--%s is for a job %s a sweep", misplaced,
                    sweep ? "without" : "with");
    if (!sweep)
        return submit_job(invocation, invocation->job, NULL, error);
    if (sweep_check(sweep, error) < 0 || sweep_check_stdin(sweep, invocation->job_file, error) < 0)
        return -1;
    AUTO(job) *job = batch_job_for_sweep(sweep, error);
    AUTO_FREE char *text = job ? sweep_to_text(sweep, error) : NULL;
    return text ? submit_job(invocation, job, text, error) : -1;
}

const struct command submit_command = {
    .name = "submit",
    .synopsis = "[JOB.yaml] [FLAGS] [-- ARGS]",
    .summary = "Queue a job with Slurm, Flux, Grid Engine, PBS or LSF.",
    .details =
        "dlaunch requests the job's nodes, ranks, CPUs and GPUs, and what its batch section says.\n"
        "The batch script holds a copy of the job, so later edits to the job file have no effect.\n"
        "A file on stdin becomes the job's input, which is read when the job runs.\n",
    .operands = TAKES_JOB,
    .flags =
        (const struct flag[]){
            {"wait", NULL, "Show the job's output, and exit with its code."},
            {"dry-run", NULL, "Print the batch script and submit nothing."},
            {"record", "FILE", "Save the layout that the ranks get."},
            {"report-bindings", NULL, "Print where each rank runs in the job's output."},
            {"resume", NULL, "Run only those variants of a sweep that have not succeeded."},
            {"tune", NULL, "Queue dlaunch tune for the job. The next five flags need --tune."},
            TUNE_FLAGS,
            {0},
        },
    .run = run,
};
