/* JAX, for jax.distributed.initialize() with no arguments. JAX has no rank variable of its own, so
 * every launcher is made to look like the one that it understands best, Open MPI 4. */
#include "frameworks/framework.h"

#include <string.h>

#include "util/env.h"
#include "util/text.h"

/* JAX counts among the visible devices, and would otherwise take the one at the local rank. */
static void name_own_devices(const struct seat *seat, struct strlist *env)
{
    SCOPED(strlist) own = strlist_of_pieces(seat->gpus, ",");
    SCOPED(strlist) visible = strlist_of_pieces(seat->visible_gpus, ",");
    SCOPED(strlist) positions = {0};
    for (int i = 0; i < own.count; i++)
        strlist_addf(&positions, "%d", strlist_find(&visible, own.items[i]));
    AUTO_FREE char *list = strlist_join(&positions, ",");
    env_set(env, "JAX_LOCAL_DEVICE_IDS", list);
}

static int describe(const struct identity *identity, struct strlist *env, struct error *error)
{
    (void)error;
    bool is_ipv6 = strchr(identity->master_addr, ':');
    env_setf(env, "JAX_COORDINATOR_ADDRESS", is_ipv6 ? "[%s]:%d" : "%s:%d", identity->master_addr,
             identity->master_port);
    env_set_default(env, "OMPI_MCA_orte_hnp_uri", "");
    env_setf(env, "OMPI_COMM_WORLD_RANK", "%d", identity->world.index);
    env_setf(env, "OMPI_COMM_WORLD_SIZE", "%d", identity->world.count);
    env_setf(env, "OMPI_COMM_WORLD_LOCAL_RANK", "%d", identity->local.index);
    if (identity->seat && identity->seat->gpus && identity->seat->visible_gpus)
        name_own_devices(identity->seat, env);
    return 0;
}

const struct framework jax_framework = {
    .name = "jax",
    .identity_variables = NAMES("JAX_COORDINATOR_ADDRESS"),
    .describe = describe,
};
