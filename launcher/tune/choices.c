#include "tune/choices.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "environment/own_threads.h"
#include "layout/view.h"
#include "util/env.h"
#include "util/text.h"

/* From the smallest to the largest. */
static const enum object_type domains[] = {OBJECT_L2CACHE, OBJECT_L3CACHE, OBJECT_NUMA,
                                           OBJECT_PACKAGE};

/* What the job leaves to the tuning. */
struct freedom {
    bool ranks, threads, cpus, mapping, binding, pinning;
};

/* How one host is filled. With 0 threads, the size of a rank is left as the job has it. */
struct filling {
    int ranks, threads;
    bool on_hardware_threads;
    int candidate; /* that it has become */
};

struct chooser {
    const struct tuning_site *site;
    struct candidates *candidates;
    struct freedom may_change;
    int cores, threads_per_core; /* of the smallest host */
    int domain_counts[LENGTH_OF(domains)];
    struct filling *fillings;
    int filling_count;
    int steps;
};

static void chooser_clear(struct chooser *chooser)
{
    free(chooser->fillings);
}

/* A value that only the caller's shell has is not the job's. Many sites set it to 1 for everybody.
 */
static bool states_variable(const struct job *job, const char *name)
{
    FOR_EACH (role, job->roles, job->role_count) {
        AUTO_FREE char *in_command = openmp_value_in_command(role, name);
        if (in_command || env_get(&role->env, name))
            return true;
    }
    return strlist_find(&job->setup_exports, name) >= 0;
}

static struct freedom find_freedom(const struct job *job, const struct tuning_site *site)
{
    const struct placement *placement = &job->placement;
    const struct map_policy *map = &placement->map_by;
    bool has_seats = job_keeps_its_seats(job), has_cpus = false, has_own_threads = false;
    FOR_EACH (role, job->roles, job->role_count) {
        has_cpus |= role->cpus_per_rank != 0;
        has_own_threads |= role_states_own_threads(role);
    }
    bool has_ranks = job->ranks || job->ranks_per_node || map->kind == MAP_PPR;
    bool has_threads = has_own_threads || states_variable(job, THREADS_VARIABLE) ||
                       placement->omp_threads == OMP_THREADS_INHERIT;
    bool has_mapping = map->kind != MAP_AUTO || map->hwtcpus || map->nolocal ||
                       placement->rank_by.kind != RANK_DEFAULT;
    bool has_places = placement->omp_places || states_variable(job, PLACES_VARIABLE);
    bool has_proc_bind = placement->omp_proc_bind || states_variable(job, BIND_VARIABLE);
    bool inherits_pinning =
        inherited_value(site, PLACES_VARIABLE) || inherited_value(site, BIND_VARIABLE);
    bool has_pinning = has_places || has_proc_bind || inherits_pinning;
    bool has_binding = has_seats || placement->bind_to.kind != BIND_DEFAULT;
    /* The GPUs decide how many ranks there are, and near which cores they sit. */
    bool is_placed = has_seats || job_uses_gpus(job) || job_confines_ranks(job);
    return (struct freedom){.ranks = !has_ranks && !is_placed,
                            .threads = !has_threads,
                            .cpus = !has_cpus && !has_seats,
                            .mapping = !has_mapping && !is_placed,
                            .binding = !has_binding && !placement->bind_memory,
                            .pinning = !has_pinning && !has_binding};
}

static void measure_hosts(struct chooser *chooser)
{
    const struct inventory *hosts = chooser->candidates->items[AS_WRITTEN].share->inventory;
    SCOPED(view_cache) views = view_cache_for(&chooser->site->job->placement);
    chooser->cores = INT_MAX;
    FOR_EACH (machine, hosts->machines, hosts->machine_count) {
        const struct view *view = view_of(&views, machine);
        bool is_only_counted;
        int granted = room_total_cpus(machine, &is_only_counted);
        /* Other jobs use the same cores, so a candidate that won by binding would not win again. */
        if (view->cpu_quota) {
            is_only_counted = true;
            struct freedom *may_change = &chooser->may_change;
            may_change->mapping = may_change->binding = may_change->pinning = false;
        }
        int cores = is_only_counted ? MIN(granted, view->cpu_count) : view->cpu_count;
        if (cores == 0 || cores >= chooser->cores)
            continue;
        chooser->cores = cores;
        chooser->threads_per_core = is_only_counted ? 1 : hwloc_bitmap_weight(view->pus) / cores;
        for (size_t i = 0; i < LENGTH_OF(domains); i++)
            chooser->domain_counts[i] = is_only_counted ? 0 : view->objects[domains[i]].count;
    }
    if (chooser->cores == INT_MAX)
        chooser->cores = chooser->threads_per_core = 1;
}

/* Takes over the keys. Returns the candidate that has this layout, or NO_CANDIDATE. */
static int add_candidate(struct chooser *chooser, struct candidate model)
{
    struct candidates *list = chooser->candidates;
    SCOPED(candidate) candidate = model;
    struct candidate *written = &list->items[AS_WRITTEN];
    if (candidate_place(&candidate, chooser->site, &(struct error){0}) < 0)
        return NO_CANDIDATE;
    bool has_other_size = candidate.share->rank_count != written->share->rank_count;
    if (candidate.hosts != written->hosts || (has_other_size && !chooser->may_change.ranks) ||
        (candidate.has_warning && !written->has_warning))
        return NO_CANDIDATE;
    for (int i = 0; i < list->count; i++) {
        struct candidate *twin = &list->items[i];
        if (strcmp(twin->identity, candidate.identity) != 0)
            continue;
        /* With these keys, the layout no longer depends on the allocation's slots. */
        if (i == AS_WRITTEN && twin->keys.count == 0 && candidate.variation == NO_VARIATION) {
            strlist_extend(&twin->keys, candidate.keys.items);
            twin->step = candidate.step;
        }
        return i;
    }
    *ARRAY_ADD(list->items, list->count) = candidate;
    candidate = (struct candidate){0};
    return list->count - 1;
}

static bool leaves_cores_idle(const struct chooser *chooser, struct filling filling)
{
    return filling.threads && filling.ranks * filling.threads < chooser->cores;
}

static struct strlist keys_for(const struct chooser *chooser, struct filling filling)
{
    struct strlist keys = {0};
    bool shares_cores = filling.on_hardware_threads && filling.threads % chooser->threads_per_core;
    int cpus = filling.on_hardware_threads && !shares_cores
                   ? filling.threads / chooser->threads_per_core
                   : filling.threads;
    if (chooser->may_change.ranks)
        env_setf(&keys, "ranks_per_node", "%d", filling.ranks);
    if (shares_cores)
        env_set(&keys, "placement.map_by", "auto:hwtcpus");
    if (cpus && chooser->may_change.cpus)
        env_setf(&keys, "placement.cpus_per_rank", "%d", cpus);
    if (filling.threads && chooser->may_change.threads)
        env_setf(&keys, "env." THREADS_VARIABLE, "%d", filling.threads);
    return keys;
}

/* The default mapping knows packages and NUMA domains, but no caches. Ranks that leave cores idle
 * get the same number on each of the smallest domain that can hold them, so that all are used. */
static void spread_over_domains(const struct chooser *chooser, struct filling filling,
                                struct strlist *keys)
{
    for (size_t i = 0; i < LENGTH_OF(domains); i++) {
        int count = chooser->domain_counts[i];
        if (count < 2 || count >= chooser->cores || filling.ranks % count != 0)
            continue;
        env_unset(keys, "ranks_per_node");
        env_setf(keys, "placement.map_by", "ppr:%d:%s", filling.ranks / count,
                 object_name(domains[i]));
        return;
    }
}

static int add_filling(struct chooser *chooser, struct filling filling, struct candidate model)
{
    bool splits_cores = filling.on_hardware_threads && filling.threads % chooser->threads_per_core;
    if (filling.ranks < 1 || (splits_cores && !chooser->may_change.mapping) ||
        (model.variation != NO_VARIATION && model.parent == NO_CANDIDATE))
        return NO_CANDIDATE;
    int known = chooser->candidates->count, index = NO_CANDIDATE;
    if (leaves_cores_idle(chooser, filling) && chooser->may_change.mapping) {
        model.keys = keys_for(chooser, filling);
        spread_over_domains(chooser, filling, &model.keys);
        index = add_candidate(chooser, model);
    }
    if (index == NO_CANDIDATE) {
        model.keys = keys_for(chooser, filling);
        index = add_candidate(chooser, model);
    }
    filling.candidate = index;
    if (index == AS_WRITTEN || index >= known)
        *ARRAY_ADD(chooser->fillings, chooser->filling_count) = filling;
    return index;
}

static int add_basic(struct chooser *chooser, int ranks, int threads)
{
    return add_filling(chooser, (struct filling){.ranks = ranks, .threads = threads},
                       (struct candidate){0});
}

static int add_step(struct chooser *chooser, int ranks, int threads)
{
    return add_filling(chooser, (struct filling){.ranks = ranks, .threads = threads},
                       (struct candidate){.step = ++chooser->steps});
}

static void add_on_hardware_threads(struct chooser *chooser, int ranks, int threads, int parent)
{
    struct candidate model = {.parent = parent};
    model.variation = parent == NO_CANDIDATE ? NO_VARIATION : ON_HARDWARE_THREADS;
    if (chooser->threads_per_core > 1 && chooser->may_change.cpus)
        add_filling(chooser, (struct filling){ranks, threads, true, 0}, model);
}

/* The ranks must use nearly all cores, or be one for each cache, NUMA domain or package. */
static bool is_natural_count(const struct chooser *chooser, int ranks)
{
    int threads = chooser->cores / ranks;
    for (size_t i = 0; i < LENGTH_OF(domains); i++)
        if (chooser->domain_counts[i] == ranks)
            return true;
    bool is_nearly_full = ranks == chooser->cores / threads && ranks >= 7;
    return chooser->cores % ranks == 0 || (is_nearly_full && powerof2(threads));
}

static void vary_ranks_and_threads(struct chooser *chooser)
{
    int cores = chooser->cores, width = chooser->threads_per_core;
    for (int ranks = cores; ranks >= 1; ranks--)
        if (is_natural_count(chooser, ranks))
            add_step(chooser, ranks, cores / ranks);
    /* A program that has no threads can still gain from these two, so they are always tried. */
    int full_count = chooser->filling_count;
    add_basic(chooser, cores / 2, 1);
    add_on_hardware_threads(chooser, cores * width, 1, NO_CANDIDATE);
    for (int i = 0; i < full_count; i++) {
        struct filling full = chooser->fillings[i];
        int parent = full.candidate;
        add_on_hardware_threads(chooser, full.ranks, full.threads * width, parent);
        if (full.threads > 1)
            add_filling(chooser, (struct filling){.ranks = full.ranks, .threads = full.threads / 2},
                        (struct candidate){.variation = HALF_FILLED, .parent = parent});
    }
}

static void vary_threads(struct chooser *chooser, int ranks)
{
    int most = chooser->cores / ranks;
    for (int threads = most; threads >= 1; threads /= 2)
        add_step(chooser, ranks, threads);
    int on_all = most ? most * chooser->threads_per_core : 1;
    add_on_hardware_threads(chooser, ranks, on_all, NO_CANDIDATE);
}

/* `size` is the CPUs that the job gives each rank, or 0 if that is not known. */
static void vary_ranks(struct chooser *chooser, int size)
{
    int most = chooser->cores / MAX(size, 1);
    for (int ranks = most; ranks >= 1; ranks--) {
        bool is_for_domain = false;
        for (size_t i = 0; i < LENGTH_OF(domains); i++)
            is_for_domain |= chooser->domain_counts[i] == ranks;
        if (size ? ranks == most || ranks == most / 2 || is_for_domain
                 : is_natural_count(chooser, ranks))
            add_step(chooser, ranks, size);
    }
    if (size)
        add_on_hardware_threads(chooser, chooser->cores * chooser->threads_per_core / size, size,
                                NO_CANDIDATE);
}

static void add_fillings(struct chooser *chooser)
{
    const struct job *job = chooser->site->job;
    const struct candidate *written = &chooser->candidates->items[AS_WRITTEN];
    struct freedom may_change = chooser->may_change;
    int ranks = written->ranks_per_host;
    int size = may_change.cpus ? written->threads : MAX(job->roles->cpus_per_rank, 0);
    if (job->role_count > 1 || job_keeps_its_seats(job))
        size = 0;

    bool is_size_open = may_change.threads && may_change.cpus;
    if (is_size_open && may_change.ranks) {
        vary_ranks_and_threads(chooser);
    } else if (is_size_open) {
        vary_threads(chooser, ranks);
    } else if (may_change.ranks) {
        vary_ranks(chooser, size);
    } else if (size) {
        add_basic(chooser, ranks, size);
        add_on_hardware_threads(chooser, ranks, size, NO_CANDIDATE);
    }
}

/* Takes over `keys`, and adds each of `more` to them. */
static void add_variation(struct chooser *chooser, int parent, enum variation variation,
                          struct strlist keys, const char *const *more)
{
    for (; *more; more++)
        env_put(&keys, *more);
    add_candidate(chooser,
                  (struct candidate){.keys = keys, .variation = variation, .parent = parent});
}

static struct strlist keys_of(const struct chooser *chooser, int candidate)
{
    return strlist_copy(chooser->candidates->items[candidate].keys.items);
}

static void vary_binding(struct chooser *chooser, int parent)
{
    struct candidate model = chooser->candidates->items[parent];
    bool uses_hardware_threads = (long)model.ranks_per_host * model.threads > chooser->cores;
    /* Unbound ranks would all pin their threads to the same cores, which may be another job's. */
    if (chooser->may_change.pinning && model.is_bound && model.threads > 1)
        add_variation(chooser, parent, THREADS_PINNED, keys_of(chooser, parent),
                      NAMES(uses_hardware_threads ? "placement.omp_places=threads"
                                                  : "placement.omp_places=cores",
                            "placement.omp_proc_bind=close"));
    if (!chooser->may_change.binding || (parent != AS_WRITTEN && !model.step))
        return;
    add_variation(chooser, parent, UNBOUND, keys_of(chooser, parent),
                  NAMES("placement.bind_to=none"));
    add_variation(chooser, parent, BOUND_TO_NUMA, keys_of(chooser, parent),
                  NAMES("placement.bind_to=numa"));
}

/* Every run gets the shell's value, so the winner's file needs it to run alike from any shell. */
static void keep_shell_value(const struct chooser *chooser, const struct job *job, const char *name,
                             const char *key)
{
    const char *value = inherited_value(chooser->site, name);
    if (!value || states_variable(job, name))
        return;
    FOR_EACH (candidate, chooser->candidates->items, chooser->candidates->count)
        env_set(&candidate->keys, key, value);
}

int choices_list(struct candidates *candidates, const struct tuning_site *site, struct error *error)
{
    if (candidate_place(ARRAY_ADD(candidates->items, candidates->count), site, error) < 0)
        return -1;
    /* Resolving the hosts may have changed the job, so its text is read again. */
    AUTO(job) *written = candidate_load(candidates->items, site->job_text, error);
    if (!written)
        return -1;
    strlist_extend(&written->setup_exports, site->job->setup_exports.items);
    SCOPED(chooser)
    chooser = {.site = site, .candidates = candidates, .may_change = find_freedom(written, site)};
    measure_hosts(&chooser);
    add_fillings(&chooser);
    /* The winner's file must give the same threads from any shell. */
    struct candidate *first = &candidates->items[AS_WRITTEN];
    if (chooser.may_change.threads && inherited_value(site, THREADS_VARIABLE) && first->threads)
        env_setf(&first->keys, "env." THREADS_VARIABLE, "%d", first->threads);

    for (int parent = 0, count = candidates->count; parent < count; parent++)
        vary_binding(&chooser, parent);
    FOR_EACH (filling, chooser.fillings, chooser.filling_count)
        if (chooser.may_change.mapping && leaves_cores_idle(&chooser, *filling))
            add_variation(&chooser, filling->candidate, PACKED, keys_for(&chooser, *filling),
                          NAMES("placement.map_by=slot"));
    if (!written->placement.omp_places)
        keep_shell_value(&chooser, written, PLACES_VARIABLE, "placement.omp_places");
    if (!written->placement.omp_proc_bind)
        keep_shell_value(&chooser, written, BIND_VARIABLE, "placement.omp_proc_bind");
    return 0;
}
