/* Keys that cannot hold together, and keys that stand for others. A rankfile, `seq` and `pe-list`
 * are other ways to write placement.per_rank and placement.cores. They become those here, so that
 * the layout knows one form. */
#include "spec/draft.h"

#include <signal.h>

#include "spec/host_reader.h"
#include "spec/rankfile.h"
#include "util/duration.h"

#define CPUS_PER_RANK "placement.cpus_per_rank"
#define OVERSUBSCRIBE "placement.oversubscribe"
#define PER_RANK "placement.per_rank"
#define LAYOUT "placement.layout"
#define MAP_BY "placement.map_by"
#define BIND_TO "placement.bind_to"
#define CPUS "placement.cpus"
#define CORES "placement.cores"
#define GPUS "placement.gpus"
#define ENGINE "placement.engine"

static const char cpus_twice[] = "the ranks' CPUs are stated twice";
static const char hosts_twice[] = "the ranks' hosts are stated twice";
static const char native_problem[] =
    "with --native (placement.engine: launcher), only Open MPI's common policies can be used";

enum { DEFAULT_WARNING_TIME = 5 * 60 };

static int layer_of(const struct draft *draft, const char *key)
{
    return draft_origin(draft, key)->layer;
}

/* If both keys are stated, the earlier gives way. Within one layer, `problem` is reported. */
static int keep_later(struct draft *draft, const char *a, const char *b, const char *problem,
                      struct error *error)
{
    const struct origin *first = draft_origin(draft, a), *second = draft_origin(draft, b);
    if (!first->layer || !second->layer)
        return 0;
    if (first->layer == second->layer)
        return fail_at(error,
                       (first->location.line > second->location.line ? first : second)->location,
                       "%s\n  change or remove %s or %s", problem, a, b);
    draft_forget(draft, first->layer < second->layer ? a : b);
    return 0;
}

static int reconcile_hosts(struct draft *draft, struct error *error)
{
    struct job *job = &draft->job;
    if (keep_later(draft, "hosts", "hostfile", "the hosts are stated twice", error) < 0)
        return -1;
    if (draft->hostfile && host_set_read(&job->hosts, draft->hostfile, error) < 0)
        return error_locate(error, draft_origin(draft, "hostfile")->location);
    if (job->hosts.count == 0 || job->nodes <= job->hosts.count)
        return 0;
    if (layer_of(draft, "nodes") >= layer_of(draft, draft->hostfile ? "hostfile" : "hosts"))
        return fail_at(error, draft_origin(draft, "nodes")->location,
                       "nodes is %d, but the job names %d host%s\n  lower nodes, or add hosts",
                       job->nodes, job->hosts.count, plural(job->hosts.count));
    draft_forget(draft, "nodes");
    return 0;
}

/* Each of `ranks` and `ranks_per_node` gives the job's size, so a later one replaces the other. */
static int reconcile_size(struct draft *draft, struct error *error)
{
    const struct job *job = &draft->job;
    int ranks = draft->program.ranks;
    long long capacity = (long long)job->nodes * job->ranks_per_node;
    AUTO_FREE char *too_many =
        xasprintf("%d ranks do not fit on %d node%s with ranks_per_node %d", ranks, job->nodes,
                  plural(job->nodes), job->ranks_per_node);
    if ((layer_of(draft, "ranks") != layer_of(draft, "ranks_per_node") ||
         (capacity > 0 && ranks > capacity)) &&
        keep_later(draft, "ranks", "ranks_per_node", too_many, error) < 0)
        return -1;

    AUTO_FREE char *too_few =
        xasprintf("%d rank%s cannot use all %d nodes", ranks, plural(ranks), job->nodes);
    if (ranks < job->nodes && keep_later(draft, "ranks", "nodes", too_few, error) < 0)
        return -1;

    long long nodes = job->nodes ? job->nodes : job->hosts.count;
    if (!draft->program.ranks && nodes * job->ranks_per_node > RANK_LIMIT)
        return fail_at(error, draft_origin(draft, "ranks_per_node")->location,
                       "%lld node%s of %d ranks pass the limit of %d ranks", nodes,
                       plural((long)nodes), job->ranks_per_node, RANK_LIMIT);
    return 0;
}

/* Whether a modifier of map_by takes the place of `key`: 1 or 0, or -1 if they contradict. */
static int modifier_wins(const struct draft *draft, const char *key, bool agrees,
                         struct error *error)
{
    if (layer_of(draft, MAP_BY) == layer_of(draft, key) && !agrees)
        return fail_at(error, draft_origin(draft, key)->location,
                       "%s contradicts a modifier of map_by\n  keep one of them", key);
    return layer_of(draft, MAP_BY) > layer_of(draft, key);
}

static int adopt_modifiers(struct draft *draft, struct error *error)
{
    struct map_modifiers modifiers = draft->map_by.modifiers;
    int *cpus = &draft->program.cpus_per_rank;
    bool *oversubscribe = &draft->job.placement.oversubscribe;
    int wins = 0;
    if (modifiers.cpus_per_rank > 0) {
        wins = modifier_wins(draft, CPUS_PER_RANK, *cpus == modifiers.cpus_per_rank, error);
        if (wins > 0)
            *cpus = modifiers.cpus_per_rank;
    }
    if (wins >= 0 && (modifiers.oversubscribe || modifiers.no_oversubscribe)) {
        wins =
            modifier_wins(draft, OVERSUBSCRIBE, *oversubscribe == modifiers.oversubscribe, error);
        if (wins > 0)
            *oversubscribe = modifiers.oversubscribe;
    }
    return wins < 0 ? -1 : 0;
}

/* From now on `key` counts as stated where `source` was. */
static void inherit_origin(struct draft *draft, const char *key, const char *source)
{
    draft->origins[key_find(key) - keys] = *draft_origin(draft, source);
}

static bool map_is_explicit(const struct map_policy *map)
{
    return map->kind == MAP_SEQ || map->plane || map->nolocal || *map->pe_list;
}

static int settle_rivals(struct draft *draft, struct error *error)
{
    const struct placement *placement = &draft->job.placement;
    const struct map_policy *map = &draft->map_by.policy;
    bool native = placement->engine == ENGINE_LAUNCHER;
    const struct {
        bool applies;
        const char *a, *b, *problem;
    } rivals[] = {
        {true, CPUS, CORES, cpus_twice},
        {true, LAYOUT, PER_RANK, hosts_twice},
        {true, LAYOUT, CPUS, cpus_twice},
        {true, LAYOUT, CORES, cpus_twice},
        {map->kind == MAP_SEQ, MAP_BY, PER_RANK, hosts_twice},
        {map->kind == MAP_PE_LIST, MAP_BY, CPUS, cpus_twice},
        {map->kind == MAP_PE_LIST, MAP_BY, CORES, cpus_twice},
        {native && map_is_explicit(map), ENGINE, MAP_BY, native_problem},
        {native, ENGINE, PER_RANK, native_problem},
        {native, ENGINE, CPUS, native_problem},
        {native, ENGINE, CORES, native_problem},
        {native, ENGINE, GPUS, native_problem},
        {native, ENGINE, "placement.reserved_cpus", native_problem},
    };
    for (size_t i = 0; i < LENGTH_OF(rivals); i++)
        if (rivals[i].applies &&
            keep_later(draft, rivals[i].a, rivals[i].b, rivals[i].problem, error) < 0)
            return -1;
    return 0;
}

/* A rankfile takes the place of the policies, as any layout does. */
static int adopt_rankfile(struct draft *draft, struct error *error)
{
    struct placement *placement = &draft->job.placement;
    if (rank_table_read_rankfile(&placement->per_rank, placement->layout, error) < 0)
        return -1;
    inherit_origin(draft, PER_RANK, LAYOUT);
    draft_forget(draft, LAYOUT);
    draft_forget(draft, "placement.rank_by");
    if (placement->per_rank.states[RESOURCE_CORES])
        draft_forget(draft, BIND_TO);
    placement->map_by = (struct map_policy){.hwtcpus = placement->map_by.hwtcpus};
    return 0;
}

static int adopt_sequence(struct draft *draft, struct error *error)
{
    struct rank_table *table = &draft->job.placement.per_rank;
    const struct node *hosts = draft_origin(draft, "hosts")->value;
    draft->job.placement.map_by.kind = MAP_SLOT;
    inherit_origin(draft, PER_RANK, MAP_BY);
    if (draft->hostfile)
        return rank_table_read_hostfile(table, draft->hostfile, error);
    if (hosts)
        return field_read((struct field){key_find(PER_RANK), table}, hosts, error);
    return fail_at(error, draft_origin(draft, MAP_BY)->location,
                   "seq takes the job's hosts line by line, but the job names no hosts\n"
                   "  give hosts or a hostfile, or list positions such as +n0 in " PER_RANK);
}

/* The list gives one rank for each of its cores, or with pe=N one for every N. With `ordered`, a
 * rank is bound to its own cores. Otherwise it is bound to the whole list. */
static void adopt_pe_list(struct draft *draft)
{
    struct placement *placement = &draft->job.placement;
    struct map_policy *map = &placement->map_by;
    bool ordered = map->ordered;
    map->kind = MAP_SLOT;
    map->ordered = false;
    if (placement->bind_to.kind == BIND_NONE)
        return;
    struct error checked_before;
    SCOPED(span_list) spans = {0};
    span_list_parse(&spans, map->pe_list, RESOURCE_CPUS, &checked_before);
    SCOPED(strlist) cores = {0};
    for (int i = 0; i < spans.count; i++) {
        for (int core = spans.items[i].first; core <= spans.items[i].last; core++) {
            strlist_addf(&cores, "%d", core);
            if (cores.count < draft->program.cpus_per_rank)
                continue;
            if (placement->lists[RESOURCE_CORES].count < CPUS_PER_RANK_LIMIT)
                strlist_add_owned(&placement->lists[RESOURCE_CORES],
                                  ordered ? strlist_join(&cores, ",") : xstrdup(map->pe_list));
            strlist_clear(&cores);
        }
    }
    placement->bind_to =
        (struct bind_policy){.overload_allowed = placement->bind_to.overload_allowed};
}

/* Settles between a list and a policy for the same resource. If the policy comes later, per_rank
 * loses its lists of that resource, and keeps its hosts. */
static int settle_resource(struct draft *draft, enum resource resource, const char *policy,
                           struct error *error)
{
    struct rank_table *table = &draft->job.placement.per_rank;
    const char *problem =
        resource == RESOURCE_GPUS ? "the ranks' GPUs are stated twice" : cpus_twice;
    AUTO_FREE char *list = xasprintf("placement.%s", resource_names[resource]);
    if (layer_of(draft, policy) > layer_of(draft, PER_RANK))
        rank_table_forget(table, resource);
    if (table->states[resource] && keep_later(draft, PER_RANK, policy, problem, error) < 0)
        return -1;
    return keep_later(draft, list, policy, problem, error);
}

static int settle_policies(struct draft *draft, struct error *error)
{
    const struct placement *placement = &draft->job.placement;
    const struct rank_table *table = &placement->per_rank;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        bool of_gpus = resource == RESOURCE_GPUS;
        bool has_policy =
            of_gpus ? draft->program.gpus_per_rank : placement->bind_to.kind != BIND_DEFAULT;
        if (has_policy && settle_resource(draft, resource,
                                          of_gpus ? "placement.gpus_per_rank" : BIND_TO, error) < 0)
            return -1;
    }
    if (!table->ranks)
        return 0;
    return keep_later(draft, PER_RANK, "ranks_per_node", "the ranks of each host are stated twice",
                      error);
}

static int reconcile_placement(struct draft *draft, struct error *error)
{
    struct placement *placement = &draft->job.placement;
    if (placement->engine == ENGINE_LAUNCHER &&
        keep_later(draft, ENGINE, LAYOUT,
                   "a recorded layout cannot be used with --native (placement.engine: launcher)",
                   error) < 0)
        return -1;
    if (placement->bind_memory && placement->bind_to.kind == BIND_NONE &&
        keep_later(draft, BIND_TO, "placement.bind_memory",
                   "the memory of unbound ranks cannot be bound", error) < 0)
        return -1;
    if (adopt_modifiers(draft, error) < 0 || settle_rivals(draft, error) < 0)
        return -1;
    placement->map_by = draft->map_by.policy;
    if (placement->layout && looks_like_rankfile(placement->layout) &&
        adopt_rankfile(draft, error) < 0)
        return -1;
    if (placement->layout)
        return keep_later(draft, LAYOUT, GPUS, "a layout file has the ranks' GPUs", error);
    if (placement->map_by.kind == MAP_SEQ && adopt_sequence(draft, error) < 0)
        return -1;
    if (placement->map_by.kind == MAP_PE_LIST)
        adopt_pe_list(draft);
    return settle_policies(draft, error);
}

/* Either half of batch.warn turns the warning on. */
static int reconcile_warning(struct draft *draft, struct error *error)
{
    struct batch_spec *batch = &draft->job.batch;
    if (!batch->warn_signal && batch->warn_before == 0)
        return 0;
    if (!batch->warn_signal)
        batch->warn_signal = SIGUSR1;
    if (batch->warn_before == 0)
        batch->warn_before = DEFAULT_WARNING_TIME;
    if (batch->time == 0 || batch->warn_before < batch->time)
        return 0;
    AUTO_FREE char *before = duration_describe(batch->warn_before);
    AUTO_FREE char *time = duration_describe(batch->time);
    return fail_at(error, draft_origin(draft, "batch.time")->location,
                   "a job of %s cannot be warned %s before its end\n"
                   "  lower batch.warn.before, or raise batch.time",
                   time, before);
}

/* Keys that do nothing without another. The defaults may state them, for the jobs that have it. */
static int check_companions(const struct draft *draft, struct error *error)
{
    static const struct {
        const char *key, *needs;
    } pairs[] = {
        {"wrap.ranks", "wrap.with"},
        {"setup_shell", "setup"},
        {"setup_args", "setup_shell"},
        {"progress_files", "stall_timeout"},
        {"container.runtime", "container.image"},
        {"container.mounts", "container.image"},
        {"container.args", "container.image"},
        {"health_check.timeout", "health_check.command"},
    };
    for (size_t i = 0; i < LENGTH_OF(pairs); i++)
        if (layer_of(draft, pairs[i].key) >= LAYER_JOB_FILE && !layer_of(draft, pairs[i].needs))
            return fail_at(error, draft_origin(draft, pairs[i].key)->location,
                           "%s does nothing without %s\n"
                           "  add the missing key, or remove this one",
                           pairs[i].key, pairs[i].needs);
    return 0;
}

int draft_reconcile(struct draft *draft, struct error *error)
{
    /* Roles count their own ranks. */
    if (layer_of(draft, "roles") > layer_of(draft, "ranks"))
        draft_forget(draft, "ranks");
    if (reconcile_hosts(draft, error) < 0 || reconcile_size(draft, error) < 0 ||
        reconcile_placement(draft, error) < 0 || check_companions(draft, error) < 0)
        return -1;
    return reconcile_warning(draft, error);
}

/* A job that names no hosts gets those of per_rank, or else its roles' if every role names some. */
static int adopt_hosts(struct job *job, struct error *error)
{
    const struct host_set *listed = &job->placement.per_rank.hosts;
    SCOPED(strlist) names = host_set_names(listed, listed->count);
    for (int i = 0; !listed->count && i < job->role_count; i++) {
        if (job->roles[i].hosts.count == 0)
            return 0;
        FOR_EACH (host, job->roles[i].hosts.items, job->roles[i].hosts.count)
            strlist_add(&names, host->name);
    }
    int positions = 0;
    for (int i = 0; i < names.count; i++)
        if (host_position(names.items[i]) >= positions)
            positions = host_position(names.items[i]) + 1;
    if (!job->nodes && positions <= job->ranks)
        job->nodes = positions;
    SCOPED(host_tally) tally = host_tally_start(&job->hosts);
    for (int i = 0; positions == 0 && i < names.count; i++)
        if (host_tally_mention(&tally, names.items[i], 0, error) < 0)
            return -1;
    return 0;
}

static int check_role(const struct draft *draft, const struct role *role, struct error *error)
{
    const struct placement *placement = &draft->job.placement;
    const char *rival = placement->per_rank.ranks        ? PER_RANK
                        : placement_is_native(placement) ? ENGINE
                                                         : NULL;
    if (rival && role_is_confined(role))
        return fail_at(
            error, draft_origin(draft, rival)->location,
            "this key cannot be combined with the hosts or ranks_per_node of the role \"%s\"\n"
            "  remove one of them",
            role->name);
    if (role->gpus_per_rank && placement_states_gpus(placement))
        return fail(error, EXIT_USAGE,
                    "the role \"%s\" has gpus_per_rank, but the job lists the ranks' GPUs\n"
                    "  remove one of them",
                    role->name);
    return 0;
}

/* Only a job whose size follows its hosts can shrink. */
static int check_min_nodes(struct draft *draft, struct error *error)
{
    const struct job *job = &draft->job;
    int nodes = job->nodes ? job->nodes : job->hosts.count;
    AUTO_FREE char *problem = NULL;
    if (job->placement.layout)
        problem = xstrdup("a job with a recorded layout cannot run on fewer hosts\n"
                          "  remove one of them, or use spares");
    else if (job->placement.per_rank.ranks)
        problem = xstrdup("each rank's host is stated\n  remove one of them, or use spares");
    else if (job->ranks && job->role_count > 1)
        problem = xstrdup("a job with roles cannot run on fewer hosts\n  use spares instead");
    else if (job->ranks)
        problem = xasprintf("the job is fixed at %d rank%s\n  state ranks_per_node instead of "
                            "ranks, or use spares",
                            job->ranks, plural(job->ranks));
    else if (nodes && job->min_nodes > nodes)
        problem = xasprintf("the job has only %d node%s\n  lower min_nodes", nodes, plural(nodes));
    if (!job->min_nodes || !problem)
        return 0;
    if (layer_of(draft, "min_nodes") >= LAYER_JOB_FILE)
        return fail_at(error, draft_origin(draft, "min_nodes")->location, "min_nodes is %d, but %s",
                       job->min_nodes, problem);
    draft_forget(draft, "min_nodes");
    return 0;
}

int draft_reconcile_roles(struct draft *draft, struct error *error)
{
    struct job *job = &draft->job;
    int listed = job->placement.per_rank.ranks;
    for (int i = 0; i < job->role_count; i++)
        if (check_role(draft, &job->roles[i], error) < 0)
            return -1;
    if (listed && !job->ranks)
        job->ranks = listed;
    if (listed && job->ranks > listed && !job->placement.oversubscribe)
        return fail_at(error, draft_origin(draft, PER_RANK)->location,
                       "the job has %d ranks, but this list places only %d\n"
                       "  list more, or set placement.oversubscribe to repeat the list",
                       job->ranks, listed);
    if (job->hosts.count == 0 && adopt_hosts(job, error) < 0)
        return -1;
    return check_min_nodes(draft, error);
}
