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
    {"I_MPI_PIN_ORDER", 1, .mark = "order"},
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
    /* It passes over an `omp` that has no thread count to go by. */
    if (strcmp(pinning.domain, "omp") == 0 && !import_variable(import, "OMP_NUM_THREADS") &&
        !getenv("OMP_NUM_THREADS") && !import->script)
        pinning.domain = "auto";
    pinning.pinned &= pinning.object != OBJECT_NODE;
    return pinning;
}

/* The nearest policies, which the forecast then has the last word on. */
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

/* The rest says where Intel MPI puts ranks in its default order, as release 2021.17 was seen to.
 * Its manual describes an earlier algorithm, so the functions that pin return false for whatever
 * was not seen. */

/* A rank among those that divide a stretch of a host's hardware threads. */
struct seating {
    const struct forecast *forecast;
    struct forecast_rank *rank;
    int first, span;
    int index, company;
};

/* Where the `index`th of `parts` shares of `total` things starts. The earlier shares are larger. */
static int share_start(int total, int parts, int index)
{
    return index * (total / parts) + (index < total % parts ? index : total % parts);
}

static int threads_in(const struct seating *seat, enum object_type type)
{
    int objects = forecast_objects(seat->forecast, type);
    return seat->forecast->hardware->pu_count / (objects > 0 ? objects : 1);
}

static void bind_threads(const struct seating *seat, int first, int count)
{
    for (int i = first; i < first + count; i++)
        forecast_bind(seat->forecast, seat->rank, OBJECT_HWTHREAD,
                      (seat->first + i) % seat->forecast->hardware->pu_count);
}

/* Divides the company among its stretch's objects, and follows the rank. */
static void descend(struct seating *seat, enum object_type type)
{
    int width = threads_in(seat, type), objects = seat->span / width;
    if (objects < 2)
        return;
    int object = forecast_sharer(seat->company, objects, seat->index);
    int before = share_start(seat->company, objects, object);
    seat->index -= before;
    seat->company = share_start(seat->company, objects, object + 1) - before;
    seat->first += object * width;
    seat->span = width;
}

/* Whether a package has several NUMA domains, and the ranks are no multiple of the host's. */
static bool misfits_domains(const struct seating *seat)
{
    int domain = threads_in(seat, OBJECT_NUMA);
    return domain < threads_in(seat, OBJECT_PACKAGE) && seat->company % (seat->span / domain) != 0;
}

/* Whether such ranks also outnumber the cores of one package among several. */
static bool is_crowded(const struct seating *seat)
{
    int package = threads_in(seat, OBJECT_PACKAGE);
    return misfits_domains(seat) && package < seat->span &&
           seat->company * threads_in(seat, OBJECT_CORE) > package;
}

/* Ranks are divided among packages, and among NUMA domains only where they suit those or are
 * crowded. `size` is the threads that each needs. */
static void find_stretch(struct seating *seat, int size)
{
    int domain = threads_in(seat, OBJECT_NUMA);
    bool by_domain = !misfits_domains(seat) || is_crowded(seat);
    descend(seat, OBJECT_PACKAGE);
    if (by_domain && seat->company * domain >= seat->span && size <= domain)
        descend(seat, OBJECT_NUMA);
}

/* The default, in which the ranks divide the whole host. */
static bool pin_to_share(struct seating seat)
{
    int core = threads_in(&seat, OBJECT_CORE), domain = threads_in(&seat, OBJECT_NUMA);
    int unit = seat.company * domain < seat.span ? domain : core;
    if (seat.company == 1)
        return true;
    if (seat.company > seat.span) {
        bind_threads(&seat, seat.index * core, core);
        return true;
    }
    if (seat.company * threads_in(&seat, OBJECT_PACKAGE) < seat.span)
        return false;
    find_stretch(&seat, core);
    /* Fewer ranks than caches get whole caches, by a rule that is not known. */
    for (enum object_type type = OBJECT_L3CACHE; type <= OBJECT_L2CACHE; type++) {
        int cache = threads_in(&seat, type), caches = seat.span / cache;
        if (unit < cache && cache < domain && seat.company < caches && caches % seat.company != 0)
            return false;
    }
    /* Where cores are too few, the first ranks keep whole ones, and the rest get a thread each. */
    if (seat.company * unit > seat.span) {
        if (core != 2 || seat.company > seat.span)
            return false;
        unit = 1;
    }
    int first = share_start(seat.span / unit, seat.company, seat.index);
    int end = share_start(seat.span / unit, seat.company, seat.index + 1);
    bind_threads(&seat, first * unit, (end - first) * unit);
    return true;
}

/* Domains of `size` threads. Those that overflow the host are simply taken in order. */
static bool pin_to_domain(struct seating seat, int size)
{
    struct seating fullest = seat;
    fullest.index = 0;
    find_stretch(&fullest, size);
    if (fullest.company * size <= fullest.span)
        find_stretch(&seat, size);
    else if (seat.company * size <= seat.span)
        return false;
    bind_threads(&seat, seat.index * size, size);
    return true;
}

static bool pin(const struct pinning *pinning, struct seating seat)
{
    if (is_crowded(&seat) && forecast_objects(seat.forecast, OBJECT_PACKAGE) > 2)
        return false;
    if (strcmp(pinning->domain, "auto") == 0)
        return pin_to_share(seat);
    if (pinning->object < OBJECT_TYPE_COUNT)
        return forecast_objects(seat.forecast, pinning->object) > 0 &&
               pin_to_domain(seat, threads_in(&seat, pinning->object));
    if (is_crowded(&seat) && pinning->size * seat.company < seat.span)
        return false;
    return pinning->size > 0 && pinning->size <= seat.span && pin_to_domain(seat, pinning->size);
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

static void foresee(const struct import *import, struct forecast *forecast)
{
    struct pinning pinning = read_pinning(import);
    choose_hosts(import, forecast);
    const char *order = import_mark(import, "order");
    if (!pinning.pinned || !forecast_can_bind(forecast))
        return;
    if ((order && strcmp(order, "bunch") != 0) || import_mark(import, "processors") ||
        strpbrk(pinning.domain, ":[")) {
        forecast->cpus_unknown =
            "dlaunch cannot tell how Intel MPI pins by an order, a layout, masks or a list";
        return;
    }
    AUTO_FREE int *placed = xcalloc((size_t)forecast->hosts.count, sizeof(*placed));
    AUTO_FREE int *counts = forecast_count_ranks(forecast);
    for (int i = 0; i < forecast->rank_count; i++) {
        struct forecast_rank *rank = &forecast->ranks[i];
        struct seating seat = {
            forecast,          rank, 0, forecast->hardware->pu_count, placed[rank->host]++,
            counts[rank->host]};
        if (!pin(&pinning, seat))
            forecast->cpus_unknown =
                "dlaunch cannot tell how Intel MPI pins these ranks on such a host";
    }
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
