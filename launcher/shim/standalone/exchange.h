/* With no front-end, one rank hears from all the others and tells them what it would have. */
#pragma once

#include "environment/world.h"
#include "jobmaps/jobmap.h"

/* What one rank brings. Rank 0's choice of master holds for all. */
struct proposal {
    const char *master_addr; /* NULL to have it found */
    int master_port;
    int endpoint_port; /* 0 if no framework wants one */
};

/* Returns once every rank has called it, or fails after `time_limit` seconds. The caller frees
 * `*own_address`, at which the others reach this rank. */
struct world *exchange_world(struct jobmap *map, const struct proposal *proposal, double time_limit,
                             char **own_address, struct error *error);

/* For --record. Every rank must call this. Each probes itself, and one writes the layout file. */
int exchange_record(struct jobmap *map, const struct strlist *env, const char *path,
                    double time_limit, struct error *error);
