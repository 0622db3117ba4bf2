/* The mpiexec of Intel MPI. */
#include <stdlib.h>
#include <string.h>

#include "importers/hydra.h"
#include "util/env.h"
#include "util/text.h"

static void set_machinefile(struct import *import, char *const *arguments)
{
    import_set(import, "hostfile", arguments[0]);
    env_set(&import->marks, "machinefile", "");
}

static const struct import_option options[] = {
    {"rr", .key = "ranks_per_node", .value = "1"},
    {"machinefile machine", 1, .apply = set_machinefile},
    {"map-by bind-to", 1, .remark = "Intel MPI ignores it too"},
    {"binding", 1, .doubt = "say it with the I_MPI_PIN variables, and import again"},
    {"print-rank-map", .remark = USE_REPORT},
    {"gtool gtoolfile", 1, .refusal = "see the keys under wrap"},
    {"nolocal", .doubt = "add :nolocal to placement.map_by"},
    {"trace check_mpi aps tune", .refusal = NO_EQUIVALENT},
    {0},
};

static const struct import_option variables[] = {
    {"I_MPI_PIN", 1, .mark = "pin"},
    {"I_MPI_PIN_DOMAIN", 1, .mark = "domain"},
    {"I_MPI_PIN_ORDER", .arity = 1},
    {"I_MPI_PIN_PROCESSOR_LIST", 1, .mark = "processors"},
    {"I_MPI_PERHOST", 1, .key = "ranks_per_node"},
    {"I_MPI_HYDRA_HOST_FILE", 1, .key = "hostfile"},
    {"I_MPI_HYDRA_IFACE", 1, .key = "network.interface"},
    {"I_MPI_PIN_* I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", 1, .doubt = NOT_MODELLED},
    {"I_MPI_HYDRA_*", 1, .refusal = BEARS_ON_THE_LAUNCH},
    {0},
};

/* The I_MPI_PIN variables. */
struct pinning {
    bool pinned;
    const char *domain;
    enum object_type object; /* that the domain names, or OBJECT_TYPE_COUNT */
    int size;                /* that it gives, or 0 */
};

/* The domain that is an object's name, or OBJECT_TYPE_COUNT. */
static enum object_type domain_object(const char *domain)
{
    static const char *const names[OBJECT_TYPE_COUNT] = {
        [OBJECT_NODE] = "node",      [OBJECT_PACKAGE] = "socket", [OBJECT_NUMA] = "numa",
        [OBJECT_L3CACHE] = "cache3", [OBJECT_CORE] = "core",
    };
    enum object_type type = OBJECT_NODE;
    while (type < OBJECT_TYPE_COUNT && !(names[type] && strcmp(domain, names[type]) == 0))
        type++;
    return type;
}

/* 0 if the domain is not given by its size. */
static int domain_size(const struct import *import, const char *domain)
{
    AUTO_FREE char *size = xstrndup(domain, strcspn(domain, ":"));
    int count = 0;
    text_to_int(strcmp(size, "omp") == 0 ? import_variable(import, "OMP_NUM_THREADS") : size, 1,
                BITMAP_LIMIT, &count);
    return count;
}

static struct pinning read_pinning(const struct import *import)
{
    const char *pin = import_mark(import, "pin"), *stated = import_mark(import, "domain");
    const char *domain = stated ? stated : "auto";
    struct pinning pinning = {
        .pinned = !pin || !env_matches(pin, NAMES("0", "off", "no", "disable", "false")),
        .domain = domain,
        .object = domain_object(domain),
        .size = domain_size(import, domain),
    };
    pinning.pinned &= pinning.object != OBJECT_NODE;
    return pinning;
}

/* The nearest policies. */
static void finish(struct import *import)
{
    struct pinning pinning = read_pinning(import);
    if (import_mark(import, "machinefile"))
        import_unset(import, "ranks_per_node"); /* the file's counts prevail */
    if (!pinning.pinned) {
        import_set(import, BIND_TO, "none");
    } else if (pinning.object < OBJECT_TYPE_COUNT) {
        import_set(import, MAP_BY, "package");
        import_set(import, BIND_TO, object_name(pinning.object));
    } else if (pinning.size > 0) {
        import_set(import, MAP_BY, strchr(pinning.domain, ':') ? "slot" : "package:hwtcpus");
        import_setf(import, CPUS_PER_RANK, "%d", pinning.size);
    }
    if (hydra_names_hosts(import))
        import_set_default(import, MAP_BY, "slot");
}

/* Only the counts of a machinefile or an allocation apply. Otherwise each core gets a rank. */
static void choose_hosts(const struct import *import, struct forecast *forecast)
{
    struct mention *mentions = forecast->mentions;
    int per_host = import_count(import, "ranks_per_node");
    int usual = per_host > 0 ? per_host : forecast_objects(forecast, OBJECT_CORE);
    bool counted =
        import_mark(import, "machinefile") || (!hydra_names_hosts(import) && mentions[0].count > 0);
    for (int i = 0; i < forecast->mention_count; i++)
        if (!counted || mentions[i].count == 0)
            mentions[i].count = counted ? 1 : usual;
    hydra_deal(import, forecast);
    if (!counted && per_host == 0 &&
        (forecast->mention_count > 1 || import_rank_count(import) == 0))
        forecast->caveat =
            "without -ppn, a host gets as many ranks as mpiexec finds cores where it is started";
}

/* Only a rank that has its host to itself is pinned alike by every release: not at all. */
static void foresee(const struct import *import, struct forecast *forecast)
{
    struct pinning pinning = read_pinning(import);
    choose_hosts(import, forecast);
    bool is_default = strcmp(pinning.domain, "auto") == 0 && !import_mark(import, "processors");
    AUTO_FREE int *counts = forecast_count_ranks(forecast);
    FOR_EACH (count, counts, forecast->hosts.count)
        if (pinning.pinned && (*count > 1 || !is_default))
            forecast->cpus_unknown = "Intel MPI pins by rules that differ between its releases";
}

const struct dialect intelmpi_dialect = {
    .name = "intelmpi",
    .title = "Intel MPI",
    .flavour = "intelmpi",
    .one_host = true,
    .options = options,
    .more_options = hydra_options,
    .variables = variables,
    .finish = finish,
    .forecast = foresee,
};
