#include "layout/host_plan.h"

#include <stdlib.h>

struct placed_process *host_plan_add(struct host_plan *plan, const struct role_group *group)
{
    struct placed_process *process = ARRAY_ADD(plan->processes, plan->count);
    process->group = group;
    process->placed = plan->count - 1;
    return process;
}

struct host_plan host_plan_copy(const struct host_plan *plan, int count)
{
    struct host_plan copy = {.view = plan->view};
    for (int i = 0; i < count; i++) {
        struct placed_process *process = ARRAY_ADD(copy.processes, copy.count);
        *process = plan->processes[i];
        process->cpus = hwloc_bitmap_dup(process->cpus);
    }
    return copy;
}

void host_plan_clear(struct host_plan *plan)
{
    FOR_EACH (process, plan->processes, plan->count) {
        hwloc_bitmap_free(process->cpus);
        hwloc_bitmap_free(process->pus);
        hwloc_bitmap_free(process->gpus);
    }
    free(plan->processes);
    *plan = (struct host_plan){0};
}

hwloc_const_bitmap_t mapped_pus(const struct host_plan *plan, const struct placed_process *process,
                                const struct placement *placement)
{
    return plan->view->objects[placement->map_by.object].items[process->object].pus;
}

int group_cpus(const struct role_group *group)
{
    return group->cpus_per_rank > 0 ? group->cpus_per_rank : 1;
}

long host_plan_cpus_asked(const struct host_plan *plan)
{
    long cpus = 0;
    FOR_EACH (process, plan->processes, plan->count)
        cpus += group_cpus(process->group);
    return cpus;
}

bool policies_bind(const struct placement *placement)
{
    return placement->bind_to.kind != BIND_NONE && !placement_states_cpus(placement);
}

bool group_takes_shares(const struct role_group *group, const struct placement *placement)
{
    if (!policies_bind(placement))
        return false;
    if (placement->map_by.kind == MAP_AUTO || group->cpus_per_rank == CPUS_AUTO)
        return true;
    return placement->map_by.object == OBJECT_NODE && placement->bind_to.kind == BIND_DEFAULT &&
           group->cpus_per_rank == 0;
}
