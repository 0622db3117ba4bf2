#include "relay/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "protocol/messages.h"
#include "util/cgroup.h"
#include "util/file.h"
#include "util/proc.h"

static const double SHARED_MEMORY_INTERVAL = 0.2;

struct tallied_rank {
    int rank;
    struct reading latest;
    struct timeline timeline;
};

struct cpu_ticks {
    double busy, all;
};

/* A CPU's line is "cpuN user nice system idle iowait irq softirq ...". The caller frees the array.
 */
static struct cpu_ticks *read_cpus(int *count)
{
    enum { IDLE = 3, IO_WAIT, FIELD_COUNT = 7 };
    SCOPED(buffer) text = {0};
    file_read("/proc/stat", 16 << 20, &text, &(struct error){0});
    struct cpu_ticks *cpus = NULL;
    *count = 0;
    for (char *line = text.data; line && (line = strstr(line, "\ncpu"));) {
        long cpu = strtol(line + strlen("\ncpu"), &line, 10);
        if (cpu < 0 || cpu >= BITMAP_LIMIT)
            break;
        while (*count <= cpu)
            ARRAY_ADD(cpus, *count)->all = 0;
        for (int field = 0; field < FIELD_COUNT; field++) {
            double ticks = strtod(line, &line);
            cpus[cpu].all += ticks;
            cpus[cpu].busy += field == IDLE || field == IO_WAIT ? 0 : ticks;
        }
    }
    return cpus;
}

static struct tallied_rank *find_or_add(struct tally *tally, int rank)
{
    FOR_EACH (known, tally->ranks, tally->count)
        if (known->rank == rank)
            return known;
    struct tallied_rank *added = ARRAY_ADD(tally->ranks, tally->count);
    added->rank = rank;
    return added;
}

/* The kernel keeps each process's peak, so a new peak shows even if it fell between two looks. */
static double most_private_memory(const float *before, const float *now)
{
    double at_peak = now[FIGURE_PEAK_MEMORY] - now[FIGURE_SHARED_MEMORY] - now[FIGURE_MAPPED_FILES];
    bool has_new_peak = now[FIGURE_PEAK_MEMORY] > before[FIGURE_PEAK_MEMORY];
    return fmax(now[FIGURE_PRIVATE_MEMORY], has_new_peak ? at_peak : 0);
}

static double hosts_shared_memory(void)
{
    SCOPED(buffer) text = {0};
    file_read("/proc/meminfo", 1 << 20, &text, &(struct error){0});
    return 1024 * proc_field(&text, "Shmem");
}

struct tally tally_begin(void)
{
    return (struct tally){.shared_before = hosts_shared_memory()};
}

/* The ranks may all map one segment, or each its own. What the host's shared memory has grown by
 * tells which. Any growth beyond the ranks' sum is in files, which may be this job's or another's.
 */
static void note_shared_memory(struct tally *tally, double now)
{
    double largest = 0, sum = 0;
    FOR_EACH (rank, tally->ranks, tally->count) {
        largest = fmax(largest, rank->latest.figures[FIGURE_SHARED_MEMORY]);
        sum += rank->latest.figures[FIGURE_SHARED_MEMORY];
    }
    double growth = hosts_shared_memory() - tally->shared_before;
    double mapped = fmax(largest, fmin(sum, growth));
    timeline_note(&tally->shared_memory, tally->shared_seen_at, now,
                  (struct timeline_slot){.memory = mapped});
    tally->loose_memory = fmax(tally->loose_memory, growth - mapped);
    tally->shared_seen_at = now;
}

void tally_note(struct tally *tally, int rank, struct wire *message)
{
    struct reading reading = {0};
    reading_transfer(message, &reading);
    struct tallied_rank *tallied = find_or_add(tally, rank);
    const float *before = tallied->latest.figures;
    float *now = reading.figures;
    struct timeline_slot used = {now[FIGURE_CPU_SECONDS] - before[FIGURE_CPU_SECONDS],
                                 now[FIGURE_PEER_WAIT] - before[FIGURE_PEER_WAIT],
                                 most_private_memory(before, now)};
    timeline_note(&tallied->timeline, before[FIGURE_SECONDS], now[FIGURE_SECONDS], used);
    now[FIGURE_MEMORY_GROWTH] = (float)timeline_memory_growth(&tallied->timeline);
    tallied->latest = reading;
    if (now[FIGURE_SECONDS] > tally->shared_seen_at + SHARED_MEMORY_INTERVAL)
        note_shared_memory(tally, now[FIGURE_SECONDS]);
    if (!tally->cpus_before && now[FIGURE_WATCHED_SECONDS] > 0)
        tally->cpus_before = read_cpus(&tally->cpu_count);
}

static void describe_host(struct host_figures *host, const struct tally *tally)
{
    AUTO_FREE struct cpu_ticks *cpus = read_cpus(&host->cpu_count);
    host->cpu_count = MIN(host->cpu_count, tally->cpu_count);
    host->busy_percents = xcalloc((size_t)host->cpu_count, sizeof(int));
    for (int cpu = 0; cpu < host->cpu_count; cpu++) {
        struct cpu_ticks before = tally->cpus_before[cpu];
        double busy = (cpus[cpu].busy - before.busy) / fmax(1, cpus[cpu].all - before.all);
        host->busy_percents[cpu] = (int)lround(100 * fmax(0, fmin(1, busy)));
    }
    host->cgroup_memory = cgroup_memory_limit();
    AUTO_BITMAP siblings =
        bitmap_read("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list");
    host->threads_per_core = siblings ? hwloc_bitmap_weight(siblings) : 1;
}

void tally_send(const struct tally *tally, struct channel *front_end)
{
    if (tally->count == 0)
        return;
    SCOPED(host_figures)
    host = {.timeline = tally->shared_memory,
            .loose_memory = (uint64_t)tally->loose_memory,
            .threads_per_core = 1,
            .installed_memory =
                (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)};
    /* The end of a job that was too short for any look is not delayed by reading files. */
    if (tally->cpus_before)
        describe_host(&host, tally);
    FOR_EACH (rank, tally->ranks, tally->count)
        timeline_add(&host.timeline, rank->timeline);
    SCOPED(buffer) body = {0};
    host_figures_transfer(WIRE_TO(&body), &host);
    FOR_EACH (rank, tally->ranks, tally->count) {
        wire_put_int(&body, rank->rank);
        reading_transfer(WIRE_TO(&body), &rank->latest);
    }
    channel_send(front_end, MESSAGE_FIGURES, &body);
}
