/* From hwloc's tree of a machine to its `struct hardware`. */
#pragma once

#include "hardware/hardware.h"

/* The PCI devices that are GPUs to compute on. All have one vendor, and they are in PCI order. */
struct gpu_devices {
    enum gpu_vendor vendor;
    hwloc_obj_t *items;
    int count;
    /* Stands among the items for a GPU with no PCI entry. NULL if devices were not looked for. */
    hwloc_obj_t machine;
};

struct gpu_devices gpu_devices_find(hwloc_topology_t topology);
void gpu_devices_clear(struct gpu_devices *gpus);

/* Adds those GPUs, and the NICs of the fastest network that is up, to hardware that has its PUs.
 * The kernel's files are looked for under `root`. */
void hardware_add_devices(struct hardware *hardware, hwloc_topology_t topology,
                          const struct gpu_devices *gpus, const char *root);

/* The PUs of a topology that was loaded with its disallowed ones. */
struct hardware *hardware_from_topology(hwloc_topology_t topology, struct error *error);
