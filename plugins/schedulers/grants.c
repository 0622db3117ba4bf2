#include "schedulers/grants.h"

#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "hardware/discovery.h"

#define START_UNBOUND                                                                              \
    "  start dlaunch with no binding of its own, as from taskset or srun --cpu-bind"

#define TOO_MANY_GPUS                                                                              \
    "  the others may belong to other jobs: use a launcher that starts ranks through the "         \
    "scheduler,\n  or request all of each host's GPUs"
#define MIG_ADVICE "MIG instances, which dlaunch cannot place: remove placement.gpus_per_rank"

enum { SYSTEM_SHARE_DIVISOR = 8 };

/* With every thread of a core, since a scheduler may count them all and let the job use one. */
static int count_cpus_shown(const struct machine *machine)
{
    const struct hardware *hardware = machine->hardware;
    AUTO_BITMAP pus = hardware_pus_of(hardware, machine->allowed_cpus);
    AUTO_BITMAP cores = hardware_objects_of(hardware, pus, OBJECT_CORE);
    int count = 0;
    for (int i = 0; i < hardware->pu_count; i++)
        count += hwloc_bitmap_isset(cores, (unsigned)hardware->pus[i].object[OBJECT_CORE]);
    return count;
}

/* hwloc then shows another machine's CPUs, on which this one's affinity says nothing. */
static bool hardware_is_only_described(void)
{
    return !discovery_is_real() && !getenv("HWLOC_THISSYSTEM");
}

/* A count of all the host's CPUs may include a few that the site keeps for the system. A binding to
 * a socket or to a task's cores hides many more. */
static bool lacks_only_system_cpus(const struct machine *machine, int shown)
{
    int all = machine->hardware->pu_count;
    return machine->host.granted_cpus == all && all - shown <= all / SYSTEM_SHARE_DIVISOR;
}

static int check_cpus(const struct machine *machine, const char *scheduler, struct error *error)
{
    int granted = machine->host.granted_cpus;
    int shown = count_cpus_shown(machine);
    /* Some sites hand out more CPUs than a host has; the number then says nothing of the host. */
    if (shown >= granted || granted > machine->hardware->pu_count)
        return 0;
    if (lacks_only_system_cpus(machine, shown))
        return 0;
    return fail(error, EXIT_INTERNAL,
                "%s granted %d CPUs on %s, but the ranks there can use only %d\n" START_UNBOUND
                ";\n  or set placement.oversubscribe",
                scheduler, granted, machine->host.name, shown);
}

/* From a shell outside of the job's hosts, the scheduler's list cannot be seen. */
static const char *advise_on_too_few_gpus(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (list && strstr(list, "MIG-"))
        return "  the job was granted " MIG_ADVICE;
    return "  leave the list of GPUs, such as CUDA_VISIBLE_DEVICES, as the scheduler has set it;\n"
           "  or the grant may be of " MIG_ADVICE;
}

/* A host that shows more GPUs than were granted shows those of another job. */
static int check_gpus(const struct machine *machine, int granted,
                      const struct allocation *allocation, struct error *error)
{
    const char *scheduler = allocation->scheduler->title;
    int shown = hwloc_bitmap_weight(machine->allowed_gpus);
    bool may_show_fewer = allocation->is_in_rank || allocation->gpus_may_be_shares;
    if (shown == granted || (shown < granted && may_show_fewer))
        return 0;
    return fail(error, EXIT_INTERNAL, "%s granted %d GPU%s on %s, but the ranks there see %d\n%s",
                scheduler, granted, plural(granted), machine->host.name, shown,
                shown < granted ? advise_on_too_few_gpus() : TOO_MANY_GPUS);
}

int grants_check(const struct job *job, const struct allocation *allocation,
                 const struct inventory *inventory, struct error *error)
{
    /* A launcher that binds the ranks itself hides the CPUs that it gave to none. */
    bool checks_cpus = !job->placement.oversubscribe && !placement_is_native(&job->placement);
    checks_cpus &= !hardware_is_only_described();
    /* A job that a rank starts has only that rank's CPUs and GPUs on the rank's host. */
    checks_cpus &= !allocation->is_in_rank;
    bool checks_gpus = allocation->granted_gpus && job_uses_gpus(job);
    int position = 0;
    for (int i = 0; allocation->scheduler && i < inventory->machine_count; i++) {
        const struct machine *machine = &inventory->machines[i];
        const char *scheduler = allocation->scheduler->title;
        /* A share of a host was cut from one that has been checked. */
        if (!machine->hardware || machine->given_gpus)
            continue;
        position = host_set_find(&allocation->hosts, machine->host.name, position);
        if (checks_gpus && position >= 0 && !allocation->hosts.items[position].is_whole &&
            check_gpus(machine, allocation->granted_gpus[position], allocation, error) < 0)
            return -1;
        if (checks_cpus && check_cpus(machine, scheduler, error) < 0)
            return -1;
    }
    return 0;
}
