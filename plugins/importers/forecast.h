/* Where a launcher itself would put a line's ranks, on hosts of one kind. */
#pragma once

#include "hardware/bitmap.h"
#include "hardware/hardware.h"
#include "importers/importer.h"
#include "spec/hosts.h"

enum { FORECAST_RANK_LIMIT = 1 << 14 };
#define FORECAST_TOO_LARGE "a layout of more than 16,384 ranks is not checked"
#define FORECAST_UNEVEN "binding is checked only where packages, caches and cores are all alike"

/* An entry of a host list. */
struct mention {
    int host;
    int count; /* 0 when unstated */
};

struct forecast_rank {
    int host;
    int mention;        /* the one that gave it that host, under Hydra */
    hwloc_bitmap_t pus; /* logical; NULL when unbound */
};

struct forecast {
    /* Given to the dialect, which may reorder the hosts. Their slots are 0 where unstated. */
    const struct hardware *hardware;
    struct host_set hosts;
    bool hosts_guessed;       /* nothing says how many there are, so there is one */
    struct mention *mentions; /* in their order, repeats kept; the dialect may change them */
    int mention_count;

    struct forecast_rank *ranks;
    int rank_count;
    bool cpus_as_stated;      /* the job has the line's own CPU lists, so only hosts are forecast */
    bool refused;             /* the launcher would not run the line on such hosts */
    const char *unknown;      /* why there is no forecast, or NULL */
    const char *cpus_unknown; /* why there is one only of the hosts, or NULL */
    const char *caveat;       /* what it has to assume, or NULL */
};

/* Fills `mentions` from the line's hosts or hostfile; else with one for each of the `hosts`. */
void forecast_list_mentions(const struct import *import, struct forecast *forecast);

/* A list such as "0-3" for a hexadecimal mask; else a copy of the text. The caller frees it. */
char *cpus_of_mask(const char *mask);

void forecast_clear(struct forecast *forecast);

/* Appends an unbound rank. */
struct forecast_rank *forecast_add(struct forecast *forecast, int host);

/* Appends a rank for each of the first `count` mentions. With too few, the line is refused. */
void forecast_follow_mentions(struct forecast *forecast, int count);

/* For each host. The caller frees the result. */
int *forecast_count_ranks(const struct forecast *forecast);

/* How many such objects a host has; 0 if it lacks that level. */
int forecast_objects(const struct forecast *forecast, enum object_type type);

/* Whether the objects of each level are equally large. A dialect asks before it binds a rank, and
 * `cpus_unknown` is set if they are not. Levels may still be missing, or nest in any order: a NUMA
 * domain can hold several packages, and a cache several domains. */
bool forecast_can_bind(struct forecast *forecast);

/* Adds the PUs of an object to a rank's. */
void forecast_bind(const struct forecast *forecast, struct forecast_rank *rank,
                   enum object_type type, int object);

/* Holds the imported job against the forecast, on the hardware that `topology` describes (NULL for
 * this machine's) and on some others. Where they differ, it spells the layout out, or notes how. */
int import_make_exact(struct import *import, const char *topology, struct error *error);
