#include "run/job/run_job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "environment/variables.h"
#include "run/core/recovery.h"
#include "run/hosts/health.h"
#include "run/job/try.h"
#include "run/observers/inspector.h"
#include "run/observers/records.h"
#include "run/output/redirection.h"
#include "run/prepare/job_hosts.h"
#include "util/clock.h"
#include "util/duration.h"
#include "util/process.h"

enum { FEW_HOSTS = 16 };

struct tries {
    struct run *run;
    const struct run_options *options;
    struct host_pool pool;
    struct try *last;  /* that came to a launch */
    off_t input_start; /* -1 unless stdin is a file */
};

static void warn_of_leftovers(const struct history *history)
{
    int lowest = INT_MAX;
    for (int i = 0; i < history->count; i++) {
        const struct event *event = &history->events[i];
        if (event->kind == EVENT_RANK_GONE && event->number && event->rank < lowest)
            lowest = event->rank;
    }
    if (lowest < INT_MAX)
        warn_user("rank %d exited while processes that it had started were still running; they "
                  "were ended",
                  lowest);
}

/* Returns the run's result, once its records are written. */
static int conclude(struct run *run, struct records records, int result, struct error *error)
{
    struct history history = launch_history(records.launch);
    if (result == 0)
        warn_of_leftovers(&history);
    struct error lost;
    if (run->logs && logs_check(run->logs, result < 0 ? &lost : error) < 0)
        result = result < 0 ? error_append(error, "\n  %s", lost.text) : -1;
    if (run->logs && !logs_are_blocked(run->logs)) {
        records.failure = result < 0 ? error : NULL;
        if (records_write(run, &records, result < 0 ? &lost : error) < 0)
            result = result < 0 ? error_append(error, "\n  %s", lost.text) : -1;
        else if (result < 0 && error->text[0] && records.launch->outcome.started)
            error_append(error, "\n  the logs are in %s", logs_folder(run->logs));
    }
    return result;
}

/* Hydra can exit before it has passed on which host ssh could not reach. Among a few, a checkup
 * soon finds it. */
static bool failed_on_unknown_host(const struct launch *launch)
{
    if (!launch || launch->outcome.cause.kind != CAUSE_LAUNCHER_ENDED ||
        launch->spec.layout->node_count > FEW_HOSTS)
        return false;
    struct history history = launch_history(launch);
    const char *said = history_text(&history, EVENT_LAUNCHER_SAID);
    const char *vague = history.launcher->flavour->unnamed_host_failure;
    return vague && strstr(said, vague) && !strstr(said, "ssh: ") && history.layout->node_count > 1;
}

/* Hosts that keep the job from starting are replaced here, which costs no restart. Returns NULL if
 * it did not come to a launch. */
static const struct launch *try_once(struct tries *tries, struct error *error)
{
    struct run *run = tries->run;
    struct host_pool *pool = &tries->pool;
    if (run->try == 0 && run->job->health_check.command && health_check_hosts(pool, error) < 0)
        return NULL;
    for (;;) {
        struct try *try = try_run(pool, tries->options, error);
        if (try) {
            try_destroy(tries->last);
            tries->last = try;
        }
        const struct launch *launch = try ? try->launch : NULL;
        int code = error->exit_code;
        if ((launch && launch->outcome.started) || code == EXIT_USAGE || code == EXIT_TIMEOUT ||
            run_call_to_end(run) ||
            (run->try == 0 && !host_pool_has_slack(pool) && !failed_on_unknown_host(launch)))
            return launch;
        struct error finding;
        int mended =
            launch ? health_review(pool, launch, &finding) : health_check_hosts(pool, &finding);
        if (mended < 0 && (host_pool_lacks_hosts(pool) || run_call_to_end(run))) {
            *error = finding;
            return NULL;
        }
        if (mended <= 0)
            return launch;
    }
}

static void record_end(struct run *run, const struct launch *launch, const struct error *error)
{
    AUTO_FREE char *cause = xstrndup(error->text, strcspn(error->text, "\n"));
    struct event ended = {.kind = EVENT_TRY_ENDED,
                          .number = error->exit_code,
                          .text = cause,
                          .rank = -1,
                          .amount = launch ? launch->outcome.seconds : 0};
    if (launch && cause_blames_rank(&launch->outcome.cause)) {
        struct history history = launch_history(launch);
        ended.rank = launch->outcome.cause.rank;
        if (!history_shares_failure(&history, ended.rank))
            ended.host = history_host_of(&history, ended.rank);
    }
    run_add_event(run, ended);
}

static bool can_repeat_input(const struct tries *tries, struct error *failure)
{
    if (tries->input_start >= 0)
        return lseek(STDIN_FILENO, tries->input_start, SEEK_SET) >= 0;
    if (isatty(STDIN_FILENO) || !tries->last->launch->read_input)
        return true;
    error_append(failure, "\n  not restarted, since stdin cannot be read again: give it as a file");
    return false;
}

/* Fails if the run is to end meanwhile. */
static int pause_run(struct run *run, double seconds, struct error *error)
{
    double until = fmin(clock_now() + seconds, run->deadline);
    while (run->caught_up_at < until && !run_call_to_end(run))
        run_wait(run, until);
    const struct event *call = run_call_to_end(run);
    AUTO_FREE char *timeout = until < run->deadline ? NULL : duration_describe(run->job->timeout);
    if (call)
        return fail(error, EXIT_SIGNAL_BASE + call->number, "got %s before the job started again",
                    signal_name(call->number));
    return timeout ? fail(error, EXIT_TIMEOUT, "the job reached its timeout of %s between tries",
                          timeout)
                   : 0;
}

/* Only a spare can show whether it was the host: with fewer ranks, the failing one may be gone. */
static void retire_suspect(struct host_pool *pool, const char *host, int exit_code)
{
    if (!host || pool->spares.count == 0)
        return;
    AUTO_FREE char *reason =
        xasprintf("the first rank to fail was there in %d tries running", TRIES_TO_SUSPECT);
    ADD_EVENT(pool->planning.run, EVENT_HOST_SUSPECTED, .host = host, .number = exit_code);
    host_pool_retire(pool, host, reason);
}

/* Returns whether the next try is to follow. If not, `error` is the run's. */
static bool prepare_restart(struct tries *tries, const struct launch *launch, struct error *error)
{
    struct run *run = tries->run;
    const struct job *job = run->job;
    struct restart_decision decision = restart_decide(job, &run->events, &launch->outcome);
    if (decision.cleared) {
        host_pool_restore(&tries->pool, decision.cleared, error->exit_code);
        error_append(
            error,
            "\n  it fails in the same way on the spare, so it is the program; %s is back in use",
            decision.cleared);
    }
    if (!decision.restart || !can_repeat_input(tries, error)) {
        if (launch->outcome.cause.kind == CAUSE_HOST_LOST && !job->restarts &&
            host_pool_has_slack(&tries->pool))
            error_append(error, "\n  going on without it takes a restart: set restarts");
        return false;
    }
    error_print(error);
    retire_suspect(&tries->pool, decision.suspect, error->exit_code);
    if (launch->outcome.started && health_review(&tries->pool, launch, error) < 0)
        return false;
    AUTO_FREE char *delay = duration_describe(decision.delay);
    fprintf(stderr, "  starting the job again%s%s: restart %d of %d\n",
            decision.delay > 0 ? " in " : "", decision.delay > 0 ? delay : "", decision.number,
            job->restarts);
    return pause_run(run, decision.delay, error) == 0;
}

static int try_until_over(struct tries *tries, struct error *error)
{
    struct run *run = tries->run;
    for (;; run->try++) {
        ADD_EVENT(run, EVENT_TRY_BEGAN);
        const struct launch *launch = try_once(tries, error);
        record_end(run, launch, error);
        if (error->exit_code == 0)
            return 0;
        if (!launch || !prepare_restart(tries, launch, error))
            return -1;
    }
}

static void tries_clear(struct tries *tries)
{
    try_destroy(tries->last);
    host_pool_clear(&tries->pool);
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
    for (int i = 0; i < job->role_count; i++) {
        const struct role *role = &job->roles[i];
        SCOPED(script) script;
        script_read(&script, role->script ? role->script : "");
        if (role->script && role->args.count > 0 && !script.takes_arguments)
            return fail(error, EXIT_USAGE,
                        "the arguments after -- cannot be appended: the command ends in a comment "
                        "or an operator\n  end it with the program that is to get them");
    }
    return 0;
}

int run_job(struct job *job, const struct run_options *options, struct error *error)
{
    SCOPED(strlist) env = {0};
    strlist_extend(&env, environ);
    if (!options->dry_run && job->hosts.count == 0 && allocation_stand_by(&env))
        return 0;
    bool keeps_logs = job->output.dir && !options->dry_run;
    AUTO_FREE char *job_yaml = keeps_logs ? job_to_yaml(job, error) : NULL;
    SCOPED(allocation) allocation = {0};
    if ((keeps_logs && !job_yaml) || variables_check_job(job, error) < 0 ||
        check_arguments(job, error) < 0 || hosts_resolve(job, &env, &allocation, error) < 0)
        return -1;
    hosts_warn_of_unused_setup(job, &allocation);
    AUTO(run_context) *context = run_context_create(job, &allocation, error);
    if (!context)
        return -1;
    context->verbose = options->verbose;
    if (options->listing) {
        free(context->job_id);
        context->job_id = xstrdup(options->listing->entry.id);
    }
    /* While signals still end dlaunch, in case a folder hangs. */
    if (!options->dry_run &&
        (redirection_open(job, error) < 0 || redirection_check_record(options->record, error) < 0))
        return -1;
    struct logs *logs =
        keeps_logs ? logs_create(job->output.dir, job->name, context->job_id, error) : NULL;
    if (keeps_logs && !logs)
        return -1;

    AUTO(run) *run = run_create(context);
    run->logs = logs;
    SCOPED(tries)
    tries = {.run = run, .options = options, .input_start = lseek(STDIN_FILENO, 0, SEEK_CUR)};
    host_pool_init(&tries.pool, run, job);
    if (options->dry_run)
        return print_command(&tries.pool.planning, error);
    run->inspector = inspector_create(run, options->listing);
    int result = try_until_over(&tries, error);
    struct records records = {.job_file = options->job_file, .job_yaml = job_yaml};
    records.launch = tries.last ? tries.last->launch : NULL;
    result = tries.last ? conclude(run, records, result, error) : -1;
    inspector_close(run->inspector, result < 0 ? error : NULL);
    /* As a notice, so that a reader which takes nothing cannot hold up the end. */
    if (result < 0 && error->text[0])
        error_print(error);
    return result < 0 ? error->exit_code : 0;
}
