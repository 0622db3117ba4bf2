#include "batch/request.h"

#include <math.h>
#include <sys/param.h>

#include "layout/layout.h"
#include "spec/demands.h"

enum { MIB = 1 << 20 };

/* Time in the allocation, beyond the job's own limit, for batch.setup and for stopping. */
static const double TIME_MARGIN = 300;

/* A layout names the very cores, so it needs hosts to itself. */
static int take_shape_of_layout(struct batch_request *request, struct error *error)
{
    const struct layout *layout = layout_recorded_for(request->job, error);
    if (!layout)
        return -1;
    request->ranks = layout->rank_count;
    request->nodes = layout->node_count;
    for (int i = 0; i < layout->node_count; i++)
        request->ranks_per_node = MAX(request->ranks_per_node, layout->nodes[i].rank_count);
    request->whole_hosts = true;
    return 0;
}

/* The fewest hosts that the roles' own ranks_per_node allow, or 0. */
static int nodes_for_roles(const struct job *job)
{
    int nodes = 0;
    for (const struct role *role = job->roles; role < job->roles + job->role_count; role++)
        if (role->ranks_per_node)
            nodes = MAX(nodes, howmany(role->ranks, role->ranks_per_node));
    return nodes;
}

static int stated_ranks_per_node(const struct job *job)
{
    const struct map_policy *map = &job->placement.map_by;
    if (job->ranks_per_node)
        return job->ranks_per_node;
    if (map->kind == MAP_PPR)
        return map->object == OBJECT_NODE ? map->per_object : 0;
    int most_slots = 0;
    for (int i = 0; i < job->hosts.count; i++)
        most_slots = MAX(most_slots, job->hosts.items[i].slots);
    return most_slots;
}

/* Fills in whichever of nodes, ranks and ranks a node follow from the others. */
static int take_shape_of_job(struct batch_request *request, struct error *error)
{
    const struct job *job = request->job;
    long nodes = job->nodes ? job->nodes : MAX(job->hosts.count - job->spares, 0);
    long per_node = stated_ranks_per_node(job);
    long ranks = job->ranks;
    bool follows_hardware =
        job->placement.map_by.kind == MAP_PPR || (!ranks && request->gpus_per_rank);
    request->whole_hosts = follows_hardware && !per_node;
    if (!nodes && !per_node)
        nodes = nodes_for_roles(job);
    if (!per_node || job->placement.per_rank.ranks) {
        struct job on_nodes = *job;
        on_nodes.nodes = (int)nodes;
        per_node = demands_of(&on_nodes).ranks;
    }
    if (ranks && per_node && !nodes)
        nodes = howmany(ranks, per_node);
    if (ranks && nodes && !per_node)
        per_node = howmany(ranks, nodes);
    if (!ranks) {
        nodes = MAX(nodes, 1);
        per_node = request->whole_hosts ? 0 : MAX(per_node, 1);
        ranks = nodes * per_node;
    }
    if (ranks > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "the job has %ld ranks; the limit is %d", ranks, RANK_LIMIT);
    if (nodes && ranks > nodes * per_node && !job->placement.oversubscribe)
        return fail(error, EXIT_USAGE,
                    "%ld ranks do not fit on %ld node%s of %ld\n"
                    "  lower ranks, or raise nodes or ranks_per_node",
                    ranks, nodes, plural(nodes), per_node);
    request->nodes = (int)nodes;
    request->ranks_per_node = (int)per_node;
    request->ranks = (int)ranks;
    return 0;
}

static void add_listed_resources(struct batch_request *request)
{
    struct demands listed = demands_of(request->job);
    long ranks = MAX(request->ranks_per_node, 1);
    request->gpus_per_node =
        listed.gpus ? listed.gpus : (int)MIN(request->gpus_per_rank * ranks, INT_MAX);
    request->gpus_per_rank = (int)howmany(request->gpus_per_node, ranks);
    request->whole_hosts |= listed.names_cpus || request->job->placement.reserved_cpus;
}

static int add_spares(struct batch_request *request, struct error *error)
{
    const struct job *job = request->job;
    if (job->spares && !request->nodes)
        return fail(error, EXIT_USAGE,
                    "a spare must be able to take any host's ranks, but the scheduler would "
                    "choose how many each gets\n  set nodes or ranks_per_node");
    /* The script runs on one of the hosts, which nolocal leaves without ranks. */
    bool idle_host = job->placement.map_by.nolocal && !job->hosts.count;
    if (idle_host && !request->nodes)
        return fail(error, EXIT_USAGE,
                    "nolocal needs a host beyond those of the ranks, but the scheduler "
                    "would choose how many there are\n  set nodes or ranks_per_node");
    long nodes = (long)request->nodes + job->spares + idle_host;
    if (job->hosts.count && nodes > job->hosts.count)
        return fail(error, EXIT_USAGE,
                    "the job asks for %ld nodes%s, but names %d host%s\n  name more hosts", nodes,
                    job->spares ? " with its spares" : "", job->hosts.count,
                    plural(job->hosts.count));
    long slots = request->ranks + (long)(job->spares + idle_host) * request->ranks_per_node;
    if (slots > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "with its spares the job has %ld slots; the limit is %d",
                    slots, RANK_LIMIT);
    request->nodes = (int)nodes;
    request->ranks = (int)slots;
    return 0;
}

static long seconds_to_request(const struct job *job)
{
    double time = job->batch.time;
    if (!time)
        time = job->timeout + job->grace + MAX(TIME_MARGIN, job->batch.warn_before);
    return time < INT_MAX ? lround(ceil(time)) : 0;
}

int batch_request_derive(struct batch_request *request, const struct job *job, struct error *error)
{
    *request = (struct batch_request){
        .job = job,
        .cpus_per_rank = 1,
        .memory_mib = (long)howmany(job->batch.memory, MIB),
        .seconds = seconds_to_request(job),
    };
    /* Any role's ranks may land on any host, so each gets room for the largest. */
    for (int i = 0; i < job->role_count; i++) {
        request->cpus_per_rank = MAX(request->cpus_per_rank, job->roles[i].cpus_per_rank);
        request->gpus_per_rank = MAX(request->gpus_per_rank, job->roles[i].gpus_per_rank);
    }
    int status = job->placement.layout ? take_shape_of_layout(request, error)
                                       : take_shape_of_job(request, error);
    if (status < 0)
        return -1;
    add_listed_resources(request);
    return add_spares(request, error);
}
