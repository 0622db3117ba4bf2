/* Which GPUs each process of a host gets. Under `auto` the GPUs come first and the cores follow;
 * otherwise the cores are settled, and the nearest free GPUs follow. */
#include <limits.h>
#include <sys/param.h>

#include "layout/host_plan.h"

static int gpus_missing(const struct placed_process *process)
{
    return process->group->gpus_per_rank - (process->gpus ? hwloc_bitmap_weight(process->gpus) : 0);
}

struct nearness {
    enum distance least;
    long total; /* tells apart GPUs that a process only touches from those that it lies next to */
};

static struct nearness nearness_of(const struct view *view, hwloc_const_bitmap_t pus, int gpu)
{
    struct nearness nearness = {.least = DISTANCE_REMOTE};
    FOR_EACH_BIT (pu, pus) {
        enum distance distance = hardware_distance(view->hardware, (struct locality){pu, pu},
                                                   view->hardware->gpus[gpu].locality);
        nearness.total += distance;
        nearness.least = MIN(nearness.least, distance);
    }
    return nearness;
}

/* Moves the GPU that is nearest to `pus`, if one is within reach, from `free_gpus` to `own`. */
static bool take_nearest(const struct view *view, hwloc_const_bitmap_t pus, enum distance reach,
                         hwloc_bitmap_t free_gpus, hwloc_bitmap_t own)
{
    int best = -1;
    long best_total = LONG_MAX;
    FOR_EACH_BIT (gpu, free_gpus) {
        struct nearness nearness = nearness_of(view, pus, gpu);
        if (nearness.least <= reach && nearness.total < best_total &&
            !hwloc_bitmap_isset(own, (unsigned)gpu)) {
            best = gpu;
            best_total = nearness.total;
        }
    }
    if (best < 0)
        return false;
    hwloc_bitmap_clr(free_gpus, (unsigned)best);
    hwloc_bitmap_set(own, (unsigned)best);
    return true;
}

/* Returns whether all have their GPUs now. */
static bool serve_within(struct host_plan *plan, enum distance reach, hwloc_bitmap_t free_gpus)
{
    bool all_served = true;
    FOR_EACH (process, plan->processes, plan->count) {
        if (gpus_missing(process) > 0 && !process->gpus)
            process->gpus = hwloc_bitmap_alloc();
        hwloc_const_bitmap_t pus = process->pus ? process->pus : plan->view->pus;
        for (int missing = gpus_missing(process); missing > 0; missing--)
            all_served &= take_nearest(plan->view, pus, reach, free_gpus, process->gpus);
    }
    return all_served;
}

/* The reach grows for all together, so that no process takes from afar what is local to another. */
static void serve_all(struct host_plan *plan)
{
    AUTO_BITMAP free_gpus = hwloc_bitmap_dup(plan->view->gpus);
    FOR_EACH (process, plan->processes, plan->count)
        if (process->gpus)
            hwloc_bitmap_andnot(free_gpus, free_gpus, process->gpus);
    for (;;) {
        for (enum distance reach = DISTANCE_LOCAL; reach <= DISTANCE_REMOTE; reach++)
            if (serve_within(plan, reach, free_gpus))
                return;
        hwloc_bitmap_copy(free_gpus, plan->view->gpus); /* the job is oversubscribed */
    }
}

bool gpus_have_fixed_order(const struct view *view)
{
    return view->hardware->gpu_vendor == GPU_INTEL;
}

/* Where no mask can reorder the GPUs, a program finds its own by LOCAL_RANK only if they ascend
 * with the ranks. So this deals out again, in that order, the GPUs that have been taken. */
static void follow_fixed_order(struct host_plan *plan, const struct placement *placement)
{
    if (!gpus_have_fixed_order(plan->view) || placement->gpu_mask == GPU_MASK_RANK ||
        placement_states_gpus(placement))
        return;
    AUTO_BITMAP taken = hwloc_bitmap_alloc();
    FOR_EACH (process, plan->processes, plan->count)
        if (process->gpus)
            hwloc_bitmap_or(taken, taken, process->gpus);
    int gpu = -1;
    FOR_EACH (process, plan->processes, plan->count) {
        if (process->gpus)
            hwloc_bitmap_zero(process->gpus);
        while (gpus_missing(process) > 0) {
            gpu = hwloc_bitmap_next(taken, gpu == hwloc_bitmap_last(taken) ? -1 : gpu);
            hwloc_bitmap_set(process->gpus, (unsigned)gpu);
        }
    }
}

void gpus_take_nearest(struct host_plan *plan, const struct placement *placement)
{
    bool some_are_given = false;
    FOR_EACH (process, plan->processes, plan->count)
        some_are_given |= process->gpus && !plan->gpus_are_spread;
    serve_all(plan);
    if (!some_are_given)
        follow_fixed_order(plan, placement);
}

/* Lower is better: a GPU next to allowed cores, with few taken ones in its package, then in its
 * NUMA domain, then on its cores. */
static long crowding(const struct view *view, hwloc_const_bitmap_t free_gpus, int gpu)
{
    const struct hardware *hardware = view->hardware;
    long taken_within[DISTANCE_REMOTE + 1] = {0};
    FOR_EACH_BIT (other, view->gpus) {
        enum distance distance = hardware_distance(hardware, hardware->gpus[gpu].locality,
                                                   hardware->gpus[other].locality);
        for (; distance < DISTANCE_REMOTE; distance++)
            taken_within[distance] += !hwloc_bitmap_isset(free_gpus, (unsigned)other);
    }
    long score = nearness_of(view, view->pus, gpu).least;
    for (int distance = DISTANCE_SAME_PACKAGE; distance >= DISTANCE_LOCAL; distance--)
        score = score * (view->gpu_count + 1) + taken_within[distance];
    return score;
}

/* `count` GPUs that lie together, in the emptiest part of the host. */
static hwloc_bitmap_t take_cluster(const struct view *view, hwloc_bitmap_t free_gpus, int count)
{
    if (hwloc_bitmap_weight(free_gpus) < count)
        hwloc_bitmap_copy(free_gpus, view->gpus); /* the job is oversubscribed */
    int seed = hwloc_bitmap_first(free_gpus);
    FOR_EACH_BIT (gpu, free_gpus)
        if (crowding(view, free_gpus, gpu) < crowding(view, free_gpus, seed))
            seed = gpu;
    hwloc_bitmap_t own = hwloc_bitmap_alloc();
    hwloc_bitmap_set(own, (unsigned)seed);
    hwloc_bitmap_clr(free_gpus, (unsigned)seed);

    AUTO_BITMAP near_seed = hwloc_bitmap_alloc();
    struct locality locality = view->hardware->gpus[seed].locality;
    hwloc_bitmap_set_range(near_seed, (unsigned)locality.first, locality.last);
    while (--count > 0)
        take_nearest(view, near_seed, DISTANCE_REMOTE, free_gpus, own);
    return own;
}

void gpus_spread(struct host_plan *plan, const struct placement *placement)
{
    AUTO_BITMAP free_gpus = hwloc_bitmap_dup(plan->view->gpus);
    AUTO_FREE hwloc_bitmap_t *clusters = xcalloc((size_t)plan->count, sizeof(hwloc_bitmap_t));
    for (int first = 0, end = 0; first < plan->count; first = end) {
        const struct role_group *group = plan->processes[first].group;
        while (end < plan->count && plan->processes[end].group == group)
            end++;
        if (group->gpus_per_rank == 0)
            continue;
        for (int i = first; i < end; i++)
            clusters[i] = take_cluster(plan->view, free_gpus, group->gpus_per_rank);
        /* Shared GPUs stay in the order taken, so that consecutive ranks get different ones. */
        if ((long)(end - first) * group->gpus_per_rank <= plan->view->gpu_count)
            bitmaps_sort(clusters + first, end - first);
        for (int i = first; i < end; i++)
            plan->processes[i].gpus = clusters[i];
    }
    plan->gpus_are_spread = true;
    follow_fixed_order(plan, placement);
}
