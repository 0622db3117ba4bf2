#include "importers/trial.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layout/layout.h"
#include "schedulers/scheduler.h"
#include "spec/load.h"
#include "util/env.h"
#include "util/text.h"

void trial_clear(struct trial *trial)
{
    forecast_clear(&trial->forecast);
    discovery_clear(&trial->found);
    free(trial->description);
    free(trial->difference);
}

/* The line's hosts; else as many as it counts; else those of the allocation that import runs in. */
static void find_hosts(const struct import *import, const struct job *job, struct trial *trial)
{
    struct host_set *hosts = &trial->forecast.hosts;
    SCOPED(allocation) allocation = {0};
    struct error unreadable;
    SCOPED(strlist) env = strlist_copy(environ);
    trial->hosts_named = job->hosts.count > 0;
    if (!trial->hosts_named && !import->script)
        allocation_read(&allocation, &env, &unreadable);
    const struct host_set *known = trial->hosts_named ? &job->hosts : &allocation.hosts;
    int count = job->nodes > 0 ? job->nodes : known->count;
    if (count == 0 && job->ranks_per_node > 0 && (import->script || !import->dialect->one_host))
        count = (job->ranks + job->ranks_per_node - 1) / job->ranks_per_node;
    trial->forecast.hosts_guessed = count == 0;
    int slots = import_count(import, "allocated-ranks-per-node");
    for (int i = 0; (i < count || i == 0) && i <= FORECAST_RANK_LIMIT; i++) {
        AUTO_FREE char *name = xasprintf("host%d", i);
        if (i < known->count)
            host_set_add(hosts, known->items[i].name, known->items[i].slots);
        else if (!trial->hosts_named)
            host_set_add(hosts, name, slots);
    }
}

char *trial_cpus_text(const struct hardware *hardware, hwloc_const_bitmap_t pus)
{
    if (!pus || hwloc_bitmap_weight(pus) == hardware->pu_count)
        return NULL;
    AUTO_BITMAP cpus = hardware_cpus_of(hardware, pus);
    return bitmap_text(cpus);
}

bool trial_knows_cpus(const struct forecast *forecast)
{
    return !forecast->cpus_as_stated && !forecast->cpus_unknown;
}

static char *describe_difference(struct trial *trial, const struct layout *layout)
{
    const struct forecast *forecast = &trial->forecast;
    trial->hosts_differ = true;
    if (layout->rank_count != forecast->rank_count)
        return xasprintf("the line has %d ranks and the job %d", forecast->rank_count,
                         layout->rank_count);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        const char *wanted = forecast->hosts.items[forecast->ranks[rank].host].name;
        const char *planned = layout->nodes[layout->ranks[rank].node].host;
        if (strcmp(wanted, planned) != 0)
            return xasprintf("rank %d is on %s, and in the job on %s", rank, wanted, planned);
    }
    trial->hosts_differ = false;
    for (int rank = 0; rank < layout->rank_count && trial_knows_cpus(forecast); rank++) {
        const char *seat = layout->ranks[rank].seat->pus;
        AUTO_BITMAP pus = bitmap_parse(seat);
        AUTO_FREE char *planned = trial_cpus_text(forecast->hardware, pus);
        AUTO_FREE char *wanted = trial_cpus_text(forecast->hardware, forecast->ranks[rank].pus);
        if (strcmp(wanted ? wanted : "", planned ? planned : "") != 0)
            return xasprintf("rank %d has CPUs %s, and in the job %s", rank,
                             wanted ? wanted : "unbound", planned ? planned : "unbound");
    }
    return NULL;
}

struct job *trial_load_job(const struct import *import, struct error *error)
{
    struct import bare = *import;
    SCOPED(strlist) settings = strlist_copy(import->job.settings.items);
    if (import_mark(import, "stated-cpus")) {
        env_unset(&settings, CPU_LISTS);
        env_set(&settings, BIND_TO, "none");
    }
    env_unset_matching(&settings, NAMES("placement.gpu*"));
    bare.job.settings = settings;
    AUTO_FREE char *yaml = import_to_yaml(&bare, error);
    return yaml ? job_from_yaml(yaml, error) : NULL;
}

/* The forecasts take every object of a type to be as large as the next. */
static bool is_regular(const struct forecast *forecast)
{
    const struct hardware *hardware = forecast->hardware;
    static const enum object_type types[] = {OBJECT_PACKAGE, OBJECT_NUMA, OBJECT_CORE};
    for (size_t i = 0; i < LENGTH_OF(types); i++) {
        int objects = forecast_objects(forecast, types[i]);
        if (objects == 0 || hardware->pu_count % objects != 0)
            return false;
        for (int pu = 0; pu < hardware->pu_count; pu++)
            if (hardware->pus[pu].object[types[i]] != pu / (hardware->pu_count / objects))
                return false;
    }
    return true;
}

int trial_foresee(const struct import *import, const struct job *job, struct trial *trial,
                  struct error *error)
{
    const struct strlist no_variables = {0};
    if ((trial->description
             ? discover_description(&trial->found, trial->description, &no_variables, error)
             : discover_this_host(&trial->found, false, &no_variables, error)) < 0)
        return -1;
    struct forecast *forecast = &trial->forecast;
    forecast->hardware = trial->found.hardware;
    forecast->cpus_as_stated = import_mark(import, "stated-cpus");
    find_hosts(import, job, trial);
    long long per_host = job->ranks_per_node ? job->ranks_per_node : 1;
    if (job->ranks > FORECAST_RANK_LIMIT || per_host * forecast->hosts.count > FORECAST_RANK_LIMIT)
        forecast->unknown = FORECAST_TOO_LARGE;
    else if (!is_regular(forecast))
        forecast->unknown = "only hosts of alike packages and alike cores are checked";
    else
        import->dialect->forecast(import, forecast);
    return 0;
}

bool trial_differs(const struct import *import, struct trial *trial)
{
    if (trial->forecast.refused || trial->forecast.unknown)
        return false;
    struct error objection;
    AUTO(job) *job = trial_load_job(import, &objection);
    AUTO(inventory) *inventory =
        inventory_create(job && job->hosts.count > 0 ? &job->hosts : &trial->forecast.hosts);
    for (int i = 0; i < inventory->machine_count; i++)
        machine_describe(&inventory->machines[i], trial->found.hardware, trial->found.allowed_cpus,
                         trial->found.allowed_gpus);
    AUTO(layout) *layout = job ? layout_plan(job, inventory, &objection) : NULL;
    free(trial->difference);
    trial->hosts_differ = !layout;
    trial->difference = layout ? describe_difference(trial, layout)
                               : xasprintf("the job is refused: %.*s",
                                           (int)strcspn(objection.text, "\n"), objection.text);
    return trial->difference != NULL;
}
