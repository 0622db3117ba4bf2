#include "layout/map.h"

#include <stdlib.h>
#include <sys/param.h>

static int cpus_taken_now(const struct mapper *mapper)
{
    const struct placement *placement = mapper->placement;
    if (!policies_bind(placement) || group_takes_shares(mapper->group, placement))
        return 0;
    return group_cpus(mapper->group);
}

static int cpus_promised_to(const struct role_group *group, const struct placement *placement)
{
    return group_takes_shares(group, placement) ? MAX(group->cpus_per_rank, 0) : 0;
}

static void account_for(struct mapper *mapper, const struct placed_process *process)
{
    if (process->cpus)
        hwloc_bitmap_andnot(mapper->free_cpus, mapper->free_cpus, process->cpus);
    mapper->cpus_promised += cpus_promised_to(process->group, mapper->placement);
    mapper->gpus_promised += process->group->gpus_per_rank;
    mapper->step = process->step + 1;
}

struct mapper *mapper_create(const struct host_plan *start, const struct role_group *group,
                             const struct placement *placement, bool overload)
{
    struct mapper *mapper =
        NEW(mapper, .placement = placement, .group = group, .overload = overload,
            .plan = host_plan_copy(start, start->count),
            .free_cpus = start->view ? hwloc_bitmap_dup(start->view->cpus) : NULL);
    FOR_EACH (process, start->processes, start->count)
        account_for(mapper, process);
    return mapper;
}

void mapper_destroy(struct mapper *mapper)
{
    if (!mapper)
        return;
    host_plan_clear(&mapper->plan);
    hwloc_bitmap_free(mapper->free_cpus);
    free(mapper);
}

static bool run_out(struct mapper *mapper, enum shortage shortage)
{
    mapper->shortage = MAX(mapper->shortage, shortage);
    return false;
}

static bool may_reuse_cpus(const struct mapper *mapper)
{
    return mapper->overload || mapper->placement->bind_to.overload_allowed;
}

static bool host_has_room(struct mapper *mapper)
{
    const struct view *view = mapper->plan.view;
    if (!view)
        return true;
    long gpus = mapper->group->gpus_per_rank + (mapper->overload ? 0 : mapper->gpus_promised);
    if (mapper->group->gpus_per_rank && gpus > view->gpu_count)
        return run_out(mapper, SHORT_OF_GPUS);
    /* An allocation that counts hardware threads grants more CPUs than there are cores. */
    int cpus = view->granted_cpus > view->cpu_count ? view->granted_cpus : view->cpu_count;
    int wanted = cpus_promised_to(mapper->group, mapper->placement);
    if (wanted && mapper->cpus_promised + wanted > cpus && !may_reuse_cpus(mapper))
        return run_out(mapper, SHORT_OF_CPUS);
    return true;
}

/* The mapping tours the host's objects lap after lap, staying at each for one step, or ppr's N. */
static int steps_per_object(const struct mapper *mapper)
{
    const struct map_policy *map = &mapper->placement->map_by;
    return map->kind == MAP_PPR ? map->per_object : 1;
}

static int object_count(const struct mapper *mapper)
{
    const struct view *view = mapper->plan.view;
    return view ? view->objects[mapper->placement->map_by.object].count : 1;
}

static int current_object(const struct mapper *mapper)
{
    return (int)(mapper->step / steps_per_object(mapper) % object_count(mapper));
}

static int current_lap(const struct mapper *mapper)
{
    return (int)(mapper->step / steps_per_object(mapper) / object_count(mapper));
}

static hwloc_const_bitmap_t current_pus(const struct mapper *mapper)
{
    enum object_type mapped = mapper->placement->map_by.object;
    return mapper->plan.view->objects[mapped].items[current_object(mapper)].pus;
}

static bool has_cpus_here(const struct mapper *mapper)
{
    int wanted = mapper->plan.view ? cpus_taken_now(mapper) : 0;
    return wanted == 0 || bitmap_count_common(mapper->free_cpus, current_pus(mapper)) >= wanted;
}

static bool reuse_cpus(struct mapper *mapper)
{
    if (!may_reuse_cpus(mapper))
        return run_out(mapper, SHORT_OF_CPUS);
    hwloc_bitmap_copy(mapper->free_cpus, mapper->plan.view->cpus);
    return true;
}

static bool skip_full_objects(struct mapper *mapper)
{
    long start = mapper->step;
    for (; mapper->step < start + object_count(mapper); mapper->step++)
        if (has_cpus_here(mapper))
            return true;
    mapper->step = start;
    return reuse_cpus(mapper);
}

/* ppr makes one lap. */
static bool follow_pattern(struct mapper *mapper)
{
    while (current_lap(mapper) == 0 || mapper->overload) {
        if (has_cpus_here(mapper) || reuse_cpus(mapper))
            return true;
        mapper->step += steps_per_object(mapper) - mapper->step % steps_per_object(mapper);
    }
    return run_out(mapper, SHORT_OF_PATTERN);
}

/* Mapped to the host as a whole, a process still keeps to one package where it can. */
static hwloc_const_bitmap_t source_of_cpus(const struct mapper *mapper, int wanted)
{
    const struct object_list *packages = &mapper->plan.view->objects[OBJECT_PACKAGE];
    for (int i = 0; mapper->placement->map_by.object == OBJECT_NODE && i < packages->count; i++)
        if (bitmap_count_common(mapper->free_cpus, packages->items[i].pus) >= wanted)
            return packages->items[i].pus;
    return current_pus(mapper);
}

/* A host is dealt all its places of one round before the next host has its turn. */
static int current_round(const struct mapper *mapper)
{
    const struct map_policy *map = &mapper->placement->map_by;
    if (map->kind == MAP_AUTO || map->kind == MAP_NODE)
        return mapper->plan.count / (map->plane ? map->plane : 1);
    return map->span || map->kind == MAP_PPR ? current_lap(mapper) : 0;
}

static bool place_next(struct mapper *mapper)
{
    bool patterned = mapper->placement->map_by.kind == MAP_PPR;
    if (!(patterned ? follow_pattern(mapper) : skip_full_objects(mapper)) || !host_has_room(mapper))
        return false;
    int round = current_round(mapper);
    struct placed_process *process = host_plan_add(&mapper->plan, mapper->group);
    process->round = round;
    process->step = mapper->step;
    process->object = current_object(mapper);
    int wanted = cpus_taken_now(mapper);
    if (wanted && mapper->plan.view)
        process->cpus = bitmap_take(mapper->free_cpus, source_of_cpus(mapper, wanted), wanted);
    account_for(mapper, process);
    return true;
}

const struct placed_process *mapper_offer(struct mapper *mapper, int index)
{
    while (mapper->plan.count <= index && !mapper->full)
        mapper->full = !place_next(mapper);
    return index < mapper->plan.count ? &mapper->plan.processes[index] : NULL;
}
