/* The imported job is planned as dlaunch would run it, and held against the launcher's forecast.
 * Policies that agree on every machine stay, since they hold for hardware that nobody described. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hardware/discovery.h"
#include "importers/forecast.h"
#include "layout/layout.h"
#include "schedulers/scheduler.h"
#include "spec/load.h"
#include "util/buffer.h"
#include "util/env.h"
#include "util/text.h"

/* The line and the imported job side by side, on one kind of machine. */
struct trial {
    char *description; /* of the machine; NULL for this one */
    struct discovery found;
    struct forecast forecast;
    bool hosts_named;
    /* What trial_differs() last found. */
    bool hosts_differ;
    char *difference; /* the first, in words; NULL if there is none */
};

/* The line's hosts; else as many as it counts; else those of the allocation that import runs in. */
static void find_hosts(const struct import *import, const struct job *job, struct trial *trial)
{
    struct host_set *hosts = &trial->forecast.hosts;
    SCOPED(allocation) allocation = {0};
    SCOPED(strlist) env = strlist_copy(environ);
    trial->hosts_named = job->hosts.count > 0;
    if (!trial->hosts_named && !import->script)
        allocation_read(&allocation, &env, &(struct error){0});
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

/* NULL for a rank that may use the whole machine. The caller frees it. */
static char *trial_cpus_text(const struct hardware *hardware, hwloc_const_bitmap_t pus)
{
    if (!pus || hwloc_bitmap_weight(pus) == hardware->pu_count)
        return NULL;
    AUTO_BITMAP cpus = hardware_cpus_of(hardware, pus);
    return bitmap_text(cpus);
}

/* Whether ranks' CPUs are compared, and not only their hosts. */
static bool trial_knows_cpus(const struct forecast *forecast)
{
    return !forecast->cpus_as_stated && !forecast->cpus_unknown;
}

static char *describe_difference(struct trial *trial, const struct layout *layout)
{
    const struct forecast *forecast = &trial->forecast;
    trial->hosts_differ = true;
    if (layout->rank_count != forecast->rank_count)
        return xasprintf("the line has %d ranks, but the job has %d", forecast->rank_count,
                         layout->rank_count);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        const char *wanted = forecast->hosts.items[forecast->ranks[rank].host].name;
        const char *planned = layout->nodes[layout->ranks[rank].node].host;
        if (strcmp(wanted, planned) != 0)
            return xasprintf("the line puts rank %d on %s, but the job puts it on %s", rank, wanted,
                             planned);
    }
    trial->hosts_differ = false;
    for (int rank = 0; rank < layout->rank_count && trial_knows_cpus(forecast); rank++) {
        AUTO_BITMAP pus = bitmap_parse(layout->ranks[rank].seat->pus);
        AUTO_FREE char *planned = trial_cpus_text(forecast->hardware, pus);
        AUTO_FREE char *wanted = trial_cpus_text(forecast->hardware, forecast->ranks[rank].pus);
        if (strcmp(wanted ? wanted : "", planned ? planned : "") != 0)
            return xasprintf("the CPUs of rank %d are %s with the line, but %s with the job", rank,
                             wanted ? wanted : "unbound", planned ? planned : "unbound");
    }
    return NULL;
}

/* The job as it stands, without the CPU lists that the line itself states and without GPUs: they
 * say nothing of where ranks go, and may name what only the real hosts have. */
static struct job *trial_load_job(const struct import *import, struct error *error)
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

/* Makes the forecast, from an import that has not been corrected yet. */
static int trial_foresee(const struct import *import, const struct job *job, struct trial *trial,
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
    if (job->ranks > FORECAST_RANK_LIMIT ||
        per_host * forecast->hosts.count > FORECAST_RANK_LIMIT) {
        forecast->unknown = FORECAST_TOO_LARGE;
    } else {
        forecast_list_mentions(import, forecast);
        import->dialect->forecast(import, forecast);
    }
    return 0;
}

/* Plans the job as it now stands. False also where there is no forecast. */
static bool trial_differs(const struct import *import, struct trial *trial)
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

/* They differ in what lines are sensitive to: domains within packages, threads, and odd counts. */
static const char *const other_machines[] = {
    "package:2 [numa] l3:1 core:18 pu:1",
    "package:1 group:4 [numa] l3:2 core:8 pu:1",
    "package:2 group:4 [numa] l3:2 core:8 pu:2",
};

/* On the hosts' own hardware, on those machines, and on one that the ranks just fill. */
struct trials {
    struct trial items[1 + LENGTH_OF(other_machines) + 1];
};

static void trials_clear(struct trials *trials)
{
    FOR_EACH (trial, trials->items, LENGTH_OF(trials->items)) {
        forecast_clear(&trial->forecast);
        discovery_clear(&trial->found);
        free(trial->description);
        free(trial->difference);
    }
}

static char *host_label(const struct trial *trial, int host)
{
    return trial->hosts_named ? xstrdup(trial->forecast.hosts.items[host].name)
                              : xasprintf("+n%d", host);
}

/* How many ranks in a row, from `first` on, share a host. */
static int run_length(const struct forecast *forecast, int first)
{
    int end = first + 1;
    while (end < forecast->rank_count && forecast->ranks[end].host == forecast->ranks[first].host)
        end++;
    return end - first;
}

/* As in a:2,b,a. */
static void spell_out_hosts(struct import *import, const struct trial *trial)
{
    const struct forecast *forecast = &trial->forecast;
    SCOPED(buffer) list = {0};
    for (int rank = 0, run; rank < forecast->rank_count; rank += run) {
        int host = forecast->ranks[rank].host;
        run = run_length(forecast, rank);
        AUTO_FREE char *label = host_label(trial, host);
        buffer_printf(&list, run > 1 ? "%s%s:%d" : "%s%s", rank > 0 ? "," : "", label, run);
    }
    import_set(import, PER_RANK, buffer_text(&list));
    import_unset(import, "ranks_per_node");
    import_unset(import, RANK_BY);
    const char *map = import_get(import, MAP_BY);
    if (map && env_matches(map, NAMES("node", "slot", "seq", "plane")))
        import_unset(import, MAP_BY);
    /* The rows name the hosts, and may put more ranks on one than its slots. */
    if (trial->hosts_named)
        env_unset_matching(&import->job.settings, NAMES("hosts", "hostfile", "nodes"));
}

/* Whether the job, with that map_by (or its own) and that permission, has the line's hosts. */
static bool try_mapping(struct import *import, struct trial *trial, const char *map,
                        bool oversubscribed, bool with_cpus)
{
    SCOPED(strlist) before = strlist_copy(import->job.settings.items);
    if (map) {
        import_set(import, MAP_BY, map);
        import_unset(import, RANK_BY);
        bool one_each = strcmp(map, "node") == 0 && import_count(import, "ranks_per_node") == 1;
        if ((one_each || text_starts_with(map, "plane")) && import_rank_count(import) > 0)
            import_unset(import, "ranks_per_node");
    }
    if (oversubscribed)
        import_set(import, OVERSUBSCRIBE, "true");
    if (!trial_differs(import, trial) || (!with_cpus && !trial->hosts_differ))
        return true;
    strlist_clear(&import->job.settings);
    strlist_extend(&import->job.settings, before.items);
    return false;
}

/* A policy reads better than a list of hosts, so those are tried first. */
static void correct_hosts(struct import *import, struct trial *trial)
{
    AUTO_FREE char *plane = xasprintf("plane=%d", run_length(&trial->forecast, 0));
    const char *const maps[] = {NULL, "slot", "node", plane, "seq"};
    for (int round = 0; round < 4 && !import_get(import, PER_RANK); round++)
        for (size_t i = 0; i < LENGTH_OF(maps); i++)
            if (try_mapping(import, trial, maps[i], round % 2 == 1, round < 2))
                return;
    spell_out_hosts(import, trial);
}

/* By local rank. Returns false if that differs between hosts. */
static bool list_local_cpus(const struct forecast *forecast, struct strlist *lists)
{
    AUTO_FREE int *seen = xcalloc((size_t)forecast->hosts.count, sizeof(*seen));
    for (int rank = 0; rank < forecast->rank_count; rank++) {
        AUTO_FREE char *cpus = trial_cpus_text(forecast->hardware, forecast->ranks[rank].pus);
        int local_rank = seen[forecast->ranks[rank].host]++;
        if (local_rank == lists->count)
            strlist_add(lists, cpus ? cpus : "none");
        else if (strcmp(lists->items[local_rank], cpus ? cpus : "none") != 0)
            return false;
    }
    return true;
}

static void spell_out_cpus(struct import *import, struct trial *trial)
{
    const struct forecast *forecast = &trial->forecast;
    SCOPED(strlist) lists = {0};
    env_unset_matching(&import->job.settings, NAMES(MAP_BY, RANK_BY, BIND_TO, CPUS_PER_RANK));
    if (list_local_cpus(forecast, &lists)) {
        import_set_lists(import, CPU_LISTS, &lists);
        if (trial_differs(import, trial))
            correct_hosts(import, trial);
        return;
    }
    spell_out_hosts(import, trial);
    import_unset(import, PER_RANK);
    for (int rank = 0; rank < forecast->rank_count; rank++) {
        AUTO_FREE char *cpus = trial_cpus_text(forecast->hardware, forecast->ranks[rank].pus);
        AUTO_FREE char *label = host_label(trial, forecast->ranks[rank].host);
        strlist_addf(&import->rows, "%s=%s", label, cpus ? cpus : "none");
    }
}

static void note(struct import *import, const struct trial *trial, const char *reason)
{
    import_consider(import, "the layout on %s",
                    trial->description ? trial->description : "this machine");
    import_doubt(import, reason);
}

/* Whether the hosts' hardware is that of the first trial, or only may be. */
static bool knows_hardware(const struct import *import, const struct job *job, const char *topology)
{
    return topology || (!import->script && import->dialect->one_host && job->hosts.count == 0 &&
                        job->nodes == 0 && !getenv("SLURM_JOB_ID"));
}

static bool depends_on_hardware(const struct import *import, struct trials *trials)
{
    FOR_EACH (trial, trials->items, LENGTH_OF(trials->items))
        if (trial_differs(import, trial) ||
            (trial->forecast.cpus_unknown && !trial->forecast.refused))
            return true;
    return false;
}

/* As in "2 packages, 4 NUMA domains, 32 cores and 64 threads". The caller frees it. */
static char *describe_hardware(const struct forecast *forecast)
{
    int packages = forecast_objects(forecast, OBJECT_PACKAGE);
    int domains = forecast_objects(forecast, OBJECT_NUMA);
    int cores = forecast_objects(forecast, OBJECT_CORE), threads = forecast->hardware->pu_count;
    return xasprintf("%d package%s, %d NUMA domain%s, %d core%s and %d thread%s", packages,
                     plural(packages), domains, plural(domains), cores, plural(cores), threads,
                     plural(threads));
}

/* For known hardware only. If the job would differ on other hardware, a remark names this one. */
static void fit_cpus(struct import *import, struct trials *trials)
{
    struct trial *own = &trials->items[0];
    bool fitted = trial_differs(import, own) && trial_knows_cpus(&own->forecast);
    if (fitted)
        spell_out_cpus(import, own);
    if (trial_differs(import, own))
        note(import, own, own->difference);
    AUTO_FREE char *machine = describe_hardware(&own->forecast);
    if (fitted || depends_on_hardware(import, trials))
        strlist_addf(&import->remarks, "The placement is for hosts with %s.", machine);
}

/* The job has a list for each local rank, however many the line gives. */
static void complete_stated_cpus(struct import *import, const struct forecast *forecast)
{
    const char *filler = import_mark(import, "stated-cpus");
    AUTO_FREE int *counts = forecast_count_ranks(forecast);
    SCOPED(strlist) lists = strlist_of_pieces(import_get(import, CPU_LISTS), "\n");
    for (int host = 0, stated = lists.count; host < forecast->hosts.count; host++)
        while (lists.count < counts[host])
            strlist_add(&lists, *filler ? filler : lists.items[lists.count - stated]);
    import_set_lists(import, CPU_LISTS, &lists);
}

static void doubt_layout(struct import *import, const char *reason)
{
    import_consider(import, "the layout");
    if (reason)
        import_doubt(import, reason);
}

/* `fitting` is the first trial on which the launcher would run the line. */
static void correct(struct import *import, struct trials *trials, struct trial *fitting, bool known)
{
    if (trial_differs(import, fitting) && fitting->hosts_differ)
        correct_hosts(import, fitting);
    if (fitting->forecast.cpus_as_stated)
        complete_stated_cpus(import, &fitting->forecast);
    if (known)
        fit_cpus(import, trials);
    else if (!fitting->forecast.cpus_unknown && depends_on_hardware(import, trials))
        doubt_layout(import,
                     "the job uses the most similar policy, which differs from the launcher's on "
                     "some hardware; for an exact match, describe the hosts with --topology");
    else if (fitting->forecast.rank_count > 0 && fitting->forecast.ranks[0].pus &&
             !fitting->forecast.caveat && !fitting->forecast.cpus_unknown)
        strlist_add(&import->remarks, "The binding is right on common machines. To check it for "
                                      "the hosts, describe them with --topology.");
    doubt_layout(import, fitting->forecast.cpus_unknown);
    doubt_layout(import, fitting->forecast.caveat);
}

/* How many cores the fullest host would need to give each rank its own. */
static int cores_needed(const struct job *job, const struct forecast *forecast)
{
    AUTO_FREE int *counts = forecast_count_ranks(forecast);
    int most = job->ranks_per_node;
    int each = job->roles[0].cpus_per_rank > 0 ? job->roles[0].cpus_per_rank : 1;
    for (int host = 0; host < forecast->hosts.count; host++)
        most = counts[host] > most ? counts[host] : most;
    return most == 0 || most > 1024 / each ? 1024 : most * each;
}

/* NULL for this machine. The caller frees it. */
static char *describe_machine(const struct job *job, const struct trials *trials, size_t index,
                              const char *topology)
{
    if (index == 0)
        return xstrdup_or_null(topology);
    if (index <= LENGTH_OF(other_machines))
        return xstrdup(other_machines[index - 1]);
    int cores = cores_needed(job, &trials->items[index - 1].forecast);
    return xasprintf("package:2 [numa] l3:1 core:%d pu:1", cores < 8 ? 4 : (cores + 1) / 2);
}

int import_make_exact(struct import *import, const char *topology, struct error *error)
{
    struct error objection;
    AUTO(job) *job = trial_load_job(import, &objection);
    if (!job) {
        import_consider(import, "the job does not load as it is");
        const char *place_end = objection.located ? strstr(objection.text, ": ") : NULL;
        import_doubt(import, place_end ? place_end + 2 : objection.text);
    }
    if (!job || !import->dialect->forecast || import->in_doubt || import_get(import, LAYOUT))
        return 0;
    SCOPED(trials) trials = {0};
    struct trial *fitting = NULL;
    bool known = knows_hardware(import, job, topology);
    for (size_t i = 0; i < LENGTH_OF(trials.items); i++) {
        struct trial *trial = &trials.items[i];
        trial->description = describe_machine(job, &trials, i, topology);
        if (trial_foresee(import, job, trial, error) < 0)
            return -1;
        /* A login host may be smaller than the ranks need, or uneven, where the hosts are not. */
        if (!known && i + 1 < LENGTH_OF(trials.items))
            trial->forecast.refused |=
                cores_needed(job, &trial->forecast) > trial->found.hardware->pu_count ||
                !forecast_can_bind(&trial->forecast);
        if (!fitting && !trial->forecast.refused)
            fitting = trial;
    }
    if (!fitting || (known && fitting != trials.items))
        note(import, trials.items, "the launcher would refuse the line");
    else if (fitting->forecast.unknown)
        doubt_layout(import, fitting->forecast.unknown);
    else
        correct(import, &trials, fitting, known);
    return 0;
}
