#include "spec/demands.h"

#include <sys/param.h>

#include "spec/host_reader.h"

static int most_in_table(const struct rank_table *table, int ranks)
{
    AUTO_FREE int *counts = xcalloc((size_t)table->hosts.count, sizeof(*counts));
    int most = 0;
    for (int next = 0; ranks > 0; next = (next + 1) % table->row_count) {
        const struct rank_row *row = &table->rows[next];
        counts[row->host] += MIN(row->ranks, ranks);
        most = MAX(most, counts[row->host]);
        ranks -= row->ranks;
    }
    return most;
}

/* The role's even share of its hosts, unless it says how many one of them has. */
static int most_of_role(const struct role *role, int nodes)
{
    int most = role->hosts.count ? 0 : role->ranks_per_node;
    for (int i = 0; i < role->hosts.count; i++)
        most = MAX(most, role_ranks_on(role, &role->hosts.items[i]));
    nodes = role->hosts.count ? role->hosts.count : nodes;
    return most ? MIN(most, role->ranks) : howmany(role->ranks, MAX(nodes, 1));
}

/* Roles that name different hosts do not add up; the others may be anywhere. */
static int most_of_roles(const struct job *job)
{
    int nodes = job->nodes ? job->nodes : job->hosts.count - job->spares;
    SCOPED(host_set) named = {0};
    SCOPED(host_tally) tally = host_tally_start(&named);
    tally.takes_positions = true;
    struct error within_limits;
    int anywhere = 0, most = 0;
    FOR_EACH (role, job->roles, job->role_count) {
        int share = most_of_role(role, nodes);
        anywhere += role->hosts.count ? 0 : share;
        for (int i = 0; i < role->hosts.count; i++)
            host_tally_mention(&tally, role->hosts.items[i].name, share, &within_limits);
    }
    for (int i = 0; i < named.count; i++)
        most = MAX(most, named.items[i].slots);
    return job_confines_ranks(job) ? anywhere + most : 0;
}

static int gpus_for(const char *list)
{
    struct error checked_before;
    SCOPED(span_list) spans = {0};
    int count = 0;
    if (list)
        span_list_parse(&spans, list, RESOURCE_GPUS, &checked_before);
    for (int i = 0; i < spans.count; i++)
        count = MAX(count, spans.items[i].last + 1);
    return count;
}

struct demands demands_of(const struct job *job)
{
    const struct placement *placement = &job->placement;
    const struct rank_table *table = &placement->per_rank;
    const struct strlist *gpus = &placement->lists[RESOURCE_GPUS];
    struct demands demands = {
        .ranks = table->ranks ? most_in_table(table, job->ranks) : most_of_roles(job),
        .names_cpus = placement_states_cpus(placement) || *placement->map_by.pe_list,
    };
    if (!demands.ranks && !(job->ranks && stated_lists_repeat(placement)))
        demands.ranks = stated_list_length(placement);
    for (int i = 0; i < gpus->count; i++)
        demands.gpus = MAX(demands.gpus, gpus_for(gpus->items[i]));
    for (int i = 0; i < table->row_count; i++)
        demands.gpus = MAX(demands.gpus, gpus_for(table->rows[i].lists[RESOURCE_GPUS]));
    return demands;
}
