#include "sharing/room.h"

#include <stdlib.h>
#include <sys/param.h>

#include "hardware/bitmap.h"

static hwloc_bitmap_t cores_of(const struct hardware *hardware, hwloc_const_bitmap_t cpus)
{
    AUTO_BITMAP pus = hardware_pus_of(hardware, cpus);
    return hardware_objects_of(hardware, pus, OBJECT_CORE);
}

static void remove_cores(const struct hardware *hardware, hwloc_bitmap_t cpus,
                         hwloc_const_bitmap_t cores)
{
    FOR_EACH (pu, hardware->pus, hardware->pu_count)
        if (hwloc_bitmap_isset(cores, (unsigned)pu->object[OBJECT_CORE]))
            hwloc_bitmap_clr(cpus, (unsigned)pu->os_index);
}

/* Removes all but `count` cores, from the last one down. Returns how many are left. */
static int keep_cores(const struct hardware *hardware, hwloc_bitmap_t cpus, int count)
{
    AUTO_BITMAP surplus = cores_of(hardware, cpus);
    AUTO_BITMAP kept = bitmap_take(surplus, surplus, MAX(count, 0));
    remove_cores(hardware, cpus, surplus);
    return hwloc_bitmap_weight(kept);
}

/* A scheduler may count a core's threads as CPUs, so a grant of up to all of those means the cores
 * in sight. */
int room_total_cpus(const struct machine *machine, bool *is_only_counted)
{
    AUTO_BITMAP cores = cores_of(machine->hardware, machine->allowed_cpus);
    int granted = machine->host.granted_cpus, core_count = hwloc_bitmap_weight(cores);
    *is_only_counted = granted && (granted < core_count || granted > machine->hardware->pu_count);
    int cpus = *is_only_counted ? granted : core_count;
    int quota = hardware_quota_on(machine->hardware, machine->allowed_cpus);
    *is_only_counted |= machine->counted_cpus > 0;
    return machine->counted_cpus ? machine->counted_cpus : quota ? MIN(quota, cpus) : cpus;
}

static struct host_room empty_host(const struct machine *machine)
{
    struct host_room host = {.machine = machine,
                             .cpus = hwloc_bitmap_alloc(),
                             .gpus = hwloc_bitmap_alloc(),
                             .is_untouched = true};
    if (!machine->hardware)
        return host;
    hwloc_bitmap_copy(host.cpus, machine->allowed_cpus);
    hwloc_bitmap_copy(host.gpus, machine->allowed_gpus);
    hwloc_bitmap_clr_range(host.gpus, (unsigned)machine->hardware->gpu_count, -1);
    host.cpu_count = room_total_cpus(machine, &host.is_only_counted);
    host.has_cpu_quota = hardware_quota_on(machine->hardware, machine->allowed_cpus) > 0;
    host.slots = machine->host.slots ? machine->host.slots : LOCAL_RANK_LIMIT;
    return host;
}

/* Unbound ranks hold no core of their own, so as many cores as they need are left idle for them. */
void room_take(struct host_room *host, const struct claim *claim)
{
    const struct hardware *hardware = host->machine->hardware;
    host->is_untouched = false;
    if (!hardware)
        return;
    hwloc_bitmap_andnot(host->gpus, host->gpus, claim->gpus);
    if (claim->is_provisional) {
        hwloc_bitmap_zero(host->gpus);
        host->cpu_count = 0;
    } else if (host->is_only_counted || hwloc_bitmap_iszero(claim->cpus)) {
        host->cpu_count = MAX(host->cpu_count - claim->cpu_count, 0);
    } else {
        AUTO_BITMAP held = cores_of(hardware, claim->cpus);
        AUTO_BITMAP free_cores = cores_of(hardware, host->cpus);
        host->cpu_count = MAX(host->cpu_count - bitmap_count_common(held, free_cores), 0);
        remove_cores(hardware, host->cpus, held);
    }
}

struct room room_of(const struct inventory *pool, const struct claims *held)
{
    struct room room = {xcalloc((size_t)pool->machine_count, sizeof(*room.hosts)),
                        pool->machine_count};
    for (int i = 0; i < room.count; i++)
        room.hosts[i] = empty_host(&pool->machines[i]);
    /* A job's claims come in the order of its hosts, so each search starts where the last ended. */
    int start = 0;
    FOR_EACH (claim, held->items, held->count) {
        for (int step = 0; step < room.count; step++) {
            int i = (start + step) % room.count;
            if (claim_is_on(claim, pool->machines[i].host.name)) {
                room_take(&room.hosts[i], claim);
                start = i;
                break;
            }
        }
    }
    return room;
}

void room_clear(struct room *room)
{
    FOR_EACH (host, room->hosts, room->count) {
        hwloc_bitmap_free(host->cpus);
        hwloc_bitmap_free(host->gpus);
    }
    free(room->hosts);
    *room = (struct room){0};
}

bool room_admits(const struct host_room *host, const struct claim *claim)
{
    if (host->is_untouched)
        return true;
    if (!hwloc_bitmap_isincluded(claim->gpus, host->gpus))
        return false;
    if (host->is_only_counted || hwloc_bitmap_iszero(claim->cpus))
        return claim->cpu_count <= host->cpu_count;
    AUTO_BITMAP cores = cores_of(host->machine->hardware, claim->cpus);
    return hwloc_bitmap_isincluded(claim->cpus, host->cpus) &&
           hwloc_bitmap_weight(cores) <= host->cpu_count;
}

void share_destroy(struct share *share)
{
    if (share)
        inventory_destroy(share->inventory);
    free(share);
}

static void unbind(struct placement *placement)
{
    placement->bind_to = (struct bind_policy){.kind = BIND_NONE};
    placement->bind_memory = false;
}

void share_apply(const struct share *share, struct job *job)
{
    const struct inventory *inventory = share->inventory;
    struct host_set hosts = {0};
    FOR_EACH (machine, inventory->machines, inventory->machine_count)
        host_set_add_copy(&hosts, &machine->host);
    for (int i = job->hosts.count - job->spares; i < job->hosts.count; i++)
        host_set_add_copy(&hosts, &job->hosts.items[i]);
    host_set_clear(&job->hosts);
    job->hosts = hosts;
    job->nodes = job->nodes ? inventory->machine_count : 0;
    if (share->is_unbound)
        unbind(&job->placement);
}

static bool has_only_a_count(const struct host_room *host)
{
    return host->is_only_counted || host->has_cpu_quota;
}

/* The roles of a job may differ. The planner sees to that, so the modest role sets the bound. */
int room_capacity(const struct host_room *host, const struct room_request *request)
{
    const struct job *job = request->job;
    int cpus = INT_MAX, gpus = INT_MAX;
    FOR_EACH (role, job->roles, job->role_count) {
        int stated = role->cpus_per_rank;
        cpus = MIN(cpus, stated > 0 ? stated : MAX(host->machine->host.cpus_per_slot, 1));
        gpus = MIN(gpus, role->gpus_per_rank);
    }
    bool counts_threads = job->placement.map_by.hwtcpus && !has_only_a_count(host);
    int free_cpus =
        counts_threads && host->cpu_count ? hwloc_bitmap_weight(host->cpus) : host->cpu_count;
    int most = job->ranks_per_node ? MIN(job->ranks_per_node, host->slots) : host->slots;
    if (request->cpus != CPUS_SHARED)
        most = MIN(most, free_cpus / cpus);
    return gpus ? MIN(most, hwloc_bitmap_weight(host->gpus) / gpus) : most;
}

/* A rank that states no number of CPUs takes an equal part of what it finds. If it has GPUs, it
 * must leave CPUs for the jobs that will use the other GPUs. */
static int fair_part_beside_gpus(const struct host_room *host, const struct job *job)
{
    int gpus = job->role_count == 1 ? job->roles->gpus_per_rank : 0;
    int free_gpus = hwloc_bitmap_weight(host->gpus);
    return gpus && free_gpus ? MAX(host->cpu_count * gpus / free_gpus, 1) : 0;
}

/* A host with only what is free, for the planner. */
static void offer_host(struct inventory *offer, const struct host_room *host,
                       const struct room_request *request, int slots, bool is_unbound)
{
    const struct machine *whole = host->machine;
    struct machine *machine = inventory_add_machine(offer, &whole->host);
    machine->host.slots = slots;
    machine->host.granted_cpus = 0;
    if (!machine->host.cpus_per_slot)
        machine->host.cpus_per_slot = is_unbound ? 0 : fair_part_beside_gpus(host, request->job);
    machine_describe(machine, whole->hardware, is_unbound ? whole->allowed_cpus : host->cpus,
                     host->gpus);
    if (!is_unbound)
        keep_cores(whole->hardware, machine->allowed_cpus, host->cpu_count);
}

static bool is_crowded(const struct layout *layout)
{
    for (int i = 0; i < layout->seat_count; i++)
        if (layout->seats[i]->binding == BINDING_OUTNUMBERED ||
            layout->seats[i]->binding == BINDING_SHARED_CORE)
            return true;
    return false;
}

/* The job as it is planned on the offer. It borrows all that it holds from the real one. */
static struct job trial_job(const struct room_request *request, bool is_unbound)
{
    struct job job = *request->job;
    job.ranks = request->rank_count;
    job.nodes = 0;
    job.placement.oversubscribe = false;
    job.placement.bind_to.overload_allowed = false;
    if (is_unbound)
        unbind(&job.placement);
    else if (job.placement.bind_to.kind == BIND_NONE)
        job.placement.bind_to.kind = BIND_DEFAULT;
    return job;
}

static bool runs_unbound(const struct room *room, const struct room_request *request,
                         const int *most)
{
    for (int i = 0; i < room->count; i++) {
        const struct host_room *host = &room->hosts[i];
        bool may_bind = layout_binds_under_quota(request->job) ? !host->is_only_counted
                                                               : !has_only_a_count(host);
        if (most[i] > 0 && !may_bind)
            return true;
    }
    return request->cpus == CPUS_SHARED ||
           (request->cpus == CPUS_OWN && request->job->placement.bind_to.kind == BIND_NONE);
}

/* The job's own run plans again, on exactly what the trial has taken. */
static void give_host(struct share *share, const struct host_room *host,
                      const struct machine *offered, int ranks, const struct claim *claim)
{
    const struct machine *whole = host->machine;
    struct machine *machine = inventory_add_machine(share->inventory, &whole->host);
    machine->host.slots = ranks;
    bool is_counted = share->is_unbound && has_only_a_count(host);
    machine->host.cpus_per_slot =
        is_counted ? MAX(whole->host.cpus_per_slot, 1) : offered->host.cpus_per_slot;
    machine->given_cpus = share->is_unbound ? NULL : hwloc_bitmap_dup(claim->cpus);
    machine->given_gpus = hwloc_bitmap_dup(claim->gpus);
    machine_describe(machine, whole->hardware, whole->allowed_cpus, whole->allowed_gpus);
}

struct share *room_fit(const struct room *room, const struct room_request *request, const int *most,
                       struct claims *claims)
{
    bool is_unbound = runs_unbound(room, request, most);
    AUTO(inventory) *offer = inventory_create(&(struct host_set){0});
    AUTO_FREE int *offered = xcalloc((size_t)room->count, sizeof(*offered));
    long capacity = 0;
    for (int i = 0; i < room->count; i++) {
        int slots = most[i] > 0 ? MIN(most[i], room_capacity(&room->hosts[i], request)) : 0;
        if (slots == 0)
            continue;
        capacity += slots;
        offered[offer->machine_count] = i;
        offer_host(offer, &room->hosts[i], request, slots, is_unbound);
    }
    if (capacity < request->rank_count)
        return NULL;
    struct job job = trial_job(request, is_unbound);
    struct error no_room;
    AUTO(layout) *layout = layout_plan(&job, offer, &no_room);
    if (!layout || is_crowded(layout))
        return NULL;

    SCOPED(claims) taken = {0};
    claims_add_layout(&taken, layout, &job, offer);
    AUTO(share) *share =
        NEW(share, inventory_create(&(struct host_set){0}), layout->rank_count, is_unbound);
    for (int node = 0; node < layout->node_count; node++) {
        int index = layout->nodes[node].machine;
        const struct host_room *host = &room->hosts[offered[index]];
        bool counts_cpus = is_unbound && request->cpus != CPUS_SHARED;
        if (counts_cpus && taken.items[node].cpu_count > host->cpu_count)
            return NULL;
        give_host(share, host, &offer->machines[index], layout->nodes[node].rank_count,
                  &taken.items[node]);
    }
    claims_add_all(claims, &taken);
    return TAKE(share);
}

static int narrow_to_package(struct host_room *host, int package)
{
    const struct hardware *hardware = host->machine->hardware;
    FOR_EACH (pu, hardware->pus, hardware->pu_count)
        if (pu->object[OBJECT_PACKAGE] != package)
            hwloc_bitmap_clr(host->cpus, (unsigned)pu->os_index);
    AUTO_BITMAP cores = cores_of(hardware, host->cpus);
    return host->cpu_count = MIN(host->cpu_count, hwloc_bitmap_weight(cores));
}

/* The fullest package that will do is taken, so that a larger job may still find an empty one. A
 * policy that names objects, and GPUs, need to see the whole host. */
struct share *room_fit_compactly(const struct host_room *host, const struct room_request *request,
                                 struct claims *claims)
{
    const struct job *job = request->job;
    if (room_capacity(host, request) < request->rank_count)
        return NULL;
    const struct hardware *hardware = host->machine->hardware;
    bool may_narrow = !host->is_only_counted && !job_uses_gpus(job) && job->role_count == 1 &&
                      job->placement.map_by.object == OBJECT_NODE;
    int last = may_narrow ? hardware->pus[hardware->pu_count - 1].object[OBJECT_PACKAGE] : -1;
    AUTO_BITMAP best_cpus = hwloc_bitmap_dup(host->cpus);
    struct host_room best = *host;
    for (int package = 0; package <= last; package++) {
        AUTO_BITMAP cpus = hwloc_bitmap_dup(host->cpus);
        struct host_room part = *host;
        part.cpus = cpus;
        if (narrow_to_package(&part, package) >= best.cpu_count ||
            room_capacity(&part, request) < request->rank_count)
            continue;
        hwloc_bitmap_copy(best_cpus, cpus);
        best.cpu_count = part.cpu_count;
    }
    best.cpus = best_cpus;
    return room_fit(&(struct room){&best, 1}, request, &request->rank_count, claims);
}

struct share *room_fit_evenly(const struct room *room, const struct room_request *request,
                              int nodes, struct claims *claims)
{
    AUTO_FREE int *most = xcalloc((size_t)room->count, sizeof(*most));
    int ranks = request->rank_count;
    for (int i = 0; i < room->count && nodes > 0; i++) {
        int part = howmany(ranks, nodes);
        if (room_capacity(&room->hosts[i], request) < part)
            continue;
        most[i] = part;
        ranks -= part;
        nodes--;
    }
    return ranks > 0 ? NULL : room_fit(room, request, most, claims);
}
