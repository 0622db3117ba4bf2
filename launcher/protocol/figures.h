/* What the ranks have used. Each shim sends readings to its relay, and the relay adds them up for
 * dlaunch. */
#pragma once

#include "util/wire.h"

/* Times are in seconds, and count from the start of the rank's program. Sizes are in bytes. */
enum figure {
    /* These are known for every rank that has exited, however briefly it ran. */
    FIGURE_SECONDS,
    FIGURE_CPU_SECONDS,
    FIGURE_READ_BYTES, /* from storage, and not from the page cache */
    FIGURE_WRITTEN_BYTES,
    FIGURE_PEAK_MEMORY,

    /* The rest is as of the shim's last look, which came at this time; 0 if there was none. */
    FIGURE_WATCHED_SECONDS,
    FIGURE_BUSY_THREADS,     /* the most that lasted for two looks */
    FIGURE_BUSY_SECONDS,     /* that busy threads ran or wanted to, added up */
    FIGURE_CPU_WAIT,         /* that they waited for a CPU, on average */
    FIGURE_OUTNUMBERED_WAIT, /* the part of that in which they outnumbered the rank's CPUs */
    FIGURE_SELF_BOUND_WAIT,  /* the part in which they had bound themselves to too few of them */
    FIGURE_SELF_BOUND_CPUS,  /* how many those were */
    FIGURE_PEER_WAIT,        /* the main thread's time in MPI or in a collective */
    FIGURE_PEER_SAMPLES,     /* that the estimate of it rests on */
    FIGURE_IO_WAIT,
    FIGURE_PRIVATE_MEMORY,
    FIGURE_SHARED_MEMORY, /* which other ranks may have too */
    FIGURE_MAPPED_FILES,  /* the most so far; the kernel can drop these */
    FIGURE_REMOTE_MEMORY, /* the share of its private memory that is in other NUMA domains */

    /* The relay fills this in. */
    FIGURE_MEMORY_GROWTH, /* a second, if its private memory has grown steadily; else 0 */
    FIGURE_COUNT,
};

/* What a rank does, and which measures its host has refused. */
enum trait {
    TRAIT_USES_MPI = 1 << 0,
    TRAIT_USES_COLLECTIVES = 1 << 1, /* of a framework */
    TRAIT_USES_GPU = 1 << 2,
    TRAIT_LACKS_SCHEDSTAT = 1 << 3,
    TRAIT_LACKS_PERF = 1 << 4,
    TRAIT_LACKS_PTRACE = 1 << 5,
    TRAIT_LACKS_PAGE_PLACES = 1 << 6,
    TRAIT_LACKS_CHILDREN = 1 << 7,
};

struct reading {
    float figures[FIGURE_COUNT];
    int traits;
};
void reading_transfer(struct wire *wire, struct reading *reading);

/* Use over time, in slots of equal length. When the slots run out, their length doubles. */
enum { TIMELINE_SLOTS = 32 };
struct timeline {
    int doublings;
    int count; /* of the slots in use */
    struct timeline_slot {
        double cpu_seconds, peer_wait;
        double memory; /* the most at one time */
    } slots[TIMELINE_SLOTS];
};

double timeline_slot_seconds(const struct timeline *timeline);

/* Notes what was used between two times. */
void timeline_note(struct timeline *timeline, double from, double to, struct timeline_slot used);

/* Adds what was used elsewhere at the same times. */
void timeline_add(struct timeline *sum, struct timeline part);

double timeline_peak_memory(const struct timeline *timeline);

/* In bytes a second, if the memory has grown steadily after the first quarter of a run of a minute
 * or more; else 0. */
double timeline_memory_growth(const struct timeline *timeline);

/* MESSAGE_FIGURES has this, and then to its end a rank and its reading in turn. */
struct host_figures {
    struct timeline timeline; /* its memory is what the kernel cannot drop */
    uint64_t loose_memory;    /* the most shared memory beyond that, such as files in /dev/shm */
    uint64_t installed_memory;
    uint64_t cgroup_memory; /* the limit, or 0 */
    int threads_per_core;
    int *busy_percents; /* of each CPU, by the system's numbers, whoever has used it */
    int cpu_count;
};
void host_figures_transfer(struct wire *wire, struct host_figures *host);
void host_figures_clear(struct host_figures *host);
