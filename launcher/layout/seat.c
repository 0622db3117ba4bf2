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
};

static void host_usage_clear(struct host_usage *usage)
{
    free(usage->core_users);
    free(usage->nic_users);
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

static void describe_nic(struct seat *seat, struct host_usage *usage,
                         const struct placed_process *process)
{
    int nic = nearest_nic(usage, process);
    if (nic >= 0) {
        seat->nic = xstrdup(usage->hardware->nics[nic].name);
        usage->nic_users[nic]++;
    }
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
        describe_nic(seat, &usage, process);
    }
    gpu_lists_write(plan, placement, layout);
}
