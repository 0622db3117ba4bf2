/* A spare host takes over a node: its ranks, and their cores and GPUs. Nothing else moves. */
#include <stdlib.h>

#include "layout/host_plan.h"

struct takeover {
    const struct layout *old;
    int node;
    const struct machine *spare;
    const struct view *view;
};

static int refuse(const struct takeover *takeover, int rank, const char *unit, const char *needed,
                  hwloc_const_bitmap_t available, struct error *error)
{
    AUTO_FREE char *list = bitmap_text(available);
    return fail(error, EXIT_INTERNAL,
                "the spare %s cannot take the place of %s: rank %d needs %s %s, but the job has "
                "%s%s there\n"
                "  use spares with the same hardware as the other hosts",
                takeover->spare->host.name, takeover->old->nodes[takeover->node].host, rank, unit,
                needed, *list ? "only " : "none", list);
}

/* Whole cores go by their own numbers, so a spare may have more threads in each, or fewer. */
static int take_cpus(const struct takeover *takeover, int rank, struct placed_process *process,
                     struct error *error)
{
    const struct seat *seat = takeover->old->ranks[rank].seat;
    const struct view *view = takeover->view;
    if (!seat->pus)
        return 0;
    enum object_type type = seat->cores ? OBJECT_CORE : OBJECT_HWTHREAD;
    const char *list = seat->cores ? seat->cores : seat->pus;
    AUTO_BITMAP wanted = bitmap_parse(list);
    AUTO_BITMAP available = hardware_objects_of(view->hardware, view->pus, type);
    if (!hwloc_bitmap_isincluded(wanted, available))
        return refuse(takeover, rank, object_name(type), list, available, error);
    process->pus = view_pus_of(view, wanted, type);
    return 0;
}

static int take_gpus(const struct takeover *takeover, int rank, struct placed_process *process,
                     struct error *error)
{
    const struct seat *seat = takeover->old->ranks[rank].seat;
    process->gpus = bitmap_parse(seat->gpus);
    if (process->gpus && !hwloc_bitmap_isincluded(process->gpus, takeover->view->gpus))
        return refuse(takeover, rank, "GPU", seat->gpus, takeover->view->gpus, error);
    AUTO_BITMAP seen = seat->probed && seat->visible_gpus ? bitmap_parse(seat->visible_gpus) : NULL;
    if (seen && !hwloc_bitmap_isincluded(seen, takeover->view->gpus))
        return refuse(takeover, rank, "GPU", seat->visible_gpus, takeover->view->gpus, error);
    return 0;
}

/* The ranks keep their logical cores and their GPUs. The system's CPU numbers, the NUMA domains and
 * the NICs are looked up anew on the spare. */
static int reseat(const struct takeover *takeover, const struct placement *placement,
                  struct layout *layout, struct error *error)
{
    static const struct role_group no_needs = {0};
    SCOPED(host_plan) plan = {.view = takeover->view};
    if (plan.view->cpu_count == 0)
        return fail(error, EXIT_INTERNAL, "the spare %s has no CPU that the job may use",
                    takeover->spare->host.name);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        if (layout->ranks[rank].node != takeover->node)
            continue;
        struct placed_process *process = host_plan_add(&plan, &no_needs);
        if (take_cpus(takeover, rank, process, error) < 0 ||
            take_gpus(takeover, rank, process, error) < 0)
            return -1;
    }
    seat_host(&plan, placement, layout);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        if (layout->ranks[rank].node != takeover->node)
            continue;
        const struct seat *old = takeover->old->ranks[rank].seat;
        struct seat *seat = layout->seats[plan.first_seat + layout->ranks[rank].local_rank];
        seat->core_share = old->core_share;
        seat->threads = old->threads;
        seat->probed = old->probed;
        if (old->probed) {
            replace_text(&seat->visible_gpus, old->visible_gpus);
            seat->gpu_vendor = plan.view->hardware->gpu_vendor;
        }
        seat->binding = old->binding;
        seat->placed = old->placed;
        seat->object = old->object;
        layout->ranks[rank].seat = seat;
    }
    return 0;
}

static bool node_has_seats(const struct layout *layout, int node)
{
    const struct layout_rank *rank = layout->ranks;
    while (rank->node != node)
        rank++;
    return rank->seat != NULL;
}

struct layout *layout_replace_host(const struct layout *old, int node, int machine,
                                   const struct job *job, const struct inventory *inventory,
                                   struct error *error)
{
    SCOPED(view_cache) views = view_cache_for(&job->placement);
    const struct machine *spare = &inventory->machines[machine];
    int ranks = old->nodes[node].rank_count, slots = spare->host.slots;
    if (slots && ranks > slots && !job->placement.oversubscribe) {
        fail(error, EXIT_INTERNAL,
             "the spare %s has %d slot%s, too few for the %d ranks of %s\n"
             "  give it more slots, or set placement.oversubscribe",
             spare->host.name, slots, plural(slots), ranks, old->nodes[node].host);
        return NULL;
    }
    AUTO(layout) *layout = layout_copy(old);
    free(layout->nodes[node].host);
    layout->nodes[node] = (struct layout_node){xstrdup(spare->host.name), machine, ranks};
    struct takeover takeover = {old, node, spare, view_of(&views, spare)};
    if (takeover.view && node_has_seats(old, node) &&
        reseat(&takeover, &job->placement, layout, error) < 0)
        return NULL;
    return TAKE(layout);
}
