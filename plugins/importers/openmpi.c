/* The mpirun of Open MPI 4 and 5. They share their options, but not their defaults. */
#include <stdlib.h>
#include <string.h>

#include "importers/openmpi.h"
#include "spec/host_reader.h"
#include "util/env.h"
#include "util/text.h"

/* -x NAME needs nothing, since every variable is forwarded. */
static void export_variable(struct import *import, char *const *arguments)
{
    const char *equals = strchr(arguments[0], '=');
    if (env_matches(arguments[0], NAMES("OMP_NUM_THREADS")))
        env_set(&import->marks, "exports-threads", "");
    if (!equals)
        return;
    AUTO_FREE char *name = env_name(arguments[0]);
    import_set_variable(import, false, name, equals + 1);
}

/* The library reads its parameters from variables too. Those of mpirun itself are in the table. */
static void set_parameter(struct import *import, char *const *arguments)
{
    AUTO_FREE char *name = xasprintf("%s%s", import->variant, arguments[0]);
    import_set_variable(import, true, name, arguments[1]);
}

static void choose_mapper(struct import *import, char *const *arguments)
{
    if (strcmp(arguments[0], "seq") == 0)
        import_set(import, MAP_BY, "seq");
    else if (!env_matches(arguments[0], NAMES("round_robin", "rank_file", "ppr")))
        import_doubt(import, NOT_MODELLED);
}

/* Version 5 names a rankfile, or the hostfile of seq, within the policy. */
static void set_mapping(struct import *import, char *const *arguments)
{
    SCOPED(strlist) parts = strlist_of_pieces(arguments[0], ":");
    bool is_rankfile = parts.count > 0 && strcasecmp(parts.items[0], "rankfile") == 0;
    for (int i = parts.count - 1; i > 0; i--) {
        if (strncasecmp(parts.items[i], "file=", strlen("file=")) == 0) {
            import_set(import, is_rankfile ? LAYOUT : "hostfile", parts.items[i] + strlen("file="));
            strlist_remove(&parts, i);
        }
    }
    AUTO_FREE char *policy = strlist_join(&parts, ":");
    if (!is_rankfile)
        import_setf(import, MAP_BY, "%s%s", arguments[0][0] == ':' ? ":" : "", policy);
    else if (parts.count == 2 && strcasecmp(parts.items[1], "hwtcpus") == 0)
        env_set(&import->marks, "threads", "");
    else if (parts.count > 1)
        import_doubt(import, NOT_MODELLED);
}

static void set_binding(struct import *import, char *const *arguments)
{
    if (env_matches(arguments[0], NAMES("cpu-list*", "cpulist*")))
        env_set(&import->marks, strstr(arguments[0], "ordered") ? "ordered" : "unordered", "");
    else
        import_set(import, BIND_TO, arguments[0]);
}

static void allow_overflow(struct import *import, char *const *arguments)
{
    import_set(import, OVERSUBSCRIBE,
               env_matches(arguments[0], NAMES("0", "false", "no")) ? "false" : "true");
}

static void map_per(struct import *import, char *const *arguments)
{
    import_setf(import, MAP_BY, "ppr:%s:%s", arguments[0], import->variant);
}

static const struct import_option options[] = {
    {"n np c", 1, .key = "ranks"},
    {"H host", 1, .apply = import_add_hosts},
    {"hostfile machinefile default-hostfile", 1, .key = "hostfile"},
    {"wdir wd", 1, .key = "workdir"},
    {"x", 1, .apply = export_variable},
    {"mca gmca", 2, .apply = set_parameter, .value = "OMPI_MCA_"},
    {"timeout", 1, .key = "timeout"},
    {"timestamp-output", .key = "output.timestamps", .value = "true"},
    {"stdin", 1, .key = "stdin"},
    {"tag-output", .key = "output.tag", .value = "true"},
    {"output-filename", 1, .key = "output.dir"},

    {"map-by", 1, .apply = set_mapping},
    {"rank-by", 1, .key = RANK_BY},
    {"bind-to", 1, .apply = set_binding},
    {"N npernode", 1, .apply = map_per, .value = "node"},
    {"npersocket", 1, .apply = map_per, .value = "package"},
    {"pernode", .key = MAP_BY, .value = "ppr:1:node"},
    {"bynode", .key = MAP_BY, .value = "node"},
    {"byslot", .key = MAP_BY, .value = "slot"},
    {"bycore", .key = MAP_BY, .value = "core"},
    {"bind-to-core", .key = BIND_TO, .value = "core"},
    {"bind-to-socket", .key = BIND_TO, .value = "package"},
    {"cpus-per-proc cpus-per-rank", 1, .key = CPUS_PER_RANK},
    {"oversubscribe", .key = OVERSUBSCRIBE, .value = "true"},
    {"use-hwthread-cpus", .mark = "threads"},
    {"rf rankfile", 1, .key = LAYOUT},
    {"cpu-set cpu-list", 1, .mark = "cpu-set"},
    {"nolocal", .mark = "nolocal"},

    {.names = "allow-run-as-root nooversubscribe q quiet v verbose d debug-daemons"},
    {"report-bindings display-map display-allocation", .remark = USE_REPORT},
    {"display", 1, .remark = USE_REPORT},

    {"app", 1, .doubt = USE_ROLES, .lists_programs = true},
    {"ppr tune am", 1, .doubt = NOT_MODELLED},
    {"output", 1, .refusal = "see the keys under output"},
    {"prtemca", 2, .apply = set_parameter, .value = "PRTE_MCA_"},
    {"pmixmca", 2, .refusal = FOR_THE_LAUNCHER},
    {"prefix launch-agent runtime-options", 1, .refusal = FOR_THE_LAUNCHER},
    {"noprefix leave-session-attached", .refusal = FOR_THE_LAUNCHER},
    {"path xterm preload-files report-pid report-uri", 1, .refusal = NO_EQUIVALENT},
    {"merge-stderr-to-stdout xml s preload-binary enable-recovery", .refusal = NO_EQUIVALENT},
    {0},
};

static const struct import_option variables_of_version_4[] = {
    {"OMPI_MCA_rmaps", 1, .apply = choose_mapper},
    {"OMPI_MCA_rmaps_base_mapping_policy", 1, .apply = set_mapping},
    {"OMPI_MCA_rmaps_base_ranking_policy", 1, .key = RANK_BY},
    {"OMPI_MCA_hwloc_base_binding_policy", 1, .apply = set_binding},
    {"OMPI_MCA_rmaps_base_oversubscribe", 1, .apply = allow_overflow},
    {"OMPI_MCA_rmaps_rank_file_path OMPI_MCA_orte_rankfile", 1, .key = LAYOUT},
    {"OMPI_MCA_orte_default_hostfile", 1, .key = "hostfile"},
    {0},
};

static const struct import_option variables[] = {
    {"*_MCA_*_report_bindings *_MCA_*_display_map *_MCA_*_display_alloc", 1, .remark = USE_REPORT},
    {"*_MCA_rmaps* *_MCA_hwloc* *_MCA_ras* *_MCA_*_default_slots *_MCA_*_default_hostfile", 1,
     .doubt = NOT_MODELLED},
    {"OMPI_ALLOW_RUN_AS_ROOT* *_MCA_[op]rte_base_help_aggregate", .arity = 1},
    {"PRTE_* OMPI_MCA_plm* OMPI_MCA_[op]rte_* OMPI_MCA_oob* OMPI_MCA_ess* OMPI_MCA_routed* "
     "OMPI_MCA_odls* OMPI_MCA_iof*",
     1, .refusal = FOR_THE_LAUNCHER},
    {0},
};

/* A name with no count is one slot to mpirun, and as many as there are cores to dlaunch. */
static struct host_set listed_hosts(const struct import *import)
{
    struct host_set hosts = {0};
    struct error checked_before;
    if (import_get(import, "hosts"))
        host_set_parse(&hosts, import_get(import, "hosts"), &checked_before);
    FOR_EACH (host, hosts.items, hosts.count)
        host->slots = host->slots ? host->slots : 1;
    return hosts;
}

/* With no -n, there is a rank for each slot. */
static bool has_few_ranks(const struct import *import, const struct map_policy *map)
{
    SCOPED(host_set) hosts = {0};
    int ranks = import_rank_count(import);
    if (ranks == 0 && map->kind != MAP_PPR)
        hosts = listed_hosts(import);
    for (int i = 0; i < hosts.count && ranks <= 2; i++)
        ranks += hosts.items[i].slots;
    return ranks == 1 || ranks == 2;
}

static struct openmpi_policies parse_policies(const char *map, const char *rank, const char *bind,
                                              const char *width, const struct import *import)
{
    struct openmpi_policies policies = {0};
    struct map_modifiers modifiers = {0};
    struct error checked_before;
    map_policy_parse(map ? map : "auto", &policies.map, &modifiers, &checked_before);
    rank_policy_parse(rank ? rank : "auto", &policies.rank, &checked_before);
    bind_policy_parse(bind ? bind : "auto", &policies.bind, &checked_before);
    policies.width = modifiers.cpus_per_rank;
    text_to_int(width, 1, CPUS_PER_RANK_LIMIT, &policies.width);
    const char *overflow = import_get(import, OVERSUBSCRIBE);
    policies.may_overflow = modifiers.oversubscribe || (overflow && strcmp(overflow, "true") == 0);
    policies.threads = import_mark(import, "threads");
    policies.few = has_few_ranks(import, &policies.map);
    return policies;
}

struct openmpi_policies openmpi_read_policies(const struct import *import)
{
    struct openmpi_policies policies =
        parse_policies(import_mark(import, MAP_BY), import_mark(import, RANK_BY),
                       import_mark(import, BIND_TO), import_mark(import, CPUS_PER_RANK), import);
    policies.threads |= policies.map.hwtcpus || policies.bind.object == OBJECT_HWTHREAD;
    return policies;
}

/* The job's policies so far. */
static struct openmpi_policies read_policies(const struct import *import)
{
    return parse_policies(import_get(import, MAP_BY), NULL, import_get(import, BIND_TO),
                          import_get(import, CPUS_PER_RANK), import);
}

static const char *smallest_object(const struct openmpi_policies *policies)
{
    return policies->threads || policies->map.hwtcpus ? "hwthread" : "core";
}

/* Whether the default binding applies, which is not that of the mapped object. */
static bool binds_by_default(const struct openmpi_policies *policies)
{
    return policies->bind.kind == BIND_DEFAULT && policies->width == 0 && !policies->may_overflow &&
           policies->map.object == OBJECT_NODE;
}

/* Replaces the policy's first word, and keeps its modifiers. */
static void map_by(struct import *import, const char *name)
{
    const char *stated = import_get(import, MAP_BY);
    import_setf(import, MAP_BY, "%s%s", name, stated ? strchrnul(stated, ':') : "");
}

/* For mpirun, binding to a core or a hardware thread also settles which of them pe=N counts. */
static bool counts_threads(const struct openmpi_policies *policies)
{
    if (policies->width > 0 && policies->bind.object == OBJECT_CORE)
        return false;
    return policies->threads || policies->map.hwtcpus || policies->bind.object == OBJECT_HWTHREAD;
}

static void state_cpu_unit(struct import *import)
{
    struct openmpi_policies policies = read_policies(import);
    if (counts_threads(&policies) == policies.map.hwtcpus)
        return;
    if (policies.map.hwtcpus)
        import_doubt(
            import, "mpirun counts pe in cores here; to make the job do the same, remove :hwtcpus");
    else
        import_setf(import, MAP_BY, "%s:hwtcpus", import_get(import, MAP_BY));
}

static void state_slots(struct import *import)
{
    SCOPED(host_set) hosts = listed_hosts(import);
    AUTO_FREE char *stated = host_set_format(&hosts);
    if (hosts.count > 0 && import_get(import, "hostfile")) {
        import_unset(import, "hostfile");
        import_consider(import, "the hostfile");
        import_doubt(import, "a job has either hosts or a hostfile");
    } else if (hosts.count > 0 && read_policies(import).map.kind != MAP_SEQ) {
        import_set(import, "hosts", stated);
    }
}

static const char *default_map_of_version_4(const struct openmpi_policies *policies)
{
    if (!policies->few)
        return policies->bind.object == OBJECT_PACKAGE ? "package" : "numa";
    bool settled = policies->width > 0 || policies->bind.kind == BIND_OBJECT;
    return settled ? "slot" : smallest_object(policies);
}

static void add_modifier(struct import *import, const char *modifier, const char *value)
{
    const char *map = import_get(import, MAP_BY);
    import_setf(import, MAP_BY, "%s:%s%s", map ? map : "slot", modifier, value);
}

/* Over ssh, a variable reaches other hosts only if -x names it. */
static void notice_local_threads(struct import *import)
{
    bool set = env_get(&import->job.env, "OMP_NUM_THREADS") || getenv("OMP_NUM_THREADS");
    bool remote =
        import_get(import, "hosts") || import_get(import, "hostfile") || import_get(import, LAYOUT);
    if (!set || !remote || import_mark(import, "exports-threads"))
        return;
    import_consider(import, "OMP_NUM_THREADS without -x");
    import_refuse(import,
                  "over ssh, mpirun leaves it unset on other hosts; the job sets it on all");
    import_consider(import, "the placement");
}

/* A rankfile leaves nothing to the policies. Returns whether there is one. */
static bool follows_rankfile(struct import *import)
{
    if (!import_get(import, LAYOUT))
        return false;
    env_unset_matching(&import->job.settings, NAMES(MAP_BY, RANK_BY, BIND_TO));
    if (import_mark(import, "threads"))
        import_set(import, MAP_BY, "slot:hwtcpus");
    return true;
}

static void finish_version_4(struct import *import)
{
    notice_local_threads(import);
    if (follows_rankfile(import))
        return;
    /* The forecast needs them as they were typed. */
    for (const char *const *key = NAMES(MAP_BY, RANK_BY, BIND_TO, CPUS_PER_RANK); *key; key++)
        if (import_get(import, *key))
            env_set(&import->marks, *key, import_get(import, *key));
    struct openmpi_policies policies = read_policies(import);
    bool deals_domains = binds_by_default(&policies) && !policies.few;
    if (policies.map.kind == MAP_SEQ)
        import_set_default(import, BIND_TO, "none");
    else if (policies.map.kind == MAP_AUTO)
        map_by(import, default_map_of_version_4(&policies));
    else if (deals_domains && policies.map.kind == MAP_SLOT)
        map_by(import, "numa");

    else if (binds_by_default(&policies))
        import_set(import, BIND_TO, smallest_object(&policies));

    policies = read_policies(import);
    if (policies.map.kind == MAP_OBJECT)
        import_set_default(import, RANK_BY, "slot");
    if (import_mark(import, "nolocal"))
        add_modifier(import, "nolocal", "");
    state_cpu_unit(import);
    state_slots(import);
}

/* dlaunch's policies are version 5's own, so it needs no forecast. These are the exceptions. */
static void doubt_version_5(struct import *import)
{
    struct openmpi_policies policies = read_policies(import);
    enum object_type cpu = policies.map.hwtcpus ? OBJECT_HWTHREAD : OBJECT_CORE;
    bool names_hosts = import_get(import, "hosts") || import_get(import, "hostfile");
    bool in_order =
        policies.map.kind == MAP_SLOT || policies.map.kind == MAP_SEQ ||
        (policies.map.kind == MAP_OBJECT && policies.map.object >= cpu && !policies.map.span);
    if (import->program_count > 1 && (!in_order || import_get(import, RANK_BY)))
        import_doubt(import, "mpirun maps and ranks each program separately, but the job does so "
                             "for all programs together");
    else if (import->program_count > 1 && policies.map.kind != MAP_SEQ && names_hosts)
        import_doubt(import,
                     "after the first program, mpirun fills its own host before the others");
    if (policies.may_overflow && (policies.bind.kind != BIND_NONE || names_hosts))
        import_doubt(import,
                     "with oversubscribe, mpirun ignores the slots; the job fills them first");
}

/* In version 5, the first program's -x holds for every program. */
static void share_variables(struct import *import)
{
    struct strlist *first = &import->programs[0].env;
    for (int i = 0; i < first->count; i++)
        env_put(&import->job.env, first->items[i]);
    strlist_clear(first);
    for (int i = 1; i < import->program_count; i++) {
        if (import->programs[i].env.count == 0)
            continue;
        import_consider(import, "-x of program %d", i + 1);
        import_refuse(import, "the job sets it for that program alone, and mpirun may not");
    }
    import_consider(import, "the placement");
}

static void finish_version_5(struct import *import)
{
    share_variables(import);
    notice_local_threads(import);
    if (follows_rankfile(import))
        return;
    if (import_mark(import, "cpu-set") && !import_get(import, MAP_BY))
        import_setf(import, MAP_BY, "pe-list=%s%s", import_mark(import, "cpu-set"),
                    import_mark(import, "ordered") ? ":ordered" : "");
    else if (import_mark(import, "cpu-set"))
        add_modifier(import, "pe-list=", import_mark(import, "cpu-set"));
    struct openmpi_policies policies = read_policies(import);
    if (policies.may_overflow && policies.bind.kind == BIND_DEFAULT && policies.width == 0) {
        import_set(import, BIND_TO, "none");
        policies = read_policies(import);
    }
    if (policies.map.kind != MAP_AUTO) {
        if (binds_by_default(&policies) && policies.map.kind != MAP_PE_LIST)
            import_set(import, BIND_TO, policies.few ? smallest_object(&policies) : "numa");
    } else if (policies.width > 0 || policies.bind.kind == BIND_NONE) {
        map_by(import, "slot");
    } else {
        bool bound = policies.bind.kind == BIND_OBJECT;
        map_by(import, bound ? object_name(policies.bind.object) : smallest_object(&policies));
    }
    if (import_mark(import, "nolocal"))
        add_modifier(import, "nolocal", "");
    state_cpu_unit(import);
    doubt_version_5(import);
    state_slots(import);
}

const struct dialect openmpi4_dialect = {
    .name = "openmpi4",
    .title = "Open MPI 4",
    .flavour = "openmpi",
    .one_host = true,
    .options = options,
    .variables = variables_of_version_4,
    .more_variables = variables,
    .finish = finish_version_4,
    .forecast = openmpi4_forecast,
};

const struct dialect openmpi5_dialect = {
    .name = "openmpi5",
    .title = "Open MPI 5",
    .flavour = "openmpi",
    .least_major = 5,
    .one_host = true,
    .options = options,
    .variables = variables,
    .finish = finish_version_5,
};
