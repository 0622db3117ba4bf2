/* Spells out what each process of a host has, in the terms that the rest of dlaunch needs. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "layout/host_plan.h"

/* What a seat depends on beyond its own process. */
struct host_usage {
    const struct host_plan *plan;
    const struct hardware *hardware;
    long cpus_asked;
    int *core_users;
    int *nic_users;
    int *gpu_order; /* every allowed GPU, by the local rank that has it; NULL if none has any */
};

static void host_usage_clear(struct host_usage *usage)
{
    free(usage->core_users);
    free(usage->nic_users);
    free(usage->gpu_order);
}

static int *order_gpus(const struct host_plan *plan)
{
    AUTO_FREE int *order = xcalloc((size_t)plan->view->gpu_count, sizeof(*order));
    AUTO_BITMAP unlisted = hwloc_bitmap_dup(plan->view->gpus);
    int count = 0;
    FOR_EACH (process, plan->processes, plan->count) {
        if (!process->gpus)
            continue;
        AUTO_BITMAP fresh = bitmap_take(unlisted, process->gpus, INT_MAX);
        FOR_EACH_BIT (gpu, fresh)
            order[count++] = gpu;
    }
    if (count == 0)
        return NULL;
    FOR_EACH_BIT (gpu, unlisted)
        order[count++] = gpu;
    return TAKE(order);
}

static struct host_usage usage_of(const struct host_plan *plan)
{
    const struct hardware *hardware = plan->view->hardware;
    struct host_usage usage = {
        .plan = plan,
        .hardware = hardware,
        .cpus_asked = host_plan_cpus_asked(plan),
        .core_users = xcalloc(BITMAP_LIMIT + 1, sizeof(int)),
        .nic_users = xcalloc((size_t)hardware->nic_count, sizeof(int)),
        .gpu_order = order_gpus(plan),
    };
    FOR_EACH (process, plan->processes, plan->count) {
        if (!process->pus)
            continue;
        AUTO_BITMAP cores = hardware_objects_of(hardware, process->pus, OBJECT_CORE);
        FOR_EACH_BIT (core, cores)
            usage.core_users[core]++;
    }
    return usage;
}

/* Ranks divide the quota as they ask for CPUs. */
static double part_of_quota(const struct host_usage *usage, const struct placed_process *process)
{
    return (double)usage->plan->view->cpu_quota * group_cpus(process->group) /
           (double)usage->cpus_asked;
}

static int core_share_of(const struct host_usage *usage, const struct placed_process *process)
{
    const struct view *view = usage->plan->view;
    double share = 0;
    if (process->pus) {
        AUTO_BITMAP cores = hardware_objects_of(view->hardware, process->pus, OBJECT_CORE);
        FOR_EACH_BIT (core, cores)
            share += 1.0 / usage->core_users[core];
    } else {
        int usable = MIN(view->granted_cpus, view->objects[OBJECT_CORE].count);
        share = (double)usable / usage->plan->count;
    }
    if (view->cpu_quota)
        share = MIN(share, part_of_quota(usage, process));
    share += 1e-6; /* so that three thirds make a whole */
    int asked = process->group->cpus_per_rank ? process->group->cpus_per_rank : view->largest_share;
    if (asked > 0 && share > asked)
        return asked;
    return share < 1 ? 1 : (int)share;
}

static char *whole_cores_of(const struct hardware *hardware, hwloc_const_bitmap_t pus)
{
    AUTO_BITMAP cores = hardware_objects_of(hardware, pus, OBJECT_CORE);
    int threads = 0;
    for (int pu = 0; pu < hardware->pu_count; pu++)
        threads += hwloc_bitmap_isset(cores, (unsigned)hardware->pus[pu].object[OBJECT_CORE]);
    return threads == hwloc_bitmap_weight(pus) ? bitmap_text(cores) : NULL;
}

static char *numa_domains_of(const struct hardware *hardware, hwloc_const_bitmap_t pus)
{
    AUTO_BITMAP domains = hwloc_bitmap_alloc();
    FOR_EACH_BIT (pu, pus)
        if (hardware->pus[pu].numa_os_index >= 0)
            hwloc_bitmap_set(domains, (unsigned)hardware->pus[pu].numa_os_index);
    return hwloc_bitmap_iszero(domains) ? NULL : bitmap_text(domains);
}

static void describe_binding(struct seat *seat, const struct hardware *hardware,
                             hwloc_const_bitmap_t pus)
{
    AUTO_BITMAP cpus = hardware_cpus_of(hardware, pus);
    seat->pus = bitmap_text(pus);
    seat->cpus = bitmap_text(cpus);
    seat->cores = whole_cores_of(hardware, pus);
    seat->numa = numa_domains_of(hardware, pus);
}

/* Lists all GPUs so that the process's own k GPUs start at position LOCAL_RANK x k, wrapping around
 * the end. If all ranks have equally many GPUs, the host's order already does that. */
static char *list_all_gpus(const struct host_usage *usage, const struct placed_process *process)
{
    int count = usage->plan->view->gpu_count;
    AUTO_FREE int *order = xmemdup(usage->gpu_order, (size_t)count * sizeof(*order));
    if (process->gpus) {
        long place = (process - usage->plan->processes) * hwloc_bitmap_weight(process->gpus);
        FOR_EACH_BIT (gpu, process->gpus) {
            int old_place = 0;
            while (order[old_place] != gpu)
                old_place++;
            order[old_place] = order[place % count];
            order[place++ % count] = gpu;
        }
    }
    struct buffer text = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&text, "%s%d", i ? "," : "", order[i]);
    return buffer_take(&text);
}

/* A process with GPUs gets the NIC of its first GPU. Any other gets the NIC nearest to its cores,
 * and processes take turns among NICs that are equally near. */
static int nearest_nic(struct host_usage *usage, const struct placed_process *process)
{
    const struct hardware *hardware = usage->hardware;
    if (process->gpus)
        return hardware->gpus[hwloc_bitmap_first(process->gpus)].nic;
    hwloc_const_bitmap_t pus = process->pus ? process->pus : usage->plan->view->pus;
    struct locality cores = {hwloc_bitmap_first(pus), hwloc_bitmap_last(pus)};
    int best = -1;
    long best_score = LONG_MAX;
    for (int nic = 0; nic < hardware->nic_count; nic++) {
        long distance = hardware_distance(hardware, cores, hardware->nics[nic].locality);
        long score = distance * usage->plan->count + usage->nic_users[nic];
        if (score < best_score) {
            best = nic;
            best_score = score;
        }
    }
    return best;
}

static void describe_devices(struct seat *seat, struct host_usage *usage,
                             const struct placed_process *process,
                             const struct placement *placement)
{
    int nic = nearest_nic(usage, process);
    if (nic >= 0) {
        seat->nic = xstrdup(usage->hardware->nics[nic].name);
        usage->nic_users[nic]++;
    }
    if (!usage->gpu_order)
        return;
    seat->gpu_vendor = usage->hardware->gpu_vendor;
    seat->gpus = process->gpus ? bitmap_text_of_each(process->gpus) : NULL;
    if (placement->gpu_mask == GPU_MASK_NODE)
        seat->visible_gpus = list_all_gpus(usage, process);
    else
        seat->visible_gpus = xstrdup(seat->gpus ? seat->gpus : "");
}

static void warn_of_wrapping(struct layout *layout, const struct host_plan *plan, int local_rank)
{
    hwloc_const_bitmap_t gpus = plan->processes[local_rank].gpus;
    if (gpus && (local_rank + 1L) * hwloc_bitmap_weight(gpus) > plan->view->gpu_count)
        layout_warn(
            layout,
            "%s has %d GPU%s, too few for local rank %d to find its own by LOCAL_RANK\n"
            "  have the program take that index modulo %d, or set placement.gpu_mask to rank",
            plan->view->machine->host.name, plan->view->gpu_count, plural(plan->view->gpu_count),
            local_rank, plan->view->gpu_count);
}

void seat_host(struct host_plan *plan, const struct placement *placement, struct layout *layout)
{
    SCOPED(host_usage) usage = usage_of(plan);
    plan->first_seat = layout->seat_count;
    for (int local_rank = 0; local_rank < plan->count; local_rank++) {
        const struct placed_process *process = &plan->processes[local_rank];
        struct seat *seat = layout_add_seat(layout, &(struct seat){0});
        seat->binding = process->binding;
        seat->placed = process->placed;
        if (process->binding != BINDING_GIVEN)
            seat->object =
                plan->view->objects[placement->map_by.object].items[process->object].number;
        seat->restricted = usage.hardware->restricted;
        seat->threads = process->threads;
        seat->core_share = process->threads ? process->threads : core_share_of(&usage, process);
        if (process->pus || plan->view->narrowed)
            describe_binding(seat, usage.hardware, process->pus ? process->pus : plan->view->pus);
        describe_devices(seat, &usage, process, placement);
        if (placement->gpu_mask == GPU_MASK_NODE && !process->keeps_mask)
            warn_of_wrapping(layout, plan, local_rank);
    }
}
