/* `auto`'s binding: the processes that belong on the same CPUs divide them. A process belongs on
 * the cores next to its GPUs, else on the object that it is mapped to. */
#include <stdlib.h>
#include <sys/param.h>

#include "layout/host_plan.h"

struct claim {
    struct placed_process *process;
    int size;            /* in CPUs; 0 for an equal part of what is left */
    hwloc_bitmap_t home; /* the PUs where it belongs */
};

struct sharing {
    const struct view *view;
    struct claim *claims;
    int count;
    hwloc_bitmap_t cpus; /* those that there are to share */
};

static void sharing_clear(struct sharing *sharing)
{
    for (int i = 0; i < sharing->count; i++)
        hwloc_bitmap_free(sharing->claims[i].home);
    free(sharing->claims);
    hwloc_bitmap_free(sharing->cpus);
}

static long least_needed(const struct claim *claims, int count)
{
    long needed = 0;
    for (int i = 0; i < count; i++)
        needed += claims[i].size ? claims[i].size : 1;
    return needed;
}

/* Serves all the claims on one home, or none. Claims of the same size are served together. */
static bool serve_neighbours(const struct view *view, const struct claim *claims, int count,
                             hwloc_bitmap_t free_cpus, int most)
{
    AUTO_BITMAP pool = bitmap_common(free_cpus, claims->home);
    if (least_needed(claims, count) > hwloc_bitmap_weight(pool))
        return false;
    AUTO_FREE hwloc_bitmap_t *shares = xcalloc((size_t)count, sizeof(hwloc_bitmap_t));
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && claims[end].size == claims[first].size)
            end++;
        if (claims[first].size)
            divide_by_size(view, pool, claims[first].size, shares + first, end - first);
        else
            divide_equally(view, pool, most, shares + first, end - first);
    }
    for (int i = 0; i < count; i++) {
        claims[i].process->cpus = shares[i];
        hwloc_bitmap_andnot(free_cpus, free_cpus, shares[i]);
    }
    return true;
}

/* Served claims go last. Small homes come before the large ones that may hold them, and stated
 * sizes before those that adapt. */
static int compare_claims(const void *first, const void *second)
{
    const struct claim *a = first;
    const struct claim *b = second;
    int order = (a->process->cpus != NULL) - (b->process->cpus != NULL);
    if (!order)
        order = hwloc_bitmap_weight(a->home) - hwloc_bitmap_weight(b->home);
    if (!order)
        order = hwloc_bitmap_compare(a->home, b->home);
    if (!order)
        order = b->size - a->size;
    return order ? order : a->process->placed - b->process->placed;
}

static bool serve_at_home(struct sharing *sharing, hwloc_bitmap_t free_cpus, int most)
{
    struct claim *claims = sharing->claims;
    qsort(claims, (size_t)sharing->count, sizeof(*claims), compare_claims);
    bool all_served = true;
    for (int first = 0, end = 0; first < sharing->count && !claims[first].process->cpus;
         first = end) {
        while (end < sharing->count && !claims[end].process->cpus &&
               hwloc_bitmap_isequal(claims[end].home, claims[first].home))
            end++;
        all_served &= serve_neighbours(sharing->view, claims + first, end - first, free_cpus, most);
    }
    return all_served;
}

/* The most that each claim without a size can have, with enough left for all the others. */
static int fair_size(const struct sharing *sharing)
{
    int adapting = 0;
    for (int i = 0; i < sharing->count; i++)
        adapting += sharing->claims[i].size == 0;
    long spare = hwloc_bitmap_weight(sharing->cpus) - least_needed(sharing->claims, sharing->count);
    int fair = adapting ? 1 + (int)(spare / adapting) : 1;
    return fair < sharing->view->largest_share ? fair : sharing->view->largest_share;
}

/* For when some home is too small: no one gets more than is fair, and those left over look ever
 * further from home. */
static void serve_further_afield(struct sharing *sharing)
{
    static const enum object_type reaches[] = {OBJECT_HWTHREAD, OBJECT_NUMA, OBJECT_PACKAGE,
                                               OBJECT_NODE};
    for (int i = 0; i < sharing->count; i++)
        hwloc_bitmap_free(TAKE(sharing->claims[i].process->cpus));
    AUTO_BITMAP free_cpus = hwloc_bitmap_dup(sharing->cpus);
    for (size_t reach = 0; reach < LENGTH_OF(reaches); reach++) {
        for (int i = 0; i < sharing->count; i++) {
            hwloc_bitmap_t home = sharing->claims[i].home;
            AUTO_BITMAP around = view_cover(sharing->view, home, reaches[reach]);
            hwloc_bitmap_or(home, home, around);
        }
        serve_at_home(sharing, free_cpus, fair_size(sharing));
    }
}

static hwloc_bitmap_t home_of(const struct host_plan *plan, const struct placed_process *process,
                              const struct placement *placement)
{
    if (!process->gpus)
        return hwloc_bitmap_dup(mapped_pus(plan, process, placement));
    hwloc_bitmap_t home = hwloc_bitmap_alloc();
    FOR_EACH_BIT (gpu, process->gpus) {
        struct locality near = plan->view->hardware->gpus[gpu].locality;
        hwloc_bitmap_set_range(home, (unsigned)near.first, near.last);
    }
    return home;
}

static struct sharing gather_claims(struct host_plan *plan, const struct placement *placement)
{
    struct sharing sharing = {.view = plan->view, .cpus = hwloc_bitmap_dup(plan->view->cpus)};
    FOR_EACH (process, plan->processes, plan->count) {
        if (process->cpus)
            hwloc_bitmap_andnot(sharing.cpus, sharing.cpus, process->cpus);
        if (!group_takes_shares(process->group, placement))
            continue;
        *ARRAY_ADD(sharing.claims, sharing.count) = (struct claim){
            .process = process,
            .size = process->group->cpus_per_rank > 0 ? process->group->cpus_per_rank : 0,
            .home = home_of(plan, process, placement),
        };
    }
    return sharing;
}

/* An allocation counts either cores or their threads. Any other number leaves some to other jobs.
 */
static bool has_every_thread(const struct view *view)
{
    return view->granted_cpus == view->cpu_count ||
           view->granted_cpus >= hwloc_bitmap_weight(view->pus);
}

/* Under a CPU quota, shares of a whole host are left unbound unless the job insists. */
static bool insists_on_binding(const struct placement *placement)
{
    return placement->bind_to.kind == BIND_OBJECT || placement->bind_memory;
}

bool layout_binds_under_quota(const struct job *job)
{
    const struct placement *placement = &job->placement;
    bool binds = placement->map_by.object != OBJECT_NODE || insists_on_binding(placement);
    FOR_EACH (role, job->roles, job->role_count)
        binds |= !group_takes_shares(&(struct role_group){.cpus_per_rank = role->cpus_per_rank},
                                     placement);
    return binds && placement->bind_to.kind != BIND_NONE;
}

static enum binding binding_for(const struct sharing *sharing, const struct placement *placement)
{
    const struct view *view = sharing->view;
    if (view->cpu_quota && !insists_on_binding(placement))
        return BINDING_UNDER_QUOTA;
    if (sharing->count <= hwloc_bitmap_weight(sharing->cpus))
        return view->granted_cpus < view->cpu_count ? BINDING_NOT_GRANTED : BINDING_SHARE;
    AUTO_BITMAP threads = view_cover(view, sharing->cpus, view->cpu_type);
    bool each_has_one = sharing->count <= hwloc_bitmap_weight(threads) && has_every_thread(view);
    return each_has_one ? BINDING_SHARED_CORE : BINDING_OUTNUMBERED;
}

/* Adds further threads of the cores, until each claim has one. No core gives its third thread
 * before all have given their second. */
static void add_threads(struct sharing *sharing)
{
    const struct view *view = sharing->view;
    const struct object_list *cores = &view->objects[OBJECT_CORE];
    AUTO_BITMAP spare = view_cover(view, sharing->cpus, OBJECT_CORE);
    hwloc_bitmap_andnot(spare, spare, sharing->cpus);
    for (int missing; (missing = sharing->count - hwloc_bitmap_weight(sharing->cpus)) > 0;) {
        AUTO_BITMAP next = hwloc_bitmap_alloc();
        FOR_EACH (core, cores->items, cores->count) {
            AUTO_BITMAP thread = bitmap_take(spare, core->pus, 1);
            hwloc_bitmap_or(next, next, thread);
        }
        int count = MIN(missing, hwloc_bitmap_weight(next));
        AUTO_FREE hwloc_bitmap_t *threads = xcalloc((size_t)count, sizeof(hwloc_bitmap_t));
        divide_by_size(view, next, 1, threads, count);
        for (int i = 0; i < count; i++) {
            hwloc_bitmap_or(sharing->cpus, sharing->cpus, threads[i]);
            hwloc_bitmap_free(threads[i]);
        }
    }
}

static void share_whole_host(struct sharing *sharing, const struct placement *placement)
{
    enum binding binding = binding_for(sharing, placement);
    bool sizes_fit =
        least_needed(sharing->claims, sharing->count) <= hwloc_bitmap_weight(sharing->cpus);
    for (int i = 0; i < sharing->count; i++) {
        sharing->claims[i].process->binding = binding;
        if (!sizes_fit)
            sharing->claims[i].size = 0;
    }
    if (binding == BINDING_SHARED_CORE)
        add_threads(sharing);
    else if (binding != BINDING_SHARE)
        return;
    AUTO_BITMAP free_cpus = hwloc_bitmap_dup(sharing->cpus);
    if (!serve_at_home(sharing, free_cpus, sharing->view->largest_share))
        serve_further_afield(sharing);
}

/* Processes that outnumber their object's CPUs stay on it, all together. */
static void share_objects(struct sharing *sharing)
{
    serve_at_home(sharing, sharing->cpus, sharing->view->cpu_count);
    FOR_EACH (claim, sharing->claims, sharing->count) {
        claim->process->binding = BINDING_SHARE;
        if (!claim->process->cpus)
            claim->process->cpus = bitmap_common(sharing->view->cpus, claim->home);
    }
}

void share_host(struct host_plan *plan, const struct placement *placement)
{
    SCOPED(sharing) sharing = gather_claims(plan, placement);
    if (sharing.count == 0)
        return;
    if (placement->map_by.object == OBJECT_NODE)
        share_whole_host(&sharing, placement);
    else
        share_objects(&sharing);
}
