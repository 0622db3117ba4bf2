/* What a launcher has given one rank, as the shim beside it sees that. */
#pragma once

#include "layout/layout.h"

enum { PROBED_RANK_LIMIT = 1 << 20 }; /* bytes, when packed */

struct probed_rank {
    int rank;
    int size;
    char *host;
    struct seat seat; /* only `pus`, `cpus`, `restricted`, `threads` and `gpu_vendor` are set */
    /* A GPU's number here is its place among all of the host's GPUs, because a cgroup may hide
     * different ones from each rank. If hwloc finds none, the numbers are the mask's own. */
    char *usable_gpus;  /* NULL if there are none */
    char *visible_gpus; /* in order; NULL if no variable narrows them */
    char *strange_mask; /* NAME=VALUE of a variable that names no whole GPUs, or NULL */
};

/* Fills in all but `rank` and `size`, from this process. */
int probed_rank_take(struct probed_rank *probed, const struct strlist *env, struct error *error);
void probed_rank_transfer(struct wire *wire, struct probed_rank *probed);
void probed_rank_clear(struct probed_rank *probed);
