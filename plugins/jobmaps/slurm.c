/* The job map from the variables of a Slurm step. They list the step's hosts, but which ranks are
 * on the others is not among them, nor does it follow under `-m plane` or `-m arbitrary`. */
#include "jobmaps/jobmap.h"

#include <limits.h>

#include "spec/job.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/text.h"

/* A batch script has no step number, and the shell of salloc has one beyond an int. */
static bool is_offered(const struct strlist *env)
{
    int step;
    return text_to_int(env_get(env, "SLURM_STEP_ID"), 0, INT_MAX, &step) &&
           env_get(env, "SLURM_STEP_NODELIST") && env_get(env, "SLURM_JOB_ID");
}

static int open_map(struct jobmap *map, struct strlist *env, struct error *error)
{
    SCOPED(strlist) hosts = {0};
    if (hostlist_expand(env_get(env, "SLURM_STEP_NODELIST"), &hosts, error) < 0)
        return -1;
    int node;
    int local_rank;
    if (!text_to_int(env_get(env, "SLURM_STEP_NUM_TASKS"), 1, RANK_LIMIT, &map->size) ||
        !text_to_int(env_get(env, "SLURM_PROCID"), 0, map->size - 1, &map->rank) ||
        !text_to_int(env_get(env, "SLURM_NODEID"), 0, hosts.count - 1, &node) ||
        !text_to_int(env_get(env, "SLURM_LOCALID"), 0, map->size - 1, &local_rank))
        return fail(
            error, EXIT_INTERNAL,
            "SLURM_PROCID, SLURM_NODEID and SLURM_LOCALID do not fit this step\n"
            "  start dlaunch-shim directly with srun, and leave those variables as they are");
    map->node_count = hosts.count;
    map->job_id = xasprintf("%s.%s", env_get(env, "SLURM_JOB_ID"), env_get(env, "SLURM_STEP_ID"));
    map->is_contact = node == 0 && local_rank == 0;
    map->contact_host = xstrdup(hosts.items[0]);
    return 0;
}

const struct jobmap_source slurm_source = {
    .is_offered = is_offered,
    .open = open_map,
};
