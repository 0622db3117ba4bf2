#include "batch/tuning_size.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "batch/queue.h"
#include "batch/request.h"
#include "spec/load.h"
#include "util/clock.h"
#include "util/duration.h"

/* For batch.setup, and for stopping the last run. */
static const double LONGEST_MARGIN = 300;
static const double MARGIN_PART = 0.1;

double batch_budget_for_tuning(const struct job *job)
{
    return job->batch.time - fmin(MARGIN_PART * job->batch.time, LONGEST_MARGIN);
}

static int check_budget(const struct job *job, double budget, struct error *error)
{
    if (!job->batch.time || budget == NEVER || budget < job->batch.time)
        return 0;
    AUTO_FREE char *wanted = duration_describe(budget);
    AUTO_FREE char *granted = duration_describe(job->batch.time);
    return fail(error, EXIT_USAGE,
                "--budget is %s, but batch.time ends the job after %s\n"
                "  raise batch.time, or lower or leave out --budget",
                wanted, granted);
}

/* A system that must be told the slots of each host refuses a request without them. */
static bool needs_slot_count(const struct batch_system *system, const struct job *job)
{
    struct batch_request request = {
        .job = job, .nodes = 1, .cpus_per_rank = 1, .whole_hosts = true};
    SCOPED(strlist) directives = {0};
    return system->request_resources(&request, &directives, &(struct error){0}) < 0;
}

struct job *batch_job_for_tuning(const char *job_text, double budget, struct error *error)
{
    AUTO(job) *job = job_from_yaml(job_text, error);
    struct batch_request request;
    if (!job || check_budget(job, budget, error) < 0 ||
        batch_request_derive(&request, job, error) < 0)
        return NULL;
    /* The timeout is each run's, and a tuning has nothing to save for a later round. */
    job->timeout = budget;
    job->batch.requeue = false;
    job->batch.max_rounds = job->batch.warn_signal = 0;
    job->batch.warn_before = 0;
    free(TAKE(job->output.file));
    /* A job with GPUs keeps its own request, which says how many of those it needs. */
    if (!job->batch.derive || request.whole_hosts || job_uses_gpus(job))
        return TAKE(job);
    if (!request.nodes && job->ranks > 1)
        warn_user("the tuning asks for one host for all %d ranks\n"
                  "  if the ranks need more hosts, set nodes",
                  job->ranks);
    int idle_hosts = job->spares + (job->placement.map_by.nolocal && !job->hosts.count);
    job->nodes = request.nodes ? request.nodes - idle_hosts : 1;
    if (job_confines_ranks(job) || job_keeps_its_seats(job))
        return TAKE(job);

    SCOPED(strlist) env = strlist_copy(environ);
    const struct batch_system *system = batch_queue_find(job->batch.system, &env, error);
    if (!system)
        return NULL;
    if (needs_slot_count(system, job)) {
        if (job->ranks || job->ranks_per_node || request.ranks_per_node * request.cpus_per_rank > 1)
            return TAKE(job);
        fail(error, EXIT_USAGE,
             "this batch system must be told how many cores the tuning needs on each host\n"
             "  set ranks_per_node, and placement.cpus_per_rank if the ranks have threads");
        return NULL;
    }
    /* A job whose ranks follow the cores asks for all the cores of its hosts. */
    job->ranks = job->ranks_per_node = 0;
    FOR_EACH (role, job->roles, job->role_count)
        role->cpus_per_rank = 0;
    job->placement.map_by = (struct map_policy){.kind = MAP_PPR,
                                                .object = OBJECT_CORE,
                                                .per_object = 1,
                                                .nolocal = job->placement.map_by.nolocal};
    return TAKE(job);
}
