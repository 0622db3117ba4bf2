#include "run/job/run_job.h"

#include <stdlib.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "environment/variables.h"
#include "inspect/listing.h"
#include "run/job/tries.h"
#include "run/observers/observers.h"
#include "run/output/redirection.h"
#include "run/prepare/job_hosts.h"

static void warn_of_leftovers(const struct launch *launch)
{
    struct history history = launch_history(launch);
    int lowest = INT_MAX;
    FOR_EACH (event, history.events, history.count)
        if (event->kind == EVENT_RANK_GONE && event->number && event->rank < lowest)
            lowest = event->rank;
    if (lowest < INT_MAX)
        warn_user("rank %d exited while processes that it had started were still running; they "
                  "were ended",
                  lowest);
}

static int print_command(struct planning *planning, struct error *error)
{
    const struct run *run = planning->run;
    struct inventory *inventory = planning->inventory;
    AUTO(layout) *layout = plan_without_guess(planning, false, error);
    struct launch_spec spec = {.context = run->context,
                               .inventory = inventory,
                               .native = placement_is_native(&run->job->placement),
                               .layout = layout};
    SCOPED(launch_command) command = {0};
    if (!layout || launch_build(&spec, &command, error) < 0)
        return -1;
    launch_print(stdout, &command);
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
    tries_run(&tries, result);
    if (result->exit_code == 0)
        warn_of_leftovers(run->job_launch);
    struct error lost;
    if (run->logs && logs_check(run->logs, &lost) < 0)
        run_add_failure(result, &lost);
    run_end(run, result);
    /* The message goes out as a notice, so that a reader which takes nothing cannot hold up the
     * end. */
    if (result->exit_code && result->text[0])
        error_print(result);
    return result->exit_code;
}

int run_job(struct job *job, struct run_options options, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    if (!options.dry_run && job->hosts.count == 0 && allocation_stand_by(&env))
        return 0;
    bool keeps_logs = job->output.dir && !options.dry_run;
    AUTO_FREE char *job_yaml = keeps_logs ? job_to_yaml(job, error) : NULL;
    SCOPED(allocation) allocation = {0};
    if ((keeps_logs && !job_yaml) || variables_check_job(job, error) < 0 ||
        check_arguments(job, error) < 0 || hosts_resolve(job, &env, &allocation, error) < 0)
        return -1;
    hosts_warn_of_unused_setup(job, &allocation);
    AUTO(run_context) *context = run_context_create(job, &allocation, error);
    if (!context)
        return -1;
    if (options.listing) {
        free(context->job_id);
        context->job_id = xstrdup(options.listing->entry.id);
    }
    /* These come before the run blocks signals, so that one can still end dlaunch if a folder
     * hangs. */
    if (!options.dry_run &&
        (redirection_open(job, error) < 0 || redirection_check_record(options.record, error) < 0))
        return -1;
    struct logs *logs =
        keeps_logs ? logs_create(job->output.dir, job->name, context->job_id, error) : NULL;
    if (keeps_logs && !logs)
        return -1;

    options.job_yaml = job_yaml;
    AUTO(run) *run =
        run_create(context, options, logs, options.dry_run ? survey_observers : job_observers);
    SCOPED(host_pool) pool;
    host_pool_init(&pool, run, job);
    return options.dry_run ? print_command(&pool.planning, error) : see_through(&pool, error);
}
