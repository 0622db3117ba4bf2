#include "schedulers/origin_gpus.h"

#include <stdlib.h>

#include "util/env.h"
#include "util/text.h"

static const char *const list_names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                         "HIP_VISIBLE_DEVICES",  "GPU_DEVICE_ORDINAL",
                                         "ZE_AFFINITY_MASK",     NULL};

bool origin_gpus_are_listed(const struct strlist *env)
{
    for (const char *const *name = list_names; *name; name++)
        if (env_get(env, *name))
            return true;
    return false;
}

/* Where the scheduler counts no GPUs, a list of numbers is the user's, and may suit every host. */
static bool is_true_only_here(const struct allocation *allocation, const char *entry)
{
    return allocation->scheduler && env_matches(entry, list_names) &&
           (allocation->granted_gpus || text_contains_any(entry, NAMES("GPU-", "MIG-")));
}

struct strlist origin_gpus_list(const struct allocation *allocation, const struct strlist *env)
{
    SCOPED(strlist) launchers = strlist_copy(env->items);
    strlist_extend(&launchers, allocation->launcher_env.items);
    struct strlist lists = {0};
    for (int i = 0; i < launchers.count; i++)
        if (is_true_only_here(allocation, launchers.items[i]))
            env_put(&lists, launchers.items[i]);
    return lists;
}

void origin_gpus_hide(const struct allocation *allocation, struct strlist *env)
{
    for (int i = env->count - 1; i >= 0; i--)
        if (is_true_only_here(allocation, env->items[i]))
            strlist_remove(env, i);
}

/* Slurm may set only the list of the GPUs' own vendor. AMD's runtime would apply a second list to
 * what the first has left. */
void origin_gpus_restore(const struct strlist *lists)
{
    for (const char *const *name = list_names; *name; name++)
        if (getenv(*name))
            return;
    for (const char *const *name = list_names; *name; name++)
        if (env_get(lists, *name))
            setenv(*name, env_get(lists, *name), 1);
}
