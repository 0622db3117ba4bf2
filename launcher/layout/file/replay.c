/* Layouts that the policies did not make: one from a file, or the one that a launcher chose. */
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "layout/host_plan.h"

static int refuse_gpus(const struct view *view, const char *host, int rank, const char *gpus,
                       struct error *error)
{
    AUTO_FREE char *allowed = bitmap_text(view->gpus);
    return fail(
        error, EXIT_USAGE,
        "the layout gives rank %d GPU %s, but on %s the job has %s%s\n"
        "  use the layout on the kind of host that it was made for, or run without the layout",
        rank, gpus, host, *allowed ? "only " : "none", allowed);
}

static int adopt_recorded(struct placed_process *process, const struct view *view, const char *host,
                          int rank, const struct seat *seat, struct error *error)
{
    process->threads = seat->threads;
    process->pus = bitmap_parse(seat->pus);
    if (process->pus && !hwloc_bitmap_isincluded(process->pus, view->pus)) {
        AUTO_FREE char *allowed = bitmap_text(view->pus);
        return fail(
            error, EXIT_USAGE,
            "the layout binds rank %d to hardware threads %s, but on %s the job has only %s\n"
            "  use the layout on the kind of host that it was made for, or run without the layout",
            rank, seat->pus, host, allowed);
    }
    process->gpus = bitmap_parse(seat->gpus);
    if (!process->gpus)
        return 0;
    if (!hwloc_bitmap_isincluded(process->gpus, view->gpus))
        return refuse_gpus(view, host, rank, seat->gpus, error);
    int count = hwloc_bitmap_weight(process->gpus);
    if (process->group->gpus_per_rank && process->group->gpus_per_rank != count)
        return fail(error, EXIT_USAGE,
                    "the layout gives rank %d %d GPU%s, but the job asks for %d\n"
                    "  change placement.gpus_per_rank, or run without the layout",
                    rank, count, plural(count), process->group->gpus_per_rank);
    return 0;
}

/* A probed rank sees the GPUs that its launch line showed it, unless the job says which it gets. */
static bool keeps_mask(const struct seat *recorded, const struct job *job)
{
    return recorded->probed && !job_uses_gpus(job) && job->placement.gpu_mask == GPU_MASK_NODE;
}

static int restore_mask(struct seat *seat, const struct seat *recorded, const struct view *view,
                        const char *host, int rank, struct error *error)
{
    AUTO_BITMAP visible = bitmap_parse(recorded->visible_gpus);
    if (visible && !hwloc_bitmap_isincluded(visible, view->gpus))
        return refuse_gpus(view, host, rank, recorded->visible_gpus, error);
    replace_text(&seat->visible_gpus, recorded->visible_gpus);
    seat->gpu_vendor = view->hardware->gpu_vendor;
    seat->probed = true;
    return 0;
}

static void adopt_observed(struct placed_process *process, const struct hardware *hardware,
                           const char *cpus)
{
    AUTO_BITMAP mask = bitmap_parse(cpus);
    AUTO_BITMAP pus = mask ? hardware_pus_of(hardware, mask) : NULL;
    if (pus && !hwloc_bitmap_iszero(pus) && hwloc_bitmap_weight(pus) < hardware->pu_count)
        process->pus = TAKE(pus);
}

static int check_gpu_count(const struct host_plan *plan, const struct job *job, const char *host,
                           struct error *error)
{
    long needed = 0;
    FOR_EACH (process, plan->processes, plan->count) {
        int wanted = process->gpus ? 0 : process->group->gpus_per_rank;
        needed = job->placement.oversubscribe ? MAX(needed, wanted) : needed + wanted;
    }
    if (needed <= plan->view->gpu_count)
        return 0;
    return fail(error, EXIT_USAGE,
                "the ranks on %s need %ld GPU%s, but it has %d\n"
                "  put fewer ranks there, or lower placement.gpus_per_rank",
                host, needed, plural(needed), plan->view->gpu_count);
}

struct adoption {
    struct layout *layout;
    const struct job *job;
    /* Where the ranks' PUs and GPUs come from. With neither, the ranks are unbound. */
    const struct layout *recorded;
    const struct observation *observed;
    struct role_group *role_groups; /* one for each role */
};

static const struct role_group *group_of(const struct adoption *adoption, int rank)
{
    const struct job *job = adoption->job;
    return &adoption->role_groups[role_of_rank(job->roles, job->role_count, rank) - job->roles];
}

static const struct seat *recorded_seat(const struct adoption *adoption, int rank)
{
    return adoption->recorded ? adoption->recorded->ranks[rank].seat : NULL;
}

static int seat_node(struct adoption *adoption, const struct layout_node *node,
                     const struct view *view, const int *ranks, struct error *error)
{
    SCOPED(host_plan) plan = {.view = view};
    if (view->cpu_count == 0)
        return fail(error, EXIT_USAGE, "%s has no CPU that the job may use", node->host);
    for (int i = 0; i < node->rank_count; i++) {
        struct placed_process *process = host_plan_add(&plan, group_of(adoption, ranks[i]));
        const struct seat *recorded = recorded_seat(adoption, ranks[i]);
        process->keeps_mask = recorded && keeps_mask(recorded, adoption->job);
        if (adoption->observed)
            adopt_observed(process, view->hardware, adoption->observed[ranks[i]].cpus);
        if (recorded && adopt_recorded(process, view, node->host, ranks[i], recorded, error) < 0)
            return -1;
    }
    if (check_gpu_count(&plan, adoption->job, node->host, error) < 0)
        return -1;
    gpus_take_nearest(&plan, &adoption->job->placement);
    seat_host(&plan, &adoption->job->placement, adoption->layout);
    for (int i = 0; i < node->rank_count; i++) {
        struct seat *seat = adoption->layout->seats[plan.first_seat + i];
        const struct seat *recorded = recorded_seat(adoption, ranks[i]);
        adoption->layout->ranks[ranks[i]].seat = seat;
        if (recorded && plan.processes[i].keeps_mask &&
            restore_mask(seat, recorded, view, node->host, ranks[i], error) < 0)
            return -1;
    }
    return 0;
}

static bool same_origin(const struct adoption *adoption, int a, int b)
{
    if (group_of(adoption, a) != group_of(adoption, b))
        return false;
    if (!adoption->observed)
        return recorded_seat(adoption, a) == recorded_seat(adoption, b);
    const char *first = adoption->observed[a].cpus;
    const char *second = adoption->observed[b].cpus;
    return first && second && strcmp(first, second) == 0;
}

/* Gives `ranks` the seats of the node before, if they would come out the same. That node has alike
 * hardware, and its `count` ranks come just before `ranks` in the array. */
static bool reuse_seats(struct adoption *adoption, const int *ranks, int count)
{
    for (int i = 0; i < count; i++)
        if (!same_origin(adoption, ranks[i], ranks[i - count]))
            return false;
    for (int i = 0; i < count; i++)
        adoption->layout->ranks[ranks[i]].seat = adoption->layout->ranks[ranks[i - count]].seat;
    return true;
}

/* Completes a layout in which each rank's `node` is a machine of the inventory. */
static int seat_ranks(struct adoption adoption, const struct inventory *inventory,
                      struct error *error)
{
    struct layout *layout = adoption.layout;
    const struct job *job = adoption.job;
    SCOPED(view_cache) views = {.reserved_cpus = job->placement.reserved_cpus};
    AUTO_FREE struct role_group *groups = xcalloc((size_t)job->role_count, sizeof(*groups));
    for (int i = 0; i < job->role_count; i++)
        groups[i].gpus_per_rank = job->roles[i].gpus_per_rank;
    adoption.role_groups = groups;
    layout_number_nodes(layout, inventory);

    AUTO_FREE int *all_ranks = layout_ranks_by_node(layout);
    const int *ranks = all_ranks;
    const struct view *last_view = NULL;
    FOR_EACH (node, layout->nodes, layout->node_count) {
        const struct view *view = view_of(&views, &inventory->machines[node->machine]);
        bool alike = view && view == last_view && node->rank_count == node[-1].rank_count;
        if (view && !(alike && reuse_seats(&adoption, ranks, node->rank_count)) &&
            seat_node(&adoption, node, view, ranks, error) < 0)
            return -1;
        ranks += node->rank_count;
        last_view = view;
    }
    return 0;
}

struct layout *layout_observe(const struct observation *ranks, int rank_count, bool bound,
                              const struct job *job, const struct inventory *inventory,
                              struct error *error)
{
    AUTO(layout) *layout = layout_create(rank_count);
    for (int rank = 0; rank < rank_count; rank++)
        layout->ranks[rank].node = ranks[rank].machine;
    struct adoption adoption = {layout, job, .observed = bound ? ranks : NULL};
    return seat_ranks(adoption, inventory, error) < 0 ? NULL : TAKE(layout);
}

/* The machine for each recorded node. If the inventory has every recorded host, each node keeps its
 * host. Otherwise the nodes take the inventory's machines in order. */
static int *match_hosts(const struct layout *recorded, const struct inventory *inventory)
{
    json_auto_t *by_name = json_object();
    for (int i = 0; i < inventory->machine_count; i++)
        json_object_set_new_nocheck(by_name, inventory->machines[i].host.name, json_integer(i));
    int *machines = xcalloc((size_t)recorded->node_count, sizeof(*machines));
    bool all_named = true;
    for (int node = 0; node < recorded->node_count; node++) {
        const json_t *machine = json_object_get(by_name, recorded->nodes[node].host);
        all_named &= machine != NULL;
        machines[node] = (int)json_integer_value(machine);
    }
    for (int node = 0; node < recorded->node_count && !all_named; node++)
        machines[node] = node;
    return machines;
}

static int check_counts(const struct layout *recorded, const struct job *job,
                        const struct inventory *inventory, struct error *error)
{
    long ranks = job->ranks ? job->ranks : (long)job->ranks_per_node * recorded->node_count;
    if (ranks && ranks != recorded->rank_count)
        return fail(error, EXIT_USAGE,
                    "the layout holds %d rank%s, but the job has %ld\n"
                    "  give the job as many ranks as the layout, or leave out ranks",
                    recorded->rank_count, plural(recorded->rank_count), ranks);
    if (recorded->node_count > inventory->machine_count)
        return fail(error, EXIT_USAGE,
                    "the layout uses %d hosts, but the job has %d\n"
                    "  give the job %d hosts, or run without the layout",
                    recorded->node_count, inventory->machine_count, recorded->node_count);
    return 0;
}

static int check_slots(const struct layout *layout, const struct inventory *inventory,
                       struct error *error)
{
    FOR_EACH (node, layout->nodes, layout->node_count) {
        int slots = inventory->machines[node->machine].host.slots;
        if (slots && node->rank_count > slots)
            return fail(error, EXIT_USAGE,
                        "the layout puts %d ranks on %s, but it has %d slot%s\n"
                        "  give the host more slots, or set placement.oversubscribe",
                        node->rank_count, node->host, slots, plural(slots));
    }
    return 0;
}

struct layout *layout_replay(const struct layout *recorded, const struct job *job,
                             const struct inventory *inventory, struct error *error)
{
    if (check_counts(recorded, job, inventory, error) < 0)
        return NULL;
    AUTO_FREE int *machines = match_hosts(recorded, inventory);
    AUTO(layout) *layout = layout_create(recorded->rank_count);
    for (int rank = 0; rank < recorded->rank_count; rank++)
        layout->ranks[rank].node = machines[recorded->ranks[rank].node];
    if (seat_ranks((struct adoption){layout, job, .recorded = recorded}, inventory, error) < 0 ||
        (!job->placement.oversubscribe && check_slots(layout, inventory, error) < 0))
        return NULL;
    return TAKE(layout);
}
