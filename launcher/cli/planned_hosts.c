#include "cli/planned_hosts.h"

#include "hardware/discovery.h"
#include "layout/file/file.h"
#include "run/hosts/planning.h"
#include "run/observers/observers.h"
#include "run/prepare/job_hosts.h"
#include "util/text.h"

/* Hosts that are only described need no names: a job may count them, or its layout name them. */
static int invent_hosts(struct job *job, const struct strlist *env, struct error *error)
{
    SCOPED(allocation) allocation = {0};
    if (allocation_read(&allocation, env, error) < 0)
        return -1;
    if (!allocation.scheduler && !job->hosts.count && hosts_take_default(job, env, error) < 0)
        return -1;
    if (allocation.scheduler || job->hosts.count > 0)
        return 0;
    if (!job->placement.layout) {
        for (int node = 0; node == 0 || node < job->nodes; node++) {
            AUTO_FREE char *name = xasprintf("node%d", node);
            host_set_add(&job->hosts, name, 0);
        }
        return 0;
    }
    const struct layout *recorded = layout_recorded_for(job, error);
    for (int node = 0; recorded && node < recorded->node_count; node++)
        host_set_add(&job->hosts, recorded->nodes[node].host, 0);
    return recorded ? 0 : -1;
}

static int describe_inventory(struct inventory *inventory, const char *topology,
                              const struct strlist *env, struct error *error)
{
    SCOPED(discovery) found = {0};
    if (discover_description(&found, topology, env, error) < 0)
        return -1;
    const struct hardware *hardware = inventory_add_kind(inventory, TAKE(found.hardware));
    for (int i = 0; i < inventory->machine_count; i++)
        machine_describe(&inventory->machines[i], hardware, found.allowed_cpus, found.allowed_gpus);
    return 0;
}

struct inventory *find_inventory(struct job *job, const char *topology, const struct strlist *env,
                                 struct error *error)
{
    SCOPED(allocation) allocation = {0};
    if ((topology && invent_hosts(job, env, error) < 0) ||
        hosts_resolve(job, env, &allocation, error) < 0)
        return NULL;
    AUTO(inventory) *inventory = inventory_create(&job->hosts);
    int status = topology ? describe_inventory(inventory, topology, env, error)
                          : survey_inventory(job, &allocation, inventory, survey_observers, error);
    return status < 0 ? NULL : TAKE(inventory);
}
