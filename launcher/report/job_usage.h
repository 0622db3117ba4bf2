/* What each rank of one try was given, and what it has used. */
#pragma once

#include "protocol/figures.h"
#include "util/strlist.h"

struct rank_usage {
    struct reading reading; /* all zeros until the rank is heard of */
    const char *cpus;       /* that it may run on, as the system lists them */
    const char *numa;       /* the domains of those, or NULL */
    int host;
    int cpu_count;
    int sharers; /* the ranks of its host that have the very same CPUs, itself included */
    int cores;   /* that are its own; 0 if a launcher has placed it, and its CPUs must tell */
    int stated_threads; /* OMP_NUM_THREADS, or 0 */
    int role;
    bool is_daemon;
    bool has_gpu;
    bool roams; /* a launcher has left it unbound, so it holds no cores */
};

bool rank_uses_gpu(const struct rank_usage *rank);

struct host_usage {
    char *name;
    int rank_count;
    struct host_figures figures;
    uint64_t requested_memory; /* of the batch system, or 0 */
};

struct job_usage {
    struct rank_usage *ranks;
    int rank_count;
    struct host_usage *hosts;
    int host_count;
    bool means_to_oversubscribe;
    bool shares_request; /* with other jobs, so memory that is left over is no waste */
    bool has_succeeded;  /* only then is it known to have done all that it was to do */
    struct strlist texts;
};

struct job_usage *job_usage_create(int rank_count, int host_count);
void job_usage_destroy(struct job_usage *usage);
DEFINE_AUTO(job_usage)

/* Gives each rank of one host a copy of its `cpus`, and counts the CPUs and who shares them. */
void job_usage_seat_host(struct job_usage *usage, int *ranks, int count);

/* The columns of the report. Each is NAN where it was not measured. */
enum measure {
    MEASURE_CORES_HELD,
    MEASURE_CORES_USED,
    MEASURE_BUSY_THREADS,
    MEASURE_CPU_WAIT, /* these three are shares of the time */
    MEASURE_PEER_WAIT,
    MEASURE_IO_WAIT,
    MEASURE_MEMORY,
    MEASURE_READ,
    MEASURE_WRITTEN,
    MEASURE_COUNT,
};
extern const char *const measure_names[MEASURE_COUNT];

struct measures {
    const struct job_usage *usage;
    const char **hosts;           /* for each rank */
    float *values[MEASURE_COUNT]; /* the same */
    struct timeline timeline;     /* of the whole job */
    double seconds;               /* of the rank that ran longest */
};
struct measures measures_of(const struct job_usage *usage);
void measures_clear(struct measures *measures);

/* What a host's ranks may hold together, and whose limit that is. */
struct memory_limit {
    double bytes;
    enum { LIMIT_OF_HOST, LIMIT_OF_CGROUP, LIMIT_OF_REQUEST } source;
};
struct memory_limit host_memory_limit(const struct host_usage *host);
