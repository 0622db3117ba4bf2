#include "run/job/run_job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "environment/variables.h"
#include "inspect/listing.h"
#include "layout/file/file.h"
#include "run/hosts/waiting.h"
#include "run/job/tries.h"
#include "run/launch/assignment.h"
#include "run/observers/observers.h"
#include "run/output/redirection.h"
#include "run/prepare/job_hosts.h"
#include "util/process.h"

static void warn_of_leftovers(const struct launch *launch)
{
    struct history history = launch_history(launch);
    int lowest = INT_MAX;
    FOR_EACH (event, history.events, history.count)
        if (event->kind == EVENT_RANK_GONE && event->number && event->rank < lowest)
            lowest = event->rank;
    if (lowest < INT_MAX)
        warn_user("rank %d exited while processes that it had started were still running; dlaunch "
                  "ended those processes",
                  lowest);
}

static int print_command(struct planning *planning, struct error *error)
{
    const struct run *run = planning->run;
    struct inventory *inventory = planning->inventory;
    bool is_line = run->context->line;
    AUTO(layout) *layout = is_line ? NULL : plan_without_guess(planning, false, error);
    struct launch_spec spec = {.context = run->context,
                               .inventory = inventory,
                               .native = placement_is_native(&run->job->placement),
                               .layout = layout};
    SCOPED(launch_command) command = {0};
    if ((!layout && !is_line) || launch_build(&spec, &command, error) < 0)
        return -1;
    launch_print(stdout, &command);
    return 0;
}

static int take_layout(struct launch *launch, void *layout, struct error *error)
{
    *(struct layout **)layout = assignment_observe(&launch->links, error);
    ADD_EVENT(launch->run, EVENT_FINISHED);
    return 0;
}

/* The shims look at their ranks and leave, so no program runs. */
static int record_line(struct run *run, struct error *error)
{
    AUTO(layout) *layout = NULL;
    struct launch_spec spec = {.kind = LAUNCH_SURVEY, .wants_seats = true};
    AUTO(launch) *launch = launch_run(run, spec, launch_limits_of(run), take_layout, &layout);
    if (launch_result(launch, error) < 0)
        return error_append(error, "\n  %s was not written", run->options.record);
    /* Open MPI 4 can crash as it exits from `--mca rmaps seq`. */
    int status = run->progress.launcher_status;
    if (WIFSIGNALED(status) && !run->progress.seen[EVENT_LAUNCHER_TERMINATED])
        warn_user("%s was killed by %s, but only after every rank had reported its place",
                  basename(run->context->launcher->path), signal_name(WTERMSIG(status)));
    if (layout->warning)
        warn_user("%s", layout->warning);
    return layout_save(run->options.record, layout, error);
}

/* The launcher finds a line's hosts, and checks them against the allocation. */
static int find_hosts(struct job *job, const struct strlist *env, struct allocation *allocation,
                      struct error *error)
{
    if (!job_is_line(job))
        return hosts_resolve(job, env, allocation, error);
    allocation_identify(allocation, env);
    return 0;
}

static int read_line(struct job *job, struct run_context *context,
                     const struct run_options *options, struct error *error)
{
    struct line_wishes wishes = {options->program, WRAPPERS_NONE, options->purpose != RECORD_ONLY};
    if (options->purpose != RUN_FOR_ITSELF)
        wishes.wrappers = WRAPPERS_ALL;
    else if (options->record || options->report_bindings)
        wishes.wrappers = WRAPPERS_HARMLESS;
    context->line = line_read(job, context->launcher, context->shim, wishes, error);
    if (!context->line)
        return -1;
    job->launcher.keeps_going = context->line->keeps_going;
    if (job->is_named_after_launcher && *basename(context->line->program))
        replace_text(&job->name, basename(context->line->program));
    if (options->listing)
        replace_text(&options->listing->entry.name, job->name);
    return 0;
}

static int check_arguments(const struct job *job, struct error *error)
{
    FOR_EACH (role, job->roles, job->role_count) {
        SCOPED(script) script = script_read(role->script ? role->script : "");
        if (role->script && role->args.count > 0 && !script.takes_arguments)
            return fail(error, EXIT_USAGE,
                        "the arguments after -- cannot be appended: the command ends in a comment "
                        "or an operator\n  end it with the program that is to get them");
    }
    return 0;
}

static int see_through(struct host_pool *pool, struct error *result)
{
    struct run *run = pool->planning.run;
    SCOPED(tries) tries = {.pool = pool};
    if (wait_for_vacancy(&pool->neighbours, result) == 0)
        tries_run(&tries, result);
    ledger_clear(&pool->neighbours.ledger);
    if (result->exit_code == 0 && !run->options.serves_sweep)
        warn_of_leftovers(run->job_launch);
    struct error lost;
    if (run->logs && logs_check(run->logs, &lost) < 0)
        run_add_failure(result, &lost);
    run_end(run, result);
    /* The message goes out as a notice, so that a reader which takes nothing cannot hold up the
     * end. */
    if (result->exit_code && result->text[0] && !run->options.serves_sweep)
        error_print(result);
    return result->exit_code;
}

/* The job is saved as it would run without its snapshot, which will be gone. */
static char *describe_job(const struct job *job, const struct run_options *options,
                          struct error *error)
{
    char *text = job_to_yaml(job, error);
    snapshot_restore_paths(options->snapshot, &text);
    return text;
}

static struct logs *open_logs(const struct run_context *context, const struct run_options *options,
                              struct error *error)
{
    if (options->variant)
        return logs_create(options->variant->logs_folder);
    const struct job *job = context->job;
    AUTO_FREE char *folder = logs_make_folder(job->output.dir, job->name, context->job_id, error);
    return folder ? logs_create(folder) : NULL;
}

int run_job(struct job *job, struct run_options options, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    if (!options.dry_run && job->hosts.count == 0 && !job_is_line(job) && allocation_stand_by(&env))
        return 0;
    bool keeps_logs = job->output.dir && !options.dry_run;
    AUTO_FREE char *job_yaml = keeps_logs ? describe_job(job, &options, error) : NULL;
    SCOPED(host_set) named = {0};
    FOR_EACH (host, job->hosts.items, job->hosts.count)
        host_set_add_copy(&named, host);
    SCOPED(allocation) allocation = {0};
    if ((keeps_logs && !job_yaml) || variables_check_job(job, error) < 0 ||
        check_arguments(job, error) < 0 ||
        (!options.allocation && find_hosts(job, &env, &allocation, error) < 0))
        return -1;
    if (!options.allocation)
        hosts_warn_of_unused_setup(job, &allocation);
    AUTO(run_context) *context =
        run_context_create(job, options.allocation ? options.allocation : &allocation, error);
    if (!context || (job_is_line(job) && read_line(job, context, &options, error) < 0))
        return -1;
    /* Outside an allocation srun makes one, from which Slurm's signals come as from any other. */
    if (context->line && context->launcher->flavour == &srun_flavour)
        allocation.scheduler = &slurm_scheduler;
    if (options.variant)
        context->scope = options.variant->scope;
    if (options.listing) {
        free(context->job_id);
        context->job_id = xstrdup(options.listing->entry.id);
    }
    /* These come before the run blocks signals, so that one can still end dlaunch if a folder
     * hangs. */
    if (!options.dry_run &&
        (redirection_open(job, error) < 0 || redirection_check_record(options.record, error) < 0))
        return -1;
    struct logs *logs = keeps_logs ? open_logs(context, &options, error) : NULL;
    if (keeps_logs && !logs)
        return -1;

    options.job_yaml = job_yaml;
    AUTO(run) *run =
        run_create(context, options, logs, options.listing ? job_observers : survey_observers);
    if (options.purpose == RECORD_ONLY)
        return record_line(run, error);
    SCOPED(host_pool) pool;
    host_pool_init(&pool, run, job, &named);
    return options.dry_run ? print_command(&pool.planning, error) : see_through(&pool, error);
}
