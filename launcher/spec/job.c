#include "spec/job.h"

#include <stdlib.h>

void role_clear(struct role *role)
{
    free(role->name);
    free(role->script);
    strlist_clear(&role->args);
    free(role->workdir);
    strlist_clear(&role->env);
    host_set_clear(&role->hosts);
    *role = (struct role){0};
}

bool role_is_confined(const struct role *role)
{
    return role->ranks_per_node || role->hosts.count;
}

int role_ranks_on(const struct role *role, const struct host *host)
{
    bool slots_decide =
        host->slots && (!role->ranks_per_node || host->slots < role->ranks_per_node);
    return slots_decide ? host->slots : role->ranks_per_node;
}

const struct role *role_of_rank(const struct role *roles, int count, int rank)
{
    int index = 0;
    while (index < count - 1 && rank >= roles[index].ranks)
        rank -= roles[index++].ranks;
    return &roles[index];
}

bool placement_is_native(const struct placement *placement)
{
    return placement->engine == ENGINE_LAUNCHER && !placement->layout;
}

static bool states(const struct placement *placement, enum resource resource)
{
    return placement->lists[resource].count > 0 || placement->per_rank.states[resource];
}

bool placement_states_cpus(const struct placement *placement)
{
    return states(placement, RESOURCE_CPUS) || states(placement, RESOURCE_CORES);
}

bool placement_states_gpus(const struct placement *placement)
{
    return states(placement, RESOURCE_GPUS);
}

bool job_is_line(const struct job *job)
{
    return job->launcher.line.count > 0;
}

bool job_uses_gpus(const struct job *job)
{
    for (int i = 0; i < job->role_count; i++)
        if (job->roles[i].gpus_per_rank)
            return true;
    return placement_states_gpus(&job->placement);
}

bool stated_lists_repeat(const struct placement *placement)
{
    return placement->oversubscribe || placement->bind_to.overload_allowed;
}

int stated_list_length(const struct placement *placement)
{
    int length = 0;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        int count = placement->lists[resource].count;
        if (count && (!length || (count > length) == stated_lists_repeat(placement)))
            length = count;
    }
    return length;
}

bool job_confines_ranks(const struct job *job)
{
    for (int i = 0; i < job->role_count; i++)
        if (role_is_confined(&job->roles[i]))
            return true;
    return job->placement.per_rank.ranks > 0;
}

bool job_keeps_its_seats(const struct job *job)
{
    const struct placement *placement = &job->placement;
    bool lists_seats = placement_states_cpus(placement) || placement_states_gpus(placement) ||
                       *placement->map_by.pe_list;
    return lists_seats || placement->layout || placement_is_native(placement) || job_is_line(job);
}
