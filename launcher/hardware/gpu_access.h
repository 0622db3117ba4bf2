/* Which of a host's GPUs this process can use, and by what numbers. */
#pragma once

#include "hardware/topology.h"

/* PCI shows every GPU, but a container or a device cgroup may withhold some. The vendors' runtimes
 * then number only the rest, so this drops them. Where a sandbox hides the PCI bus, this adds
 * NVIDIA's GPUs by their device files. `root` is "" but in tests. */
void gpu_access_drop_withheld(struct gpu_devices *gpus, const char *root);

/* Makes `gpus` the devices that the vendor's runtime counts, in its order: for ROCm the kernel's
 * compute nodes, and for Level Zero each tile unless `env` asks for cards. A card may then repeat.
 */
void gpu_access_follow_runtime(struct gpu_devices *gpus, const struct strlist *env,
                               const char *root);

/* The positions in `gpus` that the *_VISIBLE_DEVICES of `env` leave. The caller frees it. */
hwloc_bitmap_t gpu_access_visible(const struct gpu_devices *gpus, const struct strlist *env,
                                  const char *root);

/* The same, in the order in which a program counts them. */
int *gpu_access_in_order(const struct gpu_devices *gpus, const struct strlist *env,
                         const char *root, int *count);
