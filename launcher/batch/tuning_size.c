#include "batch/tuning_size.h"

#include <math.h>
#include <stdlib.h>

#include "batch/request.h"
#include "spec/load.h"

/* For batch.setup, and for stopping the last run. */
static const double LONGEST_MARGIN = 300;
static const double MARGIN_PART = 0.1;

double batch_budget_for_tuning(const struct job *job)
{
    return job->batch.time - fmin(MARGIN_PART * job->batch.time, LONGEST_MARGIN);
}

struct job *batch_job_for_tuning(const char *job_text, double budget, struct error *error)
{
    AUTO(job) *job = job_from_yaml(job_text, error);
    struct batch_request request;
    if (!job || batch_request_derive(&request, job, error) < 0)
        return NULL;
    /* The timeout is each run's, and a tuning has nothing to save for a later round. */
    job->timeout = budget;
    job->batch.requeue = false;
    job->batch.max_rounds = job->batch.warn_signal = 0;
    job->batch.warn_before = 0;
    free(TAKE(job->output.file));
    if (!job->batch.derive || request.whole_hosts)
        return TAKE(job);
    if (!request.nodes) {
        fail(error, EXIT_USAGE,
             "tuning takes whole hosts, but the job does not say how many its %d ranks need\n"
             "  set nodes",
             job->ranks);
        return NULL;
    }
    /* A job whose ranks follow the cores asks for whole hosts. A job with GPUs keeps its own
     * request, which says how many of those it needs. */
    job->nodes = request.nodes - job->spares - (job->placement.map_by.nolocal && !job->hosts.count);
    if (job_uses_gpus(job) || job_confines_ranks(job) || job_keeps_its_seats(job))
        return TAKE(job);
    job->ranks = job->ranks_per_node = 0;
    FOR_EACH (role, job->roles, job->role_count)
        role->cpus_per_rank = 0;
    job->placement.map_by = (struct map_policy){.kind = MAP_PPR,
                                                .object = OBJECT_CORE,
                                                .per_object = 1,
                                                .nolocal = job->placement.map_by.nolocal};
    return TAKE(job);
}
