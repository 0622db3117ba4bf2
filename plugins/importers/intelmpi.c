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
    {"map-by bind-to", 1, .refusal = "Intel MPI ignores it; see the keys under placement"},
    {"binding", 1, .doubt = "say it with the I_MPI_PIN variables, and import again"},
    {"print-rank-map", .refusal = USE_REPORT},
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
    const char *order;       /* or NULL */
    const char *processors;  /* or NULL */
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
        .order = import_mark(import, "order"),
        .processors = import_mark(import, "processors"),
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

/* The rest says where Intel MPI puts ranks, as release 2021.17 was seen to. Its manual describes an
 * earlier algorithm, so the functions that pin return false for whatever was not seen. */

enum order { BUNCH, COMPACT, SPREAD, SCATTER, ORDER_COUNT };

/* A rank among those that divide a stretch of a host's hardware threads. */
struct seating {
    const struct forecast *forecast;
    struct forecast_rank *rank;
    int first, span;
    int index, company;
};

/* The `index`th of `parts` shares of `total` things, of which the earlier are the larger. */
struct share {
    int first, count;
};

static struct share share_of(int total, int parts, int index)
{
    int least = total / parts, larger = total % parts;
    return (struct share){index * least + (index < larger ? index : larger),
                          least + (index < larger)};
}

static int threads_in(const struct seating *seat, enum object_type type)
{
    int objects = forecast_objects(seat->forecast, type);
    return seat->forecast->hardware->pu_count / (objects > 0 ? objects : 1);
}

static bool bind_threads(const struct seating *seat, int first, int count)
{
    for (int i = first; i < first + count; i++)
        forecast_bind(seat->forecast, seat->rank, OBJECT_HWTHREAD,
                      (seat->first + i) % seat->forecast->hardware->pu_count);
    return true;
}

/* Divides the company among its stretch's objects, in blocks or in turn, and follows the rank. */
static void descend(struct seating *seat, enum object_type type, bool in_turn)
{
    int width = threads_in(seat, type), objects = seat->span / width, object = 0;
    if (objects < 2)
        return;
    struct share ranks = share_of(seat->company, objects, object);
    while (in_turn ? object < seat->index % objects : seat->index >= ranks.first + ranks.count)
        ranks = share_of(seat->company, objects, ++object);
    seat->index = in_turn ? seat->index / objects : seat->index - ranks.first;
    seat->company = ranks.count;
    seat->first += object * width;
    seat->span = width;
}

/* Whether the ranks outnumber a package's cores, yet do not suit the NUMA domains within it. */
static bool is_crowded(const struct seating *seat)
{
    int package = threads_in(seat, OBJECT_PACKAGE), domain = threads_in(seat, OBJECT_NUMA);
    return domain < package && package < seat->span && seat->company % (seat->span / domain) != 0 &&
           seat->company * threads_in(seat, OBJECT_CORE) > package;
}

/* Ranks are divided among packages, and among NUMA domains only where they suit those or are
 * crowded. `size` is the threads that each needs. */
static void find_stretch(struct seating *seat, enum order order, int size)
{
    int domains = seat->span / threads_in(seat, OBJECT_NUMA);
    bool by_domain = order >= SPREAD || seat->company % domains == 0 || is_crowded(seat);
    descend(seat, OBJECT_PACKAGE, order == SCATTER);
    if (by_domain && seat->company * threads_in(seat, OBJECT_NUMA) >= seat->span &&
        size <= threads_in(seat, OBJECT_NUMA))
        descend(seat, OBJECT_NUMA, false);
}

/* A rank's share of its stretch, in units of so many threads. */
static struct share share_stretch(const struct seating *seat, enum order order, int unit)
{
    int units = seat->span / unit, first = seat->index * units / seat->company;
    return order >= SPREAD
               ? (struct share){first, (seat->index + 1) * units / seat->company - first}
               : share_of(units, seat->company, seat->index);
}

/* The default, in which the ranks divide the whole host. */
static bool pin_to_share(struct seating seat, enum order order)
{
    int core = threads_in(&seat, OBJECT_CORE), domain = threads_in(&seat, OBJECT_NUMA);
    int unit = seat.company * domain < seat.span ? domain : core;
    if (seat.company == 1)
        return true;
    if (seat.company > seat.span)
        return order == BUNCH && bind_threads(&seat, seat.index * core, core);
    if (seat.company * threads_in(&seat, OBJECT_PACKAGE) < seat.span)
        return false;
    if (order != COMPACT)
        find_stretch(&seat, order, core);
    if (seat.company * unit <= seat.span) {
        struct share own = share_stretch(&seat, order, unit);
        return bind_threads(&seat, own.first * unit, own.count * unit);
    }
    /* The first ranks keep whole cores, and the rest get a thread each. */
    int whole = seat.span - seat.company;
    return order == BUNCH && core == 2 &&
           (seat.index < whole ? bind_threads(&seat, 2 * seat.index, 2)
                               : bind_threads(&seat, whole + seat.index, 1));
}

/* Domains of `size` threads. Those that do not fit their stretches are simply taken in order. */
static bool pin_to_domain(struct seating seat, enum order order, int size)
{
    struct seating fullest = seat, own = seat;
    fullest.index = 0;
    find_stretch(&fullest, order, size);
    if (order == COMPACT || fullest.company * size > fullest.span) {
        bind_threads(&seat, seat.index * size, size);
        return order == COMPACT || seat.company * size > seat.span;
    }
    find_stretch(&own, order, size);
    if (order == BUNCH)
        return bind_threads(&own, own.index * size, size);
    int core = threads_in(&seat, OBJECT_CORE), unit = size > core ? size : core;
    return (seat.company > 1 || size <= core) && own.company * unit <= own.span &&
           own.span % unit == 0 && unit % core == 0 &&
           bind_threads(&own, share_stretch(&own, order, unit).first * unit, size);
}

/* The part of `pus` in the `index`th object that they touch, in the order of their lowest CPUs
 * within each larger object. Returns how many objects there are. */
static int find_part(const struct hardware *hardware, hwloc_const_bitmap_t pus,
                     const enum object_type *level, enum object_type wanted, int index,
                     hwloc_bitmap_t part)
{
    AUTO_BITMAP left = hwloc_bitmap_dup(pus);
    int found = 0;
    while (!hwloc_bitmap_iszero(left)) {
        int lowest = hwloc_bitmap_first(left);
        FOR_EACH_BIT (pu, left)
            lowest = hardware->pus[pu].os_index < hardware->pus[lowest].os_index ? pu : lowest;
        AUTO_BITMAP own = hwloc_bitmap_alloc();
        FOR_EACH_BIT (pu, left)
            if (hardware->pus[pu].object[*level] == hardware->pus[lowest].object[*level])
                hwloc_bitmap_set(own, (unsigned)pu);
        hwloc_bitmap_andnot(left, left, own);
        if (*level != wanted)
            found += find_part(hardware, own, level + 1, wanted, index - found, part);
        else if (found++ == index)
            hwloc_bitmap_copy(part, own);
    }
    return found;
}

/* The list is a set, whatever its order. A rank gets a thread of each listed core in one object,
 * of the largest kind of which the list touches enough. */
static bool pin_to_processors(struct seating seat, const char *list)
{
    static const enum object_type levels[] = {OBJECT_PACKAGE, OBJECT_NUMA, OBJECT_CORE,
                                              OBJECT_HWTHREAD};
    const struct hardware *hardware = seat.forecast->hardware;
    AUTO_BITMAP cpus = bitmap_parse(list);
    AUTO_BITMAP pus = cpus ? hardware_pus_of(hardware, cpus) : NULL;
    if (!pus || hwloc_bitmap_weight(pus) != hwloc_bitmap_weight(cpus))
        return false;
    hwloc_bitmap_t own = seat.rank->pus = hwloc_bitmap_alloc();
    size_t level = 0;
    int count = 0;
    while (level < LENGTH_OF(levels) && count < seat.company)
        count = find_part(hardware, pus, levels, levels[level++], seat.index, own);
    if (count < seat.company) {
        int cores = find_part(hardware, pus, levels, OBJECT_CORE, -1, own);
        find_part(hardware, pus, levels, OBJECT_CORE, seat.index % cores, own);
    }
    int core = -1;
    FOR_EACH_BIT (pu, own) {
        if (hardware->pus[pu].object[OBJECT_CORE] == core)
            hwloc_bitmap_clr(own, (unsigned)pu);
        core = hardware->pus[pu].object[OBJECT_CORE];
    }
    return level < LENGTH_OF(levels) || count <= seat.company;
}

/* As in [0x3,0xc0]. A host that has another number of ranks is pinned by default. */
static bool pin_to_masks(struct seating seat, const char *domain)
{
    SCOPED(strlist) masks = strlist_of_pieces(domain, "[,]");
    if (masks.count != seat.company)
        return pin_to_share(seat, BUNCH);
    AUTO_FREE char *list = cpus_of_mask(masks.items[seat.index]);
    AUTO_BITMAP cpus = bitmap_parse(list);
    if (cpus)
        seat.rank->pus = hardware_pus_of(seat.forecast->hardware, cpus);
    return cpus && hwloc_bitmap_weight(cpus) == hwloc_bitmap_weight(seat.rank->pus);
}

static bool pin_to_size(struct seating seat, enum order order, int size, bool layout)
{
    /* A size with a layout after it counts cores, unless the ranks fit only as threads. */
    int core = threads_in(&seat, OBJECT_CORE), needed = size * seat.company;
    if (layout && (needed * core <= seat.span || needed > seat.span))
        size *= core;
    int domain = threads_in(&seat, OBJECT_NUMA);
    if (layout && seat.span / domain % seat.company == 0)
        return size * seat.company >= seat.span && pin_to_domain(seat, COMPACT, size);
    if (layout && size < domain && seat.company * domain < seat.span)
        return false;
    if (!layout && order == BUNCH && is_crowded(&seat) && needed < seat.span)
        return false;
    return size > 0 && size <= seat.span && pin_to_domain(seat, layout ? COMPACT : order, size);
}

static bool pin(const struct pinning *pinning, struct seating seat)
{
    static const char *const orders[] = {"bunch", "compact", "spread", "scatter"};
    const char *layout = strchr(pinning->domain, ':');
    enum order order = BUNCH;
    while (pinning->order && order < ORDER_COUNT && strcmp(pinning->order, orders[order]) != 0)
        order++;
    if (is_crowded(&seat) && forecast_objects(seat.forecast, OBJECT_PACKAGE) > 2)
        return false;
    if (order == ORDER_COUNT || (layout && strcmp(layout, ":compact") != 0))
        return false;
    if (pinning->processors)
        return strcmp(pinning->domain, "auto") == 0 && order == BUNCH &&
               pin_to_processors(seat, pinning->processors);
    if (pinning->domain[0] == '[')
        return order == BUNCH && pin_to_masks(seat, pinning->domain);
    /* In the last two orders, `numa` gives a rank no more than a core. */
    enum object_type object =
        pinning->object == OBJECT_NUMA && order >= SPREAD ? OBJECT_CORE : pinning->object;
    /* Ranks that fill the host are not scattered. */
    int cell = pinning->size ? 1 : threads_in(&seat, OBJECT_CORE);
    if (order == SCATTER && seat.company * cell == seat.span)
        order = COMPACT;
    if (text_starts_with(pinning->domain, "auto"))
        return pin_to_share(seat, layout ? COMPACT : order);
    if (object < OBJECT_TYPE_COUNT)
        return forecast_objects(seat.forecast, object) > 0 &&
               pin_to_domain(seat, order, threads_in(&seat, object));
    return pin_to_size(seat, order, pinning->size, layout);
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
    AUTO_FREE int *placed = xcalloc((size_t)forecast->hosts.count, sizeof(*placed));
    AUTO_FREE int *counts = forecast_count_ranks(forecast);
    for (int i = 0; i < forecast->rank_count && pinning.pinned; i++) {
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
