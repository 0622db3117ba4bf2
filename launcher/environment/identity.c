#include "environment/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "lib/taskmap.h"
#include "util/env.h"
#include "util/file.h"

/* Well below the kernel's limit, since all variables and arguments share about 2 MB. */
enum { LONGEST_INLINE_VALUE = 32 * 1024 };

const char *const identity_variables[] = {
    "RANK",
    "WORLD_SIZE",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "NODE_RANK",
    "NNODES",
    "CROSS_RANK",
    "CROSS_SIZE",
    "ROLE_NAME",
    "ROLE_RANK",
    "ROLE_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "DLAUNCH_JOB_ID",
    "DLAUNCH_RESTART_COUNT",
    "DLAUNCH_HOSTS",
    "DLAUNCH_HOSTS_FILE",
    "DLAUNCH_TASKMAP*",
    "DLAUNCH_LOCAL_PEERS*",
    "DLAUNCH_GPUS",
    "DLAUNCH_NIC",
    CHOSEN_VARIABLE,
    NULL,
};

/* The defaults that dlaunch chose for the outer rank are removed too. A variable whose value has
 * changed since then is the user's, and stays. */
void identity_forget(struct strlist *env)
{
    const char *list = env_get(env, CHOSEN_VARIABLE);
    SCOPED(strlist) chosen = strlist_of_pieces(list ? list : "", ",");
    for (int i = 0; i < chosen.count; i++) {
        int index = strlist_find(env, chosen.items[i]);
        if (index >= 0)
            strlist_remove(env, index);
    }
    env_unset_matching(env, identity_variables);
    for (int i = 0; frameworks[i]; i++)
        env_unset_matching(env, frameworks[i]->identity_variables);
}

static int count_above(const int *values, int count, int threshold)
{
    int above = 0;
    for (int i = 0; i < count; i++)
        above += values[i] > threshold;
    return above;
}

/* A node has a rank at local position N once it has more than N ranks. */
static void locate_on_nodes(struct identity *identity, const struct taskmap *map)
{
    int rank = identity->world.index;
    int node = map->node_of_rank[rank];
    AUTO_FREE int *ranks_on = xcalloc((size_t)map->node_count, sizeof(int));
    for (int other = 0; other < map->size; other++) {
        if (other == rank) {
            identity->local.index = ranks_on[node];
            identity->cross.index = count_above(ranks_on, map->node_count, ranks_on[node]);
        }
        ranks_on[map->node_of_rank[other]]++;
    }
    identity->local.count = ranks_on[node];
    identity->cross.count = count_above(ranks_on, map->node_count, identity->local.index);
    identity->node = (struct position){node, map->node_count};
}

static void locate_in_roles(struct identity *identity)
{
    int index = identity->world.index;
    const struct world_role *role = identity->roles;
    for (; index >= role->ranks; role++)
        index -= role->ranks;
    identity->role = role;
    identity->in_role = (struct position){index, role->ranks};
}

/* A long value goes into a nameless file, which NAME_FILE reaches through this process. So it needs
 * no folder, leaves nothing behind, and outlives whatever descriptors the program closes. */
static int export_any_length(struct strlist *env, const char *name, const char *value,
                             struct error *error)
{
    size_t length = strlen(value);
    if (length <= LONGEST_INLINE_VALUE) {
        env_set(env, name, value);
        return 0;
    }
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || write_fully(fd, value, length) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return fail(error, EXIT_INTERNAL, "cannot store the %zu bytes of %s in memory: %s", length,
                    name, strerror(errno));
    AUTO_FREE char *file_variable = xasprintf("%s_FILE", name);
    env_setf(env, file_variable, "/proc/%d/fd/%d", getpid(), take_fd(&fd));
    return 0;
}

static void export_position(struct strlist *env, const char *index_name, const char *count_name,
                            struct position position)
{
    env_setf(env, index_name, "%d", position.index);
    env_setf(env, count_name, "%d", position.count);
}

static void export_identity(struct strlist *env, const struct identity *identity)
{
    export_position(env, "RANK", "WORLD_SIZE", identity->world);
    export_position(env, "LOCAL_RANK", "LOCAL_WORLD_SIZE", identity->local);
    export_position(env, "NODE_RANK", "NNODES", identity->node);
    export_position(env, "CROSS_RANK", "CROSS_SIZE", identity->cross);
    export_position(env, "ROLE_RANK", "ROLE_WORLD_SIZE", identity->in_role);
    env_set(env, "ROLE_NAME", identity->role->name);
    env_set(env, "MASTER_ADDR", identity->master_addr);
    env_setf(env, "MASTER_PORT", "%d", identity->master_port);
    env_set(env, "DLAUNCH_JOB_ID", identity->job_id);
    env_setf(env, "DLAUNCH_RESTART_COUNT", "%d", identity->restart_count);
}

int identity_export(struct identity *identity, const struct world *world, int rank,
                    struct strlist *env, struct error *error)
{
    SCOPED(taskmap) map = {0};
    if (taskmap_decode(&map, world->taskmap) < 0 || map.size != world->size || rank >= map.size)
        return fail(error, EXIT_INTERNAL, "the task map has no rank %d of %d", rank, world->size);
    *identity = (struct identity){
        .job_id = world->job_id,
        .world = {rank, world->size},
        .roles = world->roles,
        .role_count = world->role_count,
        .master_addr = world->master_addr,
        .master_port = world->master_port,
        .endpoints = &world->endpoints,
        .restart_count = world->restart_count,
        .max_restarts = world->max_restarts,
        .is_preview = world->is_preview,
    };
    locate_on_nodes(identity, &map);
    locate_in_roles(identity);
    export_identity(env, identity);
    AUTO_BITMAP local_ranks = hwloc_bitmap_alloc();
    for (int other = 0; other < map.size; other++)
        if (map.node_of_rank[other] == identity->node.index)
            hwloc_bitmap_set(local_ranks, (unsigned)other);
    AUTO_FREE char *peers = bitmap_text(local_ranks);
    if (export_any_length(env, "DLAUNCH_LOCAL_PEERS", peers, error) < 0 ||
        export_any_length(env, "DLAUNCH_HOSTS", world->hosts, error) < 0)
        return -1;
    return export_any_length(env, "DLAUNCH_TASKMAP", world->taskmap, error);
}
