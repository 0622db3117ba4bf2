/* The table of frameworks; and Gloo and NCCL, through which their ranks talk to each other. */
#include "frameworks/framework.h"
#include "util/env.h"

#include <strings.h>

const struct framework *const frameworks[] = {
    &torch_framework, &tensorflow_framework, &jax_framework, &accelerate_cpu_framework, NULL,
};

const struct framework *framework_find(const char *name, struct error *error)
{
    for (int i = 0; frameworks[i]; i++)
        if (strcasecmp(frameworks[i]->name, name) == 0)
            return frameworks[i];
    fail(error, EXIT_USAGE, "unknown framework \"%s\"\n  choose from", name);
    for (int i = 0; frameworks[i]; i++)
        error_append(error, "%s %s", i ? "," : "", frameworks[i]->name);
    return NULL;
}

bool frameworks_want_endpoints(const struct strlist *names, int rank_count)
{
    for (int i = 0; i < names->count; i++) {
        const struct framework *framework = framework_find(names->items[i], &(struct error){0});
        if (framework && framework->wants_endpoints)
            return rank_count <= ENDPOINT_LIMIT;
    }
    return false;
}

void collectives_use_interface(struct strlist *env, const char *interface)
{
    env_set(env, "GLOO_SOCKET_IFNAME", interface);
    /* Without the sign it is a prefix, and ib1 would match ib10. */
    env_setf(env, "NCCL_SOCKET_IFNAME", "=%s", interface);
}

void collectives_avoid_host_name(struct strlist *env, const char *interface)
{
    env_set_default(env, "GLOO_SOCKET_IFNAME", interface);
}
