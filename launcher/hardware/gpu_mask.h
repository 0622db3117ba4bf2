/* A mask is the variable that makes a vendor's runtime show only some of a host's GPUs. */
#pragma once

#include "hardware/hardware.h"

/* Whether Level Zero counts cards or tiles. dlaunch counts as the caller's value says. */
#define INTEL_HIERARCHY "ZE_FLAT_DEVICE_HIERARCHY"

/* The mask that dlaunch sets for a vendor. */
const char *gpu_mask_name(enum gpu_vendor vendor);

/* Makes the vendor's runtime show only `gpus`, a list such as "2,3", counted as dlaunch does. */
void gpu_mask_set(struct strlist *env, enum gpu_vendor vendor, const char *gpus);

/* The name of the first mask that `env` sets, or NULL. Also stores that mask's vendor. */
const char *gpu_mask_find(const struct strlist *env, enum gpu_vendor *vendor);
