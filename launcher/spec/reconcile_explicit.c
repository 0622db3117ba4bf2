/* A rankfile, `seq` and `pe-list` are other ways to write placement.per_rank and placement.cores.
 * They become those here, so that the layout knows one form. */
#include <string.h>

#include "spec/draft.h"
#include "spec/host_reader.h"
#include "spec/rankfile.h"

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
static const char native_problem[] = "the launcher's engine takes only Open MPI's common policies";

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
            draft_keep_later(draft, rivals[i].a, rivals[i].b, rivals[i].problem, error) < 0)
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
                   "seq follows the job's hosts line by line, but it names none\n"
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
    if (draft_origin(draft, policy)->layer > draft_origin(draft, PER_RANK)->layer)
        rank_table_forget(table, resource);
    if (table->states[resource] && draft_keep_later(draft, PER_RANK, policy, problem, error) < 0)
        return -1;
    return draft_keep_later(draft, list, policy, problem, error);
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
    return draft_keep_later(draft, PER_RANK, "ranks_per_node",
                            "the ranks of each host are stated twice", error);
}

int draft_reconcile_explicit(struct draft *draft, struct error *error)
{
    struct placement *placement = &draft->job.placement;
    if (settle_rivals(draft, error) < 0)
        return -1;
    placement->map_by = draft->map_by.policy;
    if (placement->layout && looks_like_rankfile(placement->layout) &&
        adopt_rankfile(draft, error) < 0)
        return -1;
    if (placement->layout)
        return draft_keep_later(draft, LAYOUT, GPUS, "a layout file has the ranks' GPUs", error);
    if (placement->map_by.kind == MAP_SEQ && adopt_sequence(draft, error) < 0)
        return -1;
    if (placement->map_by.kind == MAP_PE_LIST)
        adopt_pe_list(draft);
    return settle_policies(draft, error);
}

/* A job that names no hosts gets those of per_rank, or those of its roles if every role names some.
 */
static int adopt_hosts(struct job *job, struct error *error)
{
    SCOPED(strlist) names = {0};
    const struct host_set *listed = &job->placement.per_rank.hosts;
    host_set_list_names(listed, listed->count, &names);
    for (int i = 0; !listed->count && i < job->role_count; i++) {
        if (job->roles[i].hosts.count == 0)
            return 0;
        host_set_list_names(&job->roles[i].hosts, job->roles[i].hosts.count, &names);
    }
    int positions = 0;
    for (int i = 0; i < names.count; i++)
        if (host_position(names.items[i]) >= positions)
            positions = host_position(names.items[i]) + 1;
    if (positions == 0)
        return host_set_add_names(&job->hosts, &names, error);
    if (!job->nodes && positions <= job->ranks)
        job->nodes = positions;
    return 0;
}

static int check_role(const struct draft *draft, const struct role *role, struct error *error)
{
    const struct placement *placement = &draft->job.placement;
    const char *rival = placement->per_rank.ranks        ? PER_RANK
                        : placement_is_native(placement) ? ENGINE
                                                         : NULL;
    if (rival && role_is_confined(role))
        return fail_at(error, draft_origin(draft, rival)->location,
                       "this cannot hold beside the hosts or ranks_per_node of the role \"%s\"\n"
                       "  remove one of them",
                       role->name);
    if (role->gpus_per_rank && placement_states_gpus(placement))
        return fail(error, EXIT_USAGE,
                    "the role \"%s\" has gpus_per_rank, but the job lists the ranks' GPUs\n"
                    "  remove one of them",
                    role->name);
    return 0;
}

int draft_complete_explicit(struct draft *draft, struct error *error)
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
                       "the job has %d ranks, but this places only %d\n"
                       "  list more, or set placement.oversubscribe to start the list over",
                       job->ranks, listed);
    return job->hosts.count ? 0 : adopt_hosts(job, error);
}
