#include "hardware/gpu_mask.h"

#include <string.h>

#include "util/env.h"
#include "util/text.h"

#define HIP_MASK "HIP_VISIBLE_DEVICES"

static const struct gpu_runtime {
    const char *masks[3];      /* dlaunch sets the first */
    const char *order;         /* NAME=VALUE that makes it count in PCI order, or NULL */
    const char *overridden[3]; /* masks that it would apply on top of the first */
} runtimes[] = {
    [GPU_NVIDIA] = {.masks = {"CUDA_VISIBLE_DEVICES"}, .order = "CUDA_DEVICE_ORDER=PCI_BUS_ID"},
    [GPU_AMD] = {.masks = {"ROCR_VISIBLE_DEVICES", HIP_MASK},
                 .overridden = {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}},
    /* Intel's driver sorts cards by PCI address in any case. With 1 it would put graphics built
     * into the processor before them, and dlaunch does not count those. */
    [GPU_INTEL] = {.masks = {"ZE_AFFINITY_MASK"}, .order = "ZE_ENABLE_PCI_ID_DEVICE_ORDER=0"},
};

const char *gpu_mask_name(enum gpu_vendor vendor)
{
    return runtimes[vendor].masks[0];
}

/* The driver's default is FLAT on the only cards that have several tiles. A mask such as "0.1" has
 * a meaning only under COMPOSITE. */
const char *gpu_mask_intel_hierarchy(const struct strlist *env)
{
    const char *stated = env_get(env, INTEL_HIERARCHY);
    if (stated && text_is_one_of(stated, NAMES("FLAT", "COMBINED", "COMPOSITE")))
        return stated;
    const char *mask = env_get(env, gpu_mask_name(GPU_INTEL));
    return mask && strchr(mask, '.') ? "COMPOSITE" : "FLAT";
}

bool gpu_mask_counts_tiles(const struct strlist *env)
{
    return strcmp(gpu_mask_intel_hierarchy(env), "COMPOSITE") != 0;
}

/* Where the inherited mask grants only some tiles of a card, the new mask grants no more. */
static char *keep_granted_tiles(const char *cards, const char *inherited)
{
    SCOPED(strlist) wanted = strlist_of_pieces(cards, ",");
    SCOPED(strlist) granted = strlist_of_pieces(inherited, ", ");
    SCOPED(strlist) entries = {0};
    for (int i = 0; i < wanted.count; i++) {
        AUTO_FREE char *prefix = xasprintf("%s.", wanted.items[i]);
        bool is_whole = strlist_find(&granted, wanted.items[i]) >= 0;
        int before = entries.count;
        for (int j = 0; !is_whole && j < granted.count; j++)
            if (text_starts_with(granted.items[j], prefix))
                strlist_add(&entries, granted.items[j]);
        if (entries.count == before)
            strlist_add(&entries, wanted.items[i]);
    }
    return strlist_join(&entries, ",");
}

static void set_intel_mask(struct strlist *env, const char *gpus)
{
    AUTO_FREE char *hierarchy = xstrdup(gpu_mask_intel_hierarchy(env));
    env_set(env, INTEL_HIERARCHY, hierarchy);
    const char *inherited = env_get(env, gpu_mask_name(GPU_INTEL));
    AUTO_FREE char *mask = inherited && !gpu_mask_counts_tiles(env)
                               ? keep_granted_tiles(gpus, inherited)
                               : xstrdup(gpus);
    env_set(env, gpu_mask_name(GPU_INTEL), mask);
}

/* Ray refuses ROCR's list unless HIP's is set too. HIP's list alone would not do, since OpenMP
 * programs do not go through HIP. It counts within ROCR's, so 0 to n-1 hides nothing. */
static void show_all_to_hip(struct strlist *env)
{
    SCOPED(strlist) shown = strlist_of_pieces(env_get(env, gpu_mask_name(GPU_AMD)), ", ");
    SCOPED(buffer) numbers = {0};
    for (int i = 0; i < shown.count; i++)
        buffer_printf(&numbers, "%s%d", i ? "," : "", i);
    env_set(env, HIP_MASK, buffer_text(&numbers));
}

void gpu_mask_set(struct strlist *env, enum gpu_vendor vendor, const char *gpus)
{
    env_unset_matching(env, runtimes[vendor].overridden);
    if (runtimes[vendor].order)
        env_put(env, runtimes[vendor].order);
    if (vendor == GPU_INTEL)
        set_intel_mask(env, gpus);
    else
        env_set(env, gpu_mask_name(vendor), gpus);
    if (vendor == GPU_AMD)
        show_all_to_hip(env);
}

/* HIP ignores CUDA's list while its own is set, and PyTorch refuses one longer than ROCR's. */
void gpu_mask_follow_job_env(struct strlist *env, enum gpu_vendor vendor,
                             const struct strlist *job_env)
{
    if (vendor != GPU_AMD || env_get(job_env, HIP_MASK))
        return;
    const char *cuda = env_get(env, gpu_mask_name(GPU_NVIDIA));
    if (cuda)
        env_set(env, HIP_MASK, cuda);
    else
        show_all_to_hip(env);
}

const char *gpu_mask_find(const struct strlist *env, enum gpu_vendor *vendor)
{
    for (*vendor = GPU_NVIDIA; *vendor <= GPU_INTEL; ++*vendor)
        for (const char *const *name = runtimes[*vendor].masks; *name; name++)
            if (env_get(env, *name))
                return *name;
    return NULL;
}
