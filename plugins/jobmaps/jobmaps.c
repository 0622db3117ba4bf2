/* The table of job map sources, and what they all need. */
#include "jobmaps/jobmap.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

#include "layout/layout.h"
#include "util/env.h"
#include "util/text.h"

/* Innermost first: the ranks of an mpirun inherit the variables of the srun under its daemons. */
static const struct jobmap_source *const sources[] = {&pmi_source, &pmix_source, &slurm_source};

static const struct jobmap_source *offered_source(const struct strlist *env)
{
    /* Whatever else a rank of Hydra is offered describes Hydra's proxies. */
    if (env_get(env, "MPI_LOCALRANKID"))
        return pmi_source.is_offered(env) ? &pmi_source : NULL;
    for (size_t i = 0; i < LENGTH_OF(sources); i++)
        if (sources[i]->is_offered(env))
            return sources[i];
    return NULL;
}

bool jobmap_is_expected(const struct strlist *env)
{
    int size;
    return offered_source(env) || env_get(env, "PMI_PORT") || env_get(env, "PALS_RANKID") ||
           text_to_int(env_get(env, "FLUX_JOB_SIZE"), 2, INT_MAX, &size) ||
           text_to_int(env_get(env, "PMI_SIZE"), 2, INT_MAX, &size) ||
           text_to_int(env_get(env, "OMPI_COMM_WORLD_SIZE"), 2, INT_MAX, &size);
}

/* Launchers number nodes by name or by allocation, so that rank 0 may be on any of them. */
static void number_nodes_by_lowest_rank(struct jobmap *map)
{
    AUTO_FREE int *order_seen = xcalloc((size_t)map->size, sizeof(int));
    map->node_count = 0;
    for (int rank = 0; rank < map->size; rank++) {
        int *order = &order_seen[map->node_of_rank[rank]];
        if (*order == 0)
            *order = ++map->node_count;
        map->node_of_rank[rank] = *order - 1;
    }
}

void jobmap_place_by_host(struct jobmap *map, const struct strlist *host_of_rank)
{
    AUTO(layout) *hosts = layout_create(0);
    json_auto_t *known = json_object();
    free(map->node_of_rank);
    map->node_of_rank = xcalloc((size_t)map->size, sizeof(int));
    for (int rank = 0; rank < map->size; rank++)
        map->node_of_rank[rank] = layout_node_of_host(hosts, known, host_of_rank->items[rank]);
    map->node_count = hosts->node_count;
}

struct jobmap *jobmap_open(struct strlist *env, struct error *error)
{
    const struct jobmap_source *source = offered_source(env);
    if (!source) {
        fail(error, EXIT_INTERNAL,
             "the launcher offers no job map through PMIx, PMI_FD or a Slurm step\n"
             "  make the launcher start dlaunch-shim directly, or let dlaunch start the ranks;\n"
             "  with no launcher, unset PMI_PORT, PMI_SIZE and OMPI_COMM_WORLD_SIZE, or "
             "FLUX_JOB_SIZE or PALS_RANKID");
        return NULL;
    }
    struct jobmap *map = NEW(jobmap, .source = source);
    if (source->open(map, env, error) < 0) {
        jobmap_close(map, false);
        return NULL;
    }
    if (map->node_of_rank)
        number_nodes_by_lowest_rank(map);
    return map;
}

int jobmap_find_contact(struct jobmap *map, struct error *error)
{
    return map->contact_host ? 0 : map->source->find_contact_host(map, error);
}

void jobmap_abort(const struct jobmap *map, int exit_code)
{
    if (map->source->abort)
        map->source->abort(exit_code);
}

void jobmap_close(struct jobmap *map, bool finalize)
{
    if (!map)
        return;
    if ((finalize || map->always_finalizes) && map->source->finalize)
        map->source->finalize();
    free(map->node_of_rank);
    free(map->job_id);
    free(map->contact_host);
    free(map->secret);
    free(map);
}
