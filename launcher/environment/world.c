#include "environment/world.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "environment/own_threads.h"
#include "lib/taskmap.h"
#include "util/hostlist.h"

char *world_encode_taskmap(const int *node_of_rank, int size)
{
    char *text = taskmap_encode(node_of_rank, size);
    if (!text)
        exit(error_print(&(struct error){.exit_code = EXIT_INTERNAL, .text = "out of memory"}));
    return text;
}

static char *taskmap_of(const struct layout *layout)
{
    AUTO_FREE int *node_of_rank = xcalloc((size_t)layout->rank_count, sizeof(int));
    for (int rank = 0; rank < layout->rank_count; rank++)
        node_of_rank[rank] = layout->ranks[rank].node;
    return world_encode_taskmap(node_of_rank, layout->rank_count);
}

struct world *world_create(const struct job *job, const struct layout *layout, const char *job_id)
{
    SCOPED(strlist) hosts = {0};
    layout_list_hosts(layout, &hosts);
    struct world *world =
        NEW(world, .job_id = xstrdup(job_id), .size = layout->rank_count,
            .taskmap = taskmap_of(layout), .hosts = hostlist_compress(&hosts),
            .max_restarts = job->restarts, .frameworks_stated = job->frameworks_stated,
            .inherits_threads = job->placement.omp_threads == OMP_THREADS_INHERIT,
            .frameworks = strlist_copy(job->frameworks.items),
            .omp_places = xstrdup_or_null(job->placement.omp_places),
            .omp_proc_bind = xstrdup_or_null(job->placement.omp_proc_bind));
    for (int i = 0; i < job->role_count; i++)
        *ARRAY_ADD(world->roles, world->role_count) = (struct world_role){
            .name = xstrdup(job->roles[i].name),
            .ranks = job->role_count == 1 ? world->size : job->roles[i].ranks,
            .states_own_threads = role_states_own_threads(&job->roles[i]),
        };
    return world;
}

void world_destroy(struct world *world)
{
    if (!world)
        return;
    for (int i = 0; i < world->role_count; i++)
        free(world->roles[i].name);
    free(world->roles);
    free(world->job_id);
    free(world->taskmap);
    free(world->hosts);
    free(world->master_addr);
    free(world->omp_places);
    free(world->omp_proc_bind);
    strlist_clear(&world->endpoints);
    strlist_clear(&world->frameworks);
    free(world);
}

void world_add_endpoint(struct world *world, const char *address, int port)
{
    strlist_addf(&world->endpoints, strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}

static void transfer(struct wire *wire, struct world *world)
{
    wire_text(wire, &world->job_id);
    wire_int(wire, &world->size, 1, RANK_LIMIT);
    wire_text(wire, &world->taskmap);
    wire_text(wire, &world->hosts);
    wire_text(wire, &world->master_addr);
    wire_int(wire, &world->master_port, 0, UINT16_MAX);
    wire_strlist(wire, &world->endpoints);
    wire->failed |= world->endpoints.count != 0 && world->endpoints.count != world->size;
    wire_int(wire, &world->restart_count, 0, INT_MAX);
    wire_int(wire, &world->max_restarts, 0, INT_MAX);
    wire_strlist(wire, &world->frameworks);
    wire_bool(wire, &world->frameworks_stated);
    wire_bool(wire, &world->inherits_threads);
    wire_bool(wire, &world->keeps_step_variables);
    wire_optional_text(wire, &world->omp_places);
    wire_optional_text(wire, &world->omp_proc_bind);

    int unassigned = world->size;
    WIRE_ARRAY(wire, world->roles, world->role_count, RANK_LIMIT);
    for (int i = 0; i < world->role_count; i++) {
        wire_text(wire, &world->roles[i].name);
        wire_int(wire, &world->roles[i].ranks, 0, unassigned);
        wire_bool(wire, &world->roles[i].states_own_threads);
        unassigned -= world->roles[i].ranks;
    }
    wire->failed |= unassigned != 0;
}

void world_pack(const struct world *world, struct buffer *out)
{
    transfer(WIRE_TO(out), (struct world *)world);
}

struct world *world_unpack(struct wire *in)
{
    AUTO(world) *world = xcalloc(1, sizeof(*world));
    transfer(in, world);
    return in->failed ? NULL : TAKE(world);
}
