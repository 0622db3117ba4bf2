#include "run/job/tries.h"

#include "run/hosts/health.h"
#include "util/clock.h"
#include "util/duration.h"

static double when_hosts_are_quiet(void *owner)
{
    const struct run *run = owner;
    bool is_interrupted = events_last(&run->events, EVENT_INTERRUPTED);
    return is_interrupted ? AT_ONCE : fmin(run->recovery.quiet_by, run->deadline);
}

/* A lost host cannot say when it is done, so dlaunch waits for as long as that host may take. */
static void outwait_lost_hosts(struct run *run)
{
    double left = when_hosts_are_quiet(run) - clock_now();
    if (left <= 0)
        return;
    if (run->job->host_cleanup.count > 0 && left < NEVER) {
        AUTO_FREE char *time = duration_describe(left);
        tell_user("waiting %s, since a lost host may still be running host_cleanup", time);
    }
    run_wait(run, when_hosts_are_quiet, run);
}

static void launch_job(struct tries *tries, struct run *run, struct error *error)
{
    /* Without these keys, only the programs have to wait, and the launch sees to that. */
    if (run->job->host_setup.count > 0 || run->job->host_cleanup.count > 0)
        outwait_lost_hosts(run);
    struct placed_launch *placed = place_and_launch(tries->pool, error);
    if (placed) {
        placed_launch_destroy(tries->last);
        tries->last = placed;
        run->job_launch = placed->launch;
        health_note_lost_hosts(placed->launch);
    }
    tries->outcome = placed ? placed->launch->outcome : (struct outcome){.error = *error};
    AUTO_FREE char *cause = error_first_line(error);
    ADD_EVENT(run, EVENT_JUDGED, .number = error->exit_code, .text = cause);
}

/* The event names a host only if the failure began there, and no other host had the same one. */
static void end_try(const struct tries *tries, struct run *run, const struct error *error)
{
    const struct outcome *outcome = &tries->outcome;
    AUTO_FREE char *cause = error_first_line(error);
    struct event ended = {.kind = EVENT_TRY_ENDED,
                          .number = error->exit_code,
                          .text = cause,
                          .rank = -1,
                          .amount = outcome->seconds};
    if (cause_blames_rank(&outcome->cause)) {
        struct history history = launch_history(tries->last->launch);
        ended.rank = outcome->cause.rank;
        if (!history_shares_failure(&history, ended.rank))
            ended.host = history_host_of(&history, ended.rank);
    }
    run_add_event(run, ended);
}

static int begin_try(struct run *run, double delay, struct error *error)
{
    AUTO_FREE char *time = duration_describe(delay);
    fprintf(stderr, "  starting the job again%s%s: restart %d of %d\n", delay > 0 ? " in " : "",
            delay > 0 ? time : "", run->recovery.restarts, run->job->restarts);
    if (run_pause(run, delay, "the next try", error) < 0)
        return -1;
    run->try++;
    ADD_EVENT(run, EVENT_TRY_BEGAN);
    return 0;
}

/* A delay means that no other host has answered the check before. */
static int check_hosts(struct run *run, double delay, bool *has_explained, struct error *error)
{
    if (delay > 0 && !*has_explained)
        tell_user("no other host answers, so this host's network may be down\n"
                  "  waiting for it to return, for no longer than start_timeout");
    *has_explained |= delay > 0;
    return delay > 0 && run_pause(run, delay, "the next try", error) < 0
               ? -1
               : health_check_hosts(run, error);
}

static void retire_suspect(struct host_pool *pool, const struct host_state *host, int exit_code)
{
    AUTO_FREE char *reason =
        xasprintf("the first rank to fail was on this host in %d tries in a row", TRIES_TO_SUSPECT);
    ADD_EVENT(pool->planning.run, EVENT_HOST_SUSPECTED, .host = host->host->name,
              .number = exit_code);
    host_pool_retire(pool, host, reason);
}

/* Returns -1 if the run is over. `error` holds the latest failure, which is then the result. */
static int carry_out(struct tries *tries, struct decision decision, struct error *error)
{
    struct host_pool *pool = tries->pool;
    struct run *run = pool->planning.run;
    switch (decision.kind) {
    case DECIDE_LAUNCH:
        launch_job(tries, run, error);
        return 0;
    case DECIDE_CHECK_HOSTS:
        return check_hosts(run, decision.delay, &tries->has_explained_wait, error);
    case DECIDE_SUSPECT:
        retire_suspect(pool, decision.host, error->exit_code);
        return 0;
    case DECIDE_RETIRE:
        host_pool_retire(pool, decision.host, decision.host->fault);
        return 0;
    case DECIDE_REPLACE:
        host_pool_replace(pool, decision.host, decision.spare);
        return 0;
    case DECIDE_RESTORE:
        host_pool_restore(pool, decision.host, error->exit_code);
        error_append(error,
                     "\n  the job fails in the same way on the spare, so the program is at fault; "
                     "%s is back in use",
                     decision.host->host->name);
        return 0;
    case DECIDE_END_TRY:
        end_try(tries, run, error);
        return 0;
    case DECIDE_RESTART:
        error_print(error);
        ADD_EVENT(run, EVENT_RESTARTING);
        return 0;
    case DECIDE_BEGIN_TRY:
        return begin_try(run, decision.delay, error);
    case DECIDE_STOP_NO_HOST_WELL:
        return health_explain_broken_check(run, error);
    case DECIDE_STOP_TOO_FEW_HOSTS:
        return host_pool_explain_lack(pool, error);
    case DECIDE_STOP_STDIN_USED:
        return error_append(
            error, "\n  not restarted, since stdin cannot be read again: give the input as a file");
    case DECIDE_STOP_NEEDS_RESTARTS:
        return error_append(
            error, "\n  the job must start again to go on without that host: set restarts");
    case DECIDE_STOP:
    case DECIDE_NOTHING:
        break;
    }
    return -1;
}

void tries_run(struct tries *tries, struct error *result)
{
    struct run *run = tries->pool->planning.run;
    const struct recovery *recovery = &run->recovery;
    ADD_EVENT(run, EVENT_TRY_BEGAN);
    while (carry_out(tries, recovery_next(recovery, &tries->outcome), result) == 0)
        continue;
    if (recovery->stage == TRY_NEW || recovery->stage == TRY_JUDGED)
        end_try(tries, run, result);
    /* The next round is another dlaunch, which does not know of the hosts that were lost. */
    if (run->job->batch.requeue)
        outwait_lost_hosts(run);
}

void tries_clear(struct tries *tries)
{
    placed_launch_destroy(tries->last);
}
