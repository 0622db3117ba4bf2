#include "report/job_usage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "hardware/bitmap.h"

const char *const measure_names[MEASURE_COUNT] = {
    "cores_held",    "cores_used",        "busy_threads", "cpu_wait_share", "mpi_wait_share",
    "io_wait_share", "peak_memory_bytes", "read_bytes",   "written_bytes"};

bool rank_uses_gpu(const struct rank_usage *rank)
{
    return rank->has_gpu || (rank->reading.traits & TRAIT_USES_GPU);
}

struct job_usage *job_usage_create(int rank_count, int host_count)
{
    return NEW(job_usage, .ranks = xcalloc((size_t)rank_count, sizeof(struct rank_usage)),
               .rank_count = rank_count,
               .hosts = xcalloc((size_t)host_count, sizeof(struct host_usage)),
               .host_count = host_count);
}

void job_usage_destroy(struct job_usage *usage)
{
    if (!usage)
        return;
    FOR_EACH (host, usage->hosts, usage->host_count) {
        free(host->name);
        host_figures_clear(&host->figures);
    }
    free(usage->hosts);
    free(usage->ranks);
    strlist_clear(&usage->texts);
    free(usage);
}

static int by_cpus(const void *a, const void *b, void *all)
{
    const struct rank_usage *ranks = all;
    return strcmp(ranks[*(const int *)a].cpus, ranks[*(const int *)b].cpus);
}

static const char *keep(struct job_usage *usage, const char *text)
{
    if (!text)
        return NULL;
    strlist_add(&usage->texts, text);
    return usage->texts.items[usage->texts.count - 1];
}

void job_usage_seat_host(struct job_usage *usage, int *ranks, int count)
{
    usage->hosts[usage->ranks[ranks[0]].host].rank_count = count;
    const char *numa = NULL;
    qsort_r(ranks, (size_t)count, sizeof(*ranks), by_cpus, usage->ranks);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && by_cpus(&ranks[first], &ranks[end], usage->ranks) == 0)
            end++;
        const char *cpus = keep(usage, usage->ranks[ranks[first]].cpus);
        const char *its_numa = usage->ranks[ranks[first]].numa;
        if (!numa || !its_numa || strcmp(numa, its_numa) != 0)
            numa = keep(usage, its_numa);
        AUTO_BITMAP set = bitmap_parse(cpus);
        for (int i = first; i < end; i++) {
            struct rank_usage *rank = &usage->ranks[ranks[i]];
            rank->cpus = cpus;
            rank->numa = numa;
            rank->cpu_count = set ? hwloc_bitmap_weight(set) : 1;
            rank->sharers = end - first;
        }
    }
}

static double cores_held_by(const struct rank_usage *rank, const struct host_usage *host)
{
    if (rank->sharers > rank->cpu_count)
        return (double)rank->cpu_count / rank->sharers;
    int cpus = rank->cpu_count / rank->sharers;
    return rank->cores ? rank->cores : MAX(1, cpus / MAX(1, host->figures.threads_per_core));
}

static bool shows_peer_wait(const struct rank_usage *rank)
{
    int traits = rank->reading.traits;
    bool shows_mpi = (traits & TRAIT_USES_MPI) && !(traits & TRAIT_LACKS_PERF);
    bool shows_collectives =
        (traits & TRAIT_USES_COLLECTIVES) && !(traits & (TRAIT_USES_GPU | TRAIT_LACKS_PTRACE));
    return shows_mpi || shows_collectives;
}

static void measure_rank(struct measures *measures, int index)
{
    const struct job_usage *usage = measures->usage;
    const struct rank_usage *rank = &usage->ranks[index];
    const float *figures = rank->reading.figures;
    double seconds = figures[FIGURE_SECONDS], watched = figures[FIGURE_WATCHED_SECONDS];
    double values[MEASURE_COUNT];
    for (int i = 0; i < MEASURE_COUNT; i++)
        values[i] = NAN;
    values[MEASURE_CORES_HELD] = cores_held_by(rank, &usage->hosts[rank->host]);
    if (seconds > 0) {
        values[MEASURE_CORES_USED] = figures[FIGURE_CPU_SECONDS] / seconds;
        values[MEASURE_MEMORY] = figures[FIGURE_PEAK_MEMORY];
        values[MEASURE_READ] = figures[FIGURE_READ_BYTES];
        values[MEASURE_WRITTEN] = figures[FIGURE_WRITTEN_BYTES];
    }
    if (watched > 0 && !(rank->reading.traits & (TRAIT_LACKS_SCHEDSTAT | TRAIT_LACKS_CHILDREN))) {
        values[MEASURE_BUSY_THREADS] = figures[FIGURE_BUSY_THREADS];
        values[MEASURE_CPU_WAIT] = figures[FIGURE_CPU_WAIT] / watched;
        values[MEASURE_IO_WAIT] = fmin(1, figures[FIGURE_IO_WAIT] / watched);
        if (usage->rank_count > 1 && shows_peer_wait(rank))
            values[MEASURE_PEER_WAIT] = fmin(1, figures[FIGURE_PEER_WAIT] / watched);
    }
    for (int i = 0; i < MEASURE_COUNT; i++)
        measures->values[i][index] = (float)values[i];
    measures->hosts[index] = usage->hosts[rank->host].name;
    measures->seconds = fmax(measures->seconds, seconds);
}

struct measures measures_of(const struct job_usage *usage)
{
    size_t count = (size_t)usage->rank_count;
    struct measures measures = {usage, .hosts = xcalloc(count, sizeof(char *))};
    for (int i = 0; i < MEASURE_COUNT; i++)
        measures.values[i] = xcalloc(count, sizeof(float));
    FOR_EACH (host, usage->hosts, usage->host_count)
        timeline_add(&measures.timeline, host->figures.timeline);
    for (int rank = 0; rank < usage->rank_count; rank++)
        measure_rank(&measures, rank);
    return measures;
}

void measures_clear(struct measures *measures)
{
    free(measures->hosts);
    for (int i = 0; i < MEASURE_COUNT; i++)
        free(measures->values[i]);
}

struct memory_limit host_memory_limit(const struct host_usage *host)
{
    struct memory_limit limit = {(double)host->figures.installed_memory, LIMIT_OF_HOST};
    double of_cgroup = (double)host->figures.cgroup_memory,
           requested = (double)host->requested_memory;
    if (of_cgroup > 0 && of_cgroup < limit.bytes)
        limit = (struct memory_limit){of_cgroup, LIMIT_OF_CGROUP};
    if (requested > 0 && requested <= limit.bytes)
        limit = (struct memory_limit){requested, LIMIT_OF_REQUEST};
    return limit;
}
