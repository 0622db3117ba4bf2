/* The part of a machine that a job may use, as lists of objects. Alike machines share one. */
#pragma once

#include "hardware/bitmap.h"
#include "layout/inventory.h"
#include "spec/job.h"

struct object {
    int number;         /* logical, over the whole machine */
    hwloc_bitmap_t pus; /* the allowed ones; never empty */
};

struct object_list {
    struct object *items;
    int count;
};

struct view {
    const struct machine *machine; /* the first that looks like this */
    const struct hardware *hardware;
    struct object_list objects[OBJECT_TYPE_COUNT];
    hwloc_bitmap_t pus;
    bool narrowed; /* the job itself forgoes some, so even its unbound ranks need a mask */
    enum object_type cpu_type; /* what counts as one CPU: a core or a hardware thread */
    hwloc_bitmap_t cpus;       /* a set of CPUs holds the first PU of each */
    int cpu_count;
    int granted_cpus;  /* cpu_count, unless an allocation says otherwise */
    int cpu_quota;     /* what a cgroup lets the job keep busy; 0 if that is all of its PUs */
    int largest_share; /* what an allocation grants each slot, if it says */
    hwloc_bitmap_t gpus;
    int gpu_count;
};

/* The allowed PUs of all objects of one type that `pus` touch. The caller frees the result. */
hwloc_bitmap_t view_cover(const struct view *view, hwloc_const_bitmap_t pus, enum object_type type);

/* The allowed PUs of the objects with these logical numbers. The caller frees the result. */
hwloc_bitmap_t view_pus_of(const struct view *view, hwloc_const_bitmap_t numbers,
                           enum object_type type);

/* How many CPUs the job can keep busy, under its allocation and its CPU quota. */
int view_usable_cpus(const struct view *view);

/* The position in its list of the object around `pu`, or -1. */
int view_position(const struct view *view, int pu, enum object_type type);

/* `{0}` is empty, and counts cores as CPUs. */
struct view_cache {
    bool hwtcpus;
    const char *reserved_cpus, *pe_list; /* each may be NULL */
    void *tree;
};

/* An empty cache whose views are as a job with this placement has them. */
struct view_cache view_cache_for(const struct placement *placement);

/* NULL while the machine's hardware is unknown. The cache owns the result. */
const struct view *view_of(struct view_cache *cache, const struct machine *machine);
void view_cache_clear(struct view_cache *cache);
