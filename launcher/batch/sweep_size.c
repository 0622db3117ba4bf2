#include "batch/sweep_size.h"

#include <stdlib.h>
#include <sys/param.h>

#include "batch/request.h"
#include "util/clock.h"
#include "util/hostlist.h"
#include "util/text.h"

/* What one variant needs at most, each figure by itself. */
struct totals {
    long cpus, gpus;
    int ranks_of_a_slot; /* that state no CPUs, and so take a slot's */
};

/* Many small ranks and a few large ones do not add up to many large ones. */
static void cut_to_totals(struct batch_request *largest, struct totals most)
{
    if (largest->gpus_per_rank) {
        largest->ranks = (int)howmany(most.gpus, largest->gpus_per_rank);
        largest->cpus_per_rank =
            (int)MAX(largest->cpus_per_rank, howmany(most.cpus, largest->ranks));
    } else {
        largest->ranks = (int)MAX(howmany(most.cpus, largest->cpus_per_rank), most.ranks_of_a_slot);
    }
    largest->ranks_per_node = MIN(largest->ranks_per_node, largest->ranks);
}

/* Each of the variants that run at once gets room for the largest. */
static int find_largest(const struct sweep *sweep, struct batch_request *largest,
                        struct error *error)
{
    struct totals most = {0};
    FOR_EACH (shape, sweep->shapes, sweep->shape_count) {
        struct job variant = *shape->job;
        struct batch_request request;
        variant.hosts = (struct host_set){0};
        variant.spares = 0;
        bool is_sized = variant.ranks || variant.nodes || variant.ranks_per_node ||
                        variant.placement.map_by.kind == MAP_PPR || job_keeps_its_seats(&variant);
        variant.ranks = is_sized ? variant.ranks : 1;
        if (batch_request_derive(&request, &variant, error) < 0)
            return -1;
        largest->ranks = MAX(largest->ranks, request.ranks);
        largest->nodes = MAX(largest->nodes, request.nodes);
        largest->ranks_per_node = MAX(largest->ranks_per_node, request.ranks_per_node);
        largest->cpus_per_rank = MAX(largest->cpus_per_rank, request.cpus_per_rank);
        largest->gpus_per_rank = MAX(largest->gpus_per_rank, request.gpus_per_rank);
        largest->whole_hosts |= request.whole_hosts || job_keeps_its_seats(&variant);
        most.cpus = MAX(most.cpus, (long)request.ranks * request.cpus_per_rank);
        most.gpus = MAX(most.gpus, (long)request.ranks * request.gpus_per_rank);
        if (variant.roles->cpus_per_rank <= 0)
            most.ranks_of_a_slot = MAX(most.ranks_of_a_slot, request.ranks);
    }
    if (largest->nodes <= 1 && !largest->whole_hosts)
        cut_to_totals(largest, most);
    return 0;
}

static void forget_variants_shape(struct job *job, const struct batch_request *largest)
{
    struct placement *placement = &job->placement;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        strlist_clear(&placement->lists[resource]);
    rank_table_clear(&placement->per_rank);
    free(TAKE(placement->layout));
    free(TAKE(job->output.file));
    placement->map_by = (struct map_policy){.hwtcpus = placement->map_by.hwtcpus};
    job->spares = job->min_nodes = job->ranks = job->ranks_per_node = job->nodes = 0;
    FOR_EACH (role, job->roles, job->role_count) {
        role->ranks_per_node = 0;
        host_set_clear(&role->hosts);
        role->cpus_per_rank = largest->cpus_per_rank;
        role->gpus_per_rank = largest->gpus_per_rank;
    }
}

/* A variant stays on one host if it can, so each host gets room for whole variants. */
static int set_size(struct job *job, const struct batch_request *largest, int at_once,
                    struct error *error)
{
    long nodes = job->batch.nodes ? job->batch.nodes : job->hosts.count;
    if (!nodes && (largest->nodes > 0 || largest->whole_hosts))
        nodes = (long)at_once * MAX(largest->nodes, 1);
    long ranks = (long)at_once * largest->ranks;
    if (ranks > RANK_LIMIT || nodes > HOST_LIMIT)
        return fail(error, EXIT_USAGE, "%d variants at once are more than a job can ask for",
                    at_once);
    if (nodes && nodes < largest->nodes)
        return fail(error, EXIT_USAGE,
                    "a variant needs %d hosts, but the sweep asks for %ld\n  raise batch.nodes",
                    largest->nodes, nodes);
    job->nodes = (int)nodes;
    if (largest->whole_hosts || (!at_once && !(job->hosts.count && job->hosts.items->slots)))
        job->placement.map_by =
            (struct map_policy){.kind = MAP_PPR, .object = OBJECT_CORE, .per_object = 1};
    else if (!nodes)
        job->ranks = (int)ranks;
    else if (largest->nodes > 1 || at_once < nodes)
        job->ranks_per_node =
            at_once ? MAX((int)howmany(ranks, nodes), largest->ranks_per_node) : 0;
    else
        job->ranks_per_node = (int)howmany(at_once, nodes) * largest->ranks;
    return 0;
}

struct job *batch_job_for_sweep(const struct sweep *sweep, struct error *error)
{
    AUTO(job) *job = sweep_load_variant(sweep, 0, error);
    struct batch_request largest = {0};
    if (!job || find_largest(sweep, &largest, error) < 0)
        return NULL;
    int at_once = MIN(job->at_once, sweep->count);
    if (sweep_varies(sweep, NAMES("hosts", "hostfile"))) {
        fail(error, EXIT_USAGE,
             "a sweep that varies hosts cannot be submitted\n  vary nodes instead");
        return NULL;
    }
    if (!at_once && !job->batch.nodes && job->hosts.count == 0 && job->batch.derive) {
        fail(error, EXIT_USAGE,
             "the job does not say how much of the cluster to request for its sweep\n"
             "  set at_once to a number of variants, or batch.nodes to a number of whole hosts");
        return NULL;
    }
    forget_variants_shape(job, &largest);
    if (set_size(job, &largest, at_once, error) < 0)
        return NULL;
    /* The timeout is each variant's. The time for all of them is known only with at_once. */
    int turns = howmany(sweep->count, MAX(at_once, 1));
    job->timeout = sweep_varies(sweep, NAMES("timeout")) || !at_once
                       ? NEVER
                       : turns * (job->timeout + job->grace);
    return TAKE(job);
}
