#include "tune/candidate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "environment/preview.h"
#include "hardware/bitmap.h"
#include "layout/view.h"
#include "run/prepare/job_hosts.h"
#include "spec/load.h"
#include "util/env.h"
#include "util/text.h"

void candidate_clear(struct candidate *candidate)
{
    strlist_clear(&candidate->keys);
    share_destroy(candidate->share);
    free(candidate->binding);
    free(candidate->identity);
}

void candidates_clear(struct candidates *candidates)
{
    FOR_EACH (candidate, candidates->items, candidates->count)
        candidate_clear(candidate);
    free(candidates->items);
}

/* A variable in `env` can use only those above it, and the job's own may use the threads. */
static void put_threads_first(struct strlist *env)
{
    for (int i = env->count - 1; i > 0; i--) {
        if (!text_starts_with(env->items[i], THREADS_VARIABLE "="))
            continue;
        char *entry = env->items[i];
        env->items[i] = env->items[i - 1];
        env->items[i - 1] = entry;
    }
}

struct job *candidate_load(const struct candidate *candidate, const char *job_text,
                           struct error *error)
{
    SCOPED(job_request) request = {0};
    if (job_request_set_file(&request, "the job", job_text, strlen(job_text), error) < 0)
        return NULL;
    /* The values are text, since YAML would take an OMP_PLACES of {0,1} for a mapping. */
    for (int i = 0; i < candidate->keys.count; i++) {
        AUTO_FREE char *key = env_name(candidate->keys.items[i]);
        job_request_set(&request, "tune", key, node_of_text(env_get(&candidate->keys, key)));
    }
    struct job *job = job_load(&request, error);
    if (job && env_get(&candidate->keys, "env." THREADS_VARIABLE))
        FOR_EACH (role, job->roles, job->role_count)
            put_threads_first(&role->env);
    return job;
}

/* An allocation gives a job slots that depend on the size of its ranks. So each candidate's hosts
 * are resolved anew, just as they will be when the winner's file is run. */
static struct inventory *find_hosts(struct job *job, const struct tuning_site *site,
                                    struct error *error)
{
    SCOPED(allocation) allocation = {0};
    bool in_allocation = scheduler_present(site->env) != NULL;
    if (in_allocation && hosts_resolve(job, site->env, &allocation, error) < 0)
        return NULL;
    const struct host_set *hosts = in_allocation ? &job->hosts : &site->job->hosts;
    int count = job->nodes ? job->nodes : hosts->count - job->spares;
    AUTO(inventory) *inventory = inventory_create(&(struct host_set){0});
    FOR_EACH (host, hosts->items, MIN(count, hosts->count)) {
        int index = inventory_find(site->pool, host->name);
        if (index < 0 || !site->pool->machines[index].hardware) {
            fail(error, EXIT_INTERNAL, "the hardware of %s is not known", host->name);
            return NULL;
        }
        const struct machine *known = &site->pool->machines[index];
        machine_describe(inventory_add_machine(inventory, host), known->hardware,
                         known->allowed_cpus, known->allowed_gpus);
    }
    return TAKE(inventory);
}

const char *inherited_value(const struct tuning_site *site, const char *name)
{
    const char *value = env_get(site->env, name);
    bool is_forwarded = text_matches_any(name, (const char *const *)site->job->forward_env.items);
    return value && *value && is_forwarded ? value : NULL;
}

/* The OpenMP variables as the program of rank 0 sees them. */
static struct strlist find_openmp_variables(const struct job *job, const struct layout *layout,
                                            const struct tuning_site *site)
{
    const char *const *names = NAMES(THREADS_VARIABLE, PLACES_VARIABLE, BIND_VARIABLE);
    SCOPED(strlist) env = strlist_copy(site->env->items);
    for (const char *const *name = names; *name; name++)
        if (!inherited_value(site, *name))
            env_unset(&env, *name);
    SCOPED(strlist) own = {0};
    preview_variables(job, layout, 0, &env, &own, &(struct error){0});
    struct strlist variables = {0};
    for (const char *const *name = names; *name; name++) {
        AUTO_FREE char *in_command = openmp_value_in_command(job->roles, *name);
        const char *value = in_command ? in_command : env_get(&own, *name);
        if (value || (value = env_get(&env, *name)))
            env_set(&variables, *name, value);
    }
    return variables;
}

static bool pins_threads(const struct strlist *variables)
{
    const char *places = env_get(variables, PLACES_VARIABLE);
    const char *bind = env_get(variables, BIND_VARIABLE);
    return bind && *bind ? strcasecmp(bind, "false") != 0 : places && *places;
}

/* An unbound rank may run on all that the job is allowed. */
static hwloc_bitmap_t pus_of_seat(const struct seat *seat, const struct view *view)
{
    return seat->pus ? bitmap_parse(seat->pus) : hwloc_bitmap_dup(view->pus);
}

static char *describe_pus(const struct view *view, hwloc_const_bitmap_t pus)
{
    static const enum object_type domains[] = {OBJECT_PACKAGE, OBJECT_NUMA, OBJECT_L3CACHE};
    AUTO_BITMAP cores = hardware_objects_of(view->hardware, pus, OBJECT_CORE);
    AUTO_BITMAP whole_cores = view_cover(view, pus, OBJECT_CORE);
    bool are_whole = hwloc_bitmap_isequal(whole_cores, pus);
    int count = hwloc_bitmap_weight(are_whole ? cores : pus);
    for (size_t i = 0; are_whole && count > 1 && i < LENGTH_OF(domains); i++)
        FOR_EACH (object, view->objects[domains[i]].items, view->objects[domains[i]].count)
            if (view->objects[domains[i]].count > 1 && hwloc_bitmap_isequal(object->pus, pus))
                return xasprintf("1 %s", object_name(domains[i]));
    return xasprintf("%d %s%s", count, are_whole ? "core" : "hwthread", plural(count));
}

static char *describe_binding(const struct candidate *candidate, const struct job *job,
                              const struct layout *layout, const struct view *view)
{
    const struct seat *seat = layout->ranks->seat;
    AUTO_BITMAP pus = pus_of_seat(seat, view);
    SCOPED(strlist) words = {0};
    strlist_add_owned(&words, seat->pus ? describe_pus(view, pus) : xstrdup("unbound"));
    long threads = (long)layout->nodes->rank_count * candidate->threads;
    int cores = MIN(view->objects[OBJECT_CORE].count, view_usable_cpus(view));
    if (threads > hwloc_bitmap_weight(view->pus))
        strlist_add(&words, "overfilled");
    else if (threads > cores)
        strlist_add(&words, "hardware threads");
    else if (threads > 0 && 2 * threads <= cores && job->role_count == 1)
        strlist_add(&words, 2 * threads + 1 >= cores ? "half-filled" : "part-filled");
    if (candidate->variation == PACKED)
        strlist_add(&words, "packed");
    if (candidate->is_pinned)
        strlist_add(&words, "threads pinned");
    return strlist_join(&words, ", ");
}

static char *identify(const struct candidate *candidate, const struct job *job,
                      const struct layout *layout, struct view_cache *views)
{
    struct buffer text = {0};
    const char *places = job->placement.omp_places;
    buffer_printf(&text, "%d %s", candidate->threads, places ? places : "");
    FOR_EACH (rank, layout->ranks, layout->rank_count) {
        int machine = layout->nodes[rank->node].machine;
        const struct view *view = view_of(views, &candidate->share->inventory->machines[machine]);
        AUTO_BITMAP pus = pus_of_seat(rank->seat, view);
        AUTO_FREE char *list = bitmap_text(pus);
        buffer_printf(&text, " %d:%s/%s", machine, list, rank->seat->gpus ? rank->seat->gpus : "");
    }
    return buffer_take(&text);
}

int candidate_place(struct candidate *candidate, const struct tuning_site *site,
                    struct error *error)
{
    AUTO(job) *job = candidate_load(candidate, site->job_text, error);
    AUTO(inventory) *hosts = job ? find_hosts(job, site, error) : NULL;
    AUTO(layout) *layout = hosts ? layout_for_job(job, hosts, error) : NULL;
    if (!layout)
        return -1;
    candidate->share = NEW(share, TAKE(hosts), layout->rank_count, false);
    candidate->hosts = layout->node_count;
    FOR_EACH (node, layout->nodes, layout->node_count)
        candidate->ranks_per_host = MAX(candidate->ranks_per_host, node->rank_count);
    SCOPED(strlist) variables = find_openmp_variables(job, layout, site);
    if (!text_to_int(env_get(&variables, THREADS_VARIABLE), 1, INT_MAX, &candidate->threads))
        candidate->threads = 0;
    candidate->is_pinned = pins_threads(&variables);
    candidate->is_bound = layout->ranks->seat->pus != NULL;
    candidate->has_warning = layout->warning != NULL;

    SCOPED(view_cache) views = view_cache_for(&job->placement);
    const struct machine *first = &candidate->share->inventory->machines[layout->nodes->machine];
    candidate->binding = describe_binding(candidate, job, layout, view_of(&views, first));
    candidate->identity = identify(candidate, job, layout, &views);
    return 0;
}

char *candidate_describe(const struct candidate *candidate)
{
    struct buffer text = {0};
    int ranks = candidate->share->rank_count;
    buffer_printf(&text, "%d rank%s", ranks, plural(ranks));
    if (candidate->threads)
        buffer_printf(&text, " x %d thread%s", candidate->threads, plural(candidate->threads));

    buffer_printf(&text, ", %s%s", candidate->is_bound ? "bound to " : "", candidate->binding);
    return buffer_take(&text);
}
