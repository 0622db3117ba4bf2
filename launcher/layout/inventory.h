/* The hosts that a job may use, with as much as is known of each. */
#pragma once

#include "hardware/hardware.h"
#include "spec/hosts.h"

struct machine {
    struct host host;
    char *stands_for; /* of a spare: the name by which the job knows this place; else NULL */
    /* Where jobs share the host, the part that this one is given. NULL stands for all. */
    hwloc_bitmap_t given_cpus, given_gpus;
    int counted_cpus; /* that jobs may have here between them, if that is more than it has; or 0 */

    /* The rest is unknown, and NULL, until the host has checked in or been surveyed. */
    const struct hardware *hardware;
    hwloc_bitmap_t allowed_cpus; /* the operating system's numbers */
    hwloc_bitmap_t allowed_gpus; /* indexes into the hardware's GPUs */
};

/* Owns its machines and every kind of hardware that they point to. */
struct inventory {
    struct machine *machines;
    int machine_count;
    struct hardware **kinds;
    int kind_count;
};

struct inventory *inventory_create(const struct host_set *hosts);
void inventory_destroy(struct inventory *inventory);
DEFINE_AUTO(inventory)

/* These append a machine, which is good until the next is added. A copy borrows its hardware. */
struct machine *inventory_add_machine(struct inventory *inventory, const struct host *host);
void inventory_add_copy(struct inventory *inventory, const struct machine *model);
struct inventory *inventory_copy(const struct inventory *inventory);

/* The index of the machine with exactly that name, or -1. */
int inventory_find(const struct inventory *inventory, const char *name);

/* Takes over `hardware`, and returns it. */
const struct hardware *inventory_add_kind(struct inventory *inventory, struct hardware *hardware);

/* Copies the sets, as far as they are given to the job. */
void machine_describe(struct machine *machine, const struct hardware *hardware,
                      hwloc_const_bitmap_t allowed_cpus, hwloc_const_bitmap_t allowed_gpus);
