#include "hardware/gpu_mask.h"

#include "util/env.h"

static const struct gpu_runtime {
    const char *masks[3];      /* dlaunch sets the first */
    const char *order;         /* NAME=VALUE that makes it count in PCI order, or NULL */
    const char *overridden[4]; /* masks that it would apply on top of the first */
} runtimes[] = {
    [GPU_NVIDIA] = {.masks = {"CUDA_VISIBLE_DEVICES"}, .order = "CUDA_DEVICE_ORDER=PCI_BUS_ID"},
    [GPU_AMD] = {.masks = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
                 .overridden = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                "GPU_DEVICE_ORDINAL"}},
    [GPU_INTEL] = {.masks = {"ZE_AFFINITY_MASK"}, .order = "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1"},
};

const char *gpu_mask_name(enum gpu_vendor vendor)
{
    return runtimes[vendor].masks[0];
}

void gpu_mask_set(struct strlist *env, enum gpu_vendor vendor, const char *gpus)
{
    env_unset_matching(env, runtimes[vendor].overridden);
    env_set(env, gpu_mask_name(vendor), gpus);
    if (runtimes[vendor].order)
        env_put(env, runtimes[vendor].order);
    const char *hierarchy = env_get(env, INTEL_HIERARCHY);
    if (vendor == GPU_INTEL && (!hierarchy || !*hierarchy))
        env_set(env, INTEL_HIERARCHY, "COMPOSITE");
}

const char *gpu_mask_find(const struct strlist *env, enum gpu_vendor *vendor)
{
    for (*vendor = GPU_NVIDIA; *vendor <= GPU_INTEL; ++*vendor)
        for (const char *const *name = runtimes[*vendor].masks; *name; name++)
            if (env_get(env, *name))
                return *name;
    return NULL;
}
