/* A mask is the variable that makes a vendor's runtime show only some of a host's GPUs. */
#pragma once

#include "hardware/hardware.h"

/* Whether Level Zero counts cards or tiles. dlaunch counts as the caller's value says. */
#define INTEL_HIERARCHY "ZE_FLAT_DEVICE_HIERARCHY"

/* The value of INTEL_HIERARCHY that is in force under `env`, whether or not `env` sets it. */
const char *gpu_mask_intel_hierarchy(const struct strlist *env);

/* Whether each tile of an Intel card is a GPU under `env`. */
bool gpu_mask_counts_tiles(const struct strlist *env);

/* The mask that dlaunch sets for a vendor. */
const char *gpu_mask_name(enum gpu_vendor vendor);

/* Makes the vendor's runtime show only `gpus`, a list such as "2,3", counted as dlaunch does. */
void gpu_mask_set(struct strlist *env, enum gpu_vendor vendor, const char *gpus);

/* For after gpu_mask_set() and the job's `env`: lets a mask in `job_env` take effect. */
void gpu_mask_follow_job_env(struct strlist *env, enum gpu_vendor vendor,
                             const struct strlist *job_env);

/* The name of the first mask that `env` sets, or NULL. Also stores that mask's vendor. */
const char *gpu_mask_find(const struct strlist *env, enum gpu_vendor *vendor);
