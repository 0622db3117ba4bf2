#include "sweep/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "sharing/room.h"
#include "util/text.h"

/* The ranks of this job only start variants. They must hand on the caller's variables unchanged,
 * and may take as long to end as the variants do. */
static const char pool_job[] =
    "command: [dlaunch]\n"
    "ranks: 1\n"
    "workdir: /\n"
    "mpi: false\n"
    "frameworks: none\n"
    "stdin: none\n"
    "report: false\n"
    "grace: 30d\n"
    "output: {buffering: block}\n"
    "placement: {bind_to: none, omp_threads: inherit, oversubscribe: true}\n";

static bool sweep_uses_gpus(const struct sweep *sweep)
{
    FOR_EACH (shape, sweep->shapes, sweep->shape_count)
        if (job_uses_gpus(shape->job))
            return true;
    return false;
}

/* If some variant names no hosts, the pool is what such a job would get. */
static void add_named_hosts(struct host_set *hosts, const struct sweep *sweep)
{
    FOR_EACH (shape, sweep->shapes, sweep->shape_count)
        if (shape->job->hosts.count == 0)
            return;
    for (int i = 0; i < (sweep->hosts ? 1 : sweep->shape_count); i++) {
        const struct host_set *named = &sweep->shapes[i].job->hosts;
        for (int k = 0; k < named->count; k++)
            if (i == 0 || host_set_find(hosts, named->items[k].name, k) < 0)
                host_set_add_copy(hosts, &named->items[k]);
    }
}

struct job *pool_job_create(const struct sweep *sweep, struct error *error)
{
    const struct job *model = sweep->shapes->job;
    struct job *job = job_from_yaml(pool_job, error);
    if (!job)
        return NULL;
    add_named_hosts(&job->hosts, sweep);
    replace_text(&job->name, model->name);
    if (!sweep_varies(sweep, NAMES("launcher", "launcher.path", "launcher.args"))) {
        replace_text(&job->launcher.name, model->launcher.name);
        strlist_extend(&job->launcher.args, model->launcher.args.items);
    }
    replace_text(&job->launcher.shim, model->launcher.shim);
    replace_text(&job->network.interface, model->network.interface);
    job->network.port_range = model->network.port_range;
    job->placement.map_by.nolocal = model->placement.map_by.nolocal;
    job->start_timeout = model->start_timeout;
    job->host_timeout = model->host_timeout;
    /* So that the scheduler is asked which GPUs it has granted. */
    job->roles->gpus_per_rank = sweep_uses_gpus(sweep);
    return job;
}

static bool states_slots(const struct sweep *sweep)
{
    const struct host_set *named = &sweep->shapes->job->hosts;
    return named->count > 0 && named->items->slots;
}

void pool_settle_machine(struct machine *machine, const struct sweep *sweep)
{
    struct host *host = &machine->host;
    bool is_only_counted;
    int cpus = room_total_cpus(machine, &is_only_counted);
    /* A request for GPUs alone comes with one CPU, which the ranks on those GPUs then share. */
    int gpus = host->granted_cpus && sweep_uses_gpus(sweep)
                   ? hwloc_bitmap_weight(machine->allowed_gpus)
                   : 0;
    /* An allocation grants CPUs, which variants may cut into more ranks than it has slots. */
    bool ignores_slots = (host->granted_cpus || host->is_whole) && !states_slots(sweep);
    int slots = MAX(ignores_slots ? 0 : host->slots, gpus);
    if (slots > cpus)
        cpus = machine->counted_cpus = slots;
    int each = MAX(host->slots > 0 ? cpus / MAX(host->slots, gpus) : 1, 1);
    host->cpus_per_slot = host->cpus_per_slot ? MIN(host->cpus_per_slot, each) : each;
    if (ignores_slots)
        host->slots = 0;
}
