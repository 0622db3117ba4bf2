/* Reads the hardware of the host that this process is on. */
#pragma once

#include "hardware/hardware.h"

struct discovery {
    struct hardware *hardware;
    hwloc_bitmap_t allowed_cpus; /* what the cgroup allows, whatever this process is bound to */
    hwloc_bitmap_t allowed_gpus;
};

/* GPUs and network devices cost several times more than CPUs, so they are read only on request.
 * The *_VISIBLE_DEVICES variables of `env` narrow `allowed_gpus`. */
int discover_this_host(struct discovery *found, bool with_devices, const struct strlist *env,
                       struct error *error);

/* hwloc's own tree of this host, which the caller destroys; or NULL. */
hwloc_topology_t discover_topology(bool with_devices, struct error *error);

/* False if hwloc has been told to pretend. */
bool discovery_is_real(void);

/* Like discover_this_host(), for the machine in an hwloc XML file or synthetic description. */
int discover_description(struct discovery *found, const char *description,
                         const struct strlist *env, struct error *error);
void discovery_clear(struct discovery *found);
