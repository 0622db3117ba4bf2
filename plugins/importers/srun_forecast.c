/* Where srun puts tasks in a step that has whole hosts to choose from, under task/affinity. */
#include <stdlib.h>
#include <string.h>

#include "importers/srun.h"

struct step {
    const struct forecast *forecast;
    const struct srun_request *request;
    int tasks; /* on this host */
    hwloc_bitmap_t *masks;
};

static int compare_hosts(const void *a, const void *b)
{
    return strverscmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

/* Hosts get equal numbers of tasks, whatever the order in which those are numbered. */
static void distribute(const struct srun_request *request, int tasks, struct forecast *forecast)
{
    int hosts = forecast->hosts.count < tasks ? forecast->hosts.count : tasks;
    if (request->plane > 0 && tasks > hosts) {
        for (int task = 0; task < tasks; task++)
            forecast_add(forecast, task / request->plane % hosts);
        if (tasks <= (long long)request->plane * (hosts - 1))
            forecast->unknown = "the planes are too few for the hosts";
        return;
    }
    for (int host = 0; host < hosts; host++)
        for (int i = 0; i < tasks / hosts + (host < tasks % hosts); i++)
            forecast_add(forecast, host);
}

static const struct pu *pu_at(const struct step *step, int pu)
{
    return &step->forecast->hardware->pus[pu];
}

/* The first free PU from that package on. */
static int next_free(const struct step *step, hwloc_const_bitmap_t available, int package)
{
    FOR_EACH_BIT (pu, available)
        if (pu_at(step, pu)->object[OBJECT_PACKAGE] >= package)
            return pu;
    return hwloc_bitmap_first(available);
}

/* Deals out hardware threads: in order, a task to each package in turn, or a thread to each.
 * Returns false if they run out. */
static bool deal_threads(const struct step *step, hwloc_const_bitmap_t usable,
                         enum srun_spread spread, bool whole_cores)
{
    AUTO_BITMAP available = hwloc_bitmap_dup(usable);

    for (int task = 0, package = 0; task < step->tasks; task++) {
        hwloc_bitmap_zero(step->masks[task]);
        int pu = 0;
        for (int i = 0; i == 0 || i < step->request->cpus; i++) {
            if ((pu = next_free(step, available, package)) < 0)
                return false;
            hwloc_bitmap_clr(available, (unsigned)pu);
            hwloc_bitmap_set(step->masks[task], (unsigned)pu);
            package = pu_at(step, pu)->object[OBJECT_PACKAGE] + (spread == SPREAD_THREADS);
        }
        package += spread == SPREAD_TASKS;
        for (int core = pu_at(step, pu)->object[OBJECT_CORE];
             whole_cores && pu < step->forecast->hardware->pu_count &&
             pu_at(step, pu)->object[OBJECT_CORE] == core;
             pu++)
            hwloc_bitmap_clr(available, (unsigned)pu);
    }
    return true;
}

/* Adds to `pus` the rest of each such object that they touch, as far as it lies `within`. */
static void widen(const struct step *step, hwloc_bitmap_t pus, enum object_type type,
                  hwloc_const_bitmap_t within)
{
    AUTO_BITMAP objects = hardware_objects_of(step->forecast->hardware, pus, type);
    FOR_EACH_BIT (pu, within)
        if (hwloc_bitmap_isset(objects, (unsigned)pu_at(step, pu)->object[type]))
            hwloc_bitmap_set(pus, (unsigned)pu);
}

/* Unasked, srun binds to whichever objects the step has exactly as many of as it needs CPUs. */
static enum object_type automatic_level(const struct step *step, hwloc_const_bitmap_t granted,
                                        hwloc_const_bitmap_t usable)
{
    if (step->request->one_thread)
        return OBJECT_HWTHREAD;
    int needed = step->tasks * (step->request->cpus > 0 ? step->request->cpus : 1);
    static const enum object_type levels[] = {OBJECT_PACKAGE, OBJECT_CORE, OBJECT_HWTHREAD};
    for (size_t i = 0; i < LENGTH_OF(levels); i++) {
        AUTO_BITMAP whole = hwloc_bitmap_dup(granted);
        widen(step, whole, levels[i], usable);
        AUTO_BITMAP objects = hardware_objects_of(step->forecast->hardware, granted, levels[i]);
        if (hwloc_bitmap_weight(objects) == needed && hwloc_bitmap_isequal(whole, granted))
            return levels[i];
    }
    return OBJECT_NODE;
}

/* With -c the step has only the cores that it needs. Returns false if the host has too few. */
static bool bind_tasks(const struct step *step, bool *fills_host)
{
    const struct srun_request *request = step->request;
    AUTO_BITMAP usable = hwloc_bitmap_alloc();
    for (int pu = 0; pu < step->forecast->hardware->pu_count; pu++)
        if (!request->one_thread || pu == 0 ||
            pu_at(step, pu)->object[OBJECT_CORE] != pu_at(step, pu - 1)->object[OBJECT_CORE])
            hwloc_bitmap_set(usable, (unsigned)pu);
    if (!deal_threads(step, usable, request->picking, false))
        return false;
    AUTO_BITMAP granted = hwloc_bitmap_alloc();
    for (int task = 0; task < step->tasks; task++)
        hwloc_bitmap_or(granted, granted, step->masks[task]);
    widen(step, granted, OBJECT_CORE, usable);
    *fills_host &= hwloc_bitmap_isequal(granted, usable);
    if (request->cpus == 0 && !request->exact)
        hwloc_bitmap_copy(granted, usable);

    enum object_type level = request->level == OBJECT_TYPE_COUNT
                                 ? automatic_level(step, granted, usable)
                                 : request->level;
    if (!deal_threads(step, granted, request->spread, level == OBJECT_CORE))
        return false;
    for (int task = 0; task < step->tasks; task++)
        widen(step, step->masks[task], level, granted);
    return true;
}

static bool bind_host(const struct srun_request *request, struct forecast *forecast, int host,
                      int tasks, bool *fills_host)
{
    AUTO_FREE hwloc_bitmap_t *masks = xcalloc((size_t)tasks, sizeof(hwloc_bitmap_t));
    for (int rank = 0, task = 0; rank < forecast->rank_count; rank++)
        if (forecast->ranks[rank].host == host)
            masks[task++] = forecast->ranks[rank].pus = hwloc_bitmap_alloc();
    return bind_tasks(&(struct step){forecast, request, tasks, masks}, fills_host);
}

/* Whether the allocation that import runs in has all the CPUs of each of its hosts. */
static bool has_whole_hosts(const struct import *import, const struct forecast *forecast)
{
    const char *granted = import->script ? NULL : getenv("SLURM_JOB_CPUS_PER_NODE");
    return import_mark(import, "exclusive") ||
           (granted && !strchr(granted, ',') &&
            strtol(granted, NULL, 10) == forecast->hardware->pu_count);
}

void srun_forecast(const struct import *import, struct forecast *forecast)
{
    struct srun_request request = srun_read_request(import);
    int per_host = import_count(import, "ranks_per_node"), tasks = import_rank_count(import);
    if (import_mark(import, "arbitrary")) {
        forecast_follow_mentions(forecast, tasks > 0 ? tasks : forecast->mention_count);
    } else {
        qsort(forecast->hosts.items, (size_t)forecast->hosts.count, sizeof(struct host),
              compare_hosts);
        distribute(&request, tasks > 0 ? tasks : per_host * forecast->hosts.count, forecast);
    }

    AUTO_FREE int *counts = forecast_count_ranks(forecast);
    bool fills_hosts = true, binds = request.binds && !forecast->cpus_as_stated;
    int threads = forecast->hardware->pu_count / forecast_objects(forecast, OBJECT_CORE);
    if (binds && forecast_can_bind(forecast) && threads > 1 &&
        (request.one_thread ? request.level < OBJECT_HWTHREAD
                            : request.cpus % threads != 0 || (request.exact && request.cpus == 0)))
        forecast->cpus_unknown =
            "dlaunch cannot tell how srun binds tasks that take part of a core";
    for (int host = 0; binds && !forecast->cpus_unknown && host < forecast->hosts.count; host++)
        forecast->refused |=
            counts[host] > 0 && !bind_host(&request, forecast, host, counts[host], &fills_hosts);
    if (forecast->refused && import_get(import, OVERSUBSCRIBE)) {
        forecast->refused = false;
        forecast->cpus_unknown =
            "dlaunch cannot tell how srun binds more tasks than there are CPUs";
    }

    int gpus = import_count(import, "step-gpus");
    if (forecast->hosts_guessed)
        forecast->caveat = "without -N, Slurm chooses how many hosts there are";
    else if (!has_whole_hosts(import, forecast) && !(binds && fills_hosts) &&
             (binds || (per_host == 0 && forecast->rank_count > forecast->hosts.count &&
                        forecast->hosts.count > 1)))
        forecast->caveat =
            "the job places ranks as srun would on whole hosts; on shared hosts, Slurm chooses the "
            "CPUs and the ranks per host (add --exclusive if the hosts are not shared)";
    else if (binds && !fills_hosts && gpus > 0 && gpus != forecast->hardware->gpu_count)
        forecast->caveat =
            "a step that takes only some of a host's GPUs is kept to the CPUs next to them";
}
