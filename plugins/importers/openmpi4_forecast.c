/* Where Open MPI 4 puts ranks. It maps processes to objects, numbers them, and then binds each to
 * the least used object within its own, which no policy of version 5 or of dlaunch does. */
#include <stdlib.h>
#include <string.h>

#include "importers/openmpi.h"
#include "util/address.h"
#include "util/text.h"

struct process_place {
    int host;
    enum object_type type; /* of the object that it is mapped to */
    int object;
    int rank; /* -1 until it is numbered */
};

struct mapper {
    const struct import *import;
    struct forecast *forecast;
    struct openmpi_policies policies;
    int *order;  /* of the hosts */
    int *placed; /* on each host */
    struct process_place *processes;
    int count;
    int first; /* of the program being mapped */
};

static void mapper_clear(struct mapper *mapper)
{
    free(mapper->order);
    free(mapper->placed);
    free(mapper->processes);
}

static int host_count(const struct mapper *mapper)
{
    return mapper->forecast->hosts.count;
}

static enum object_type cpu_type(const struct mapper *mapper)
{
    return mapper->policies.threads ? OBJECT_HWTHREAD : OBJECT_CORE;
}

static int slots_of(const struct mapper *mapper, int host)
{
    int stated = mapper->forecast->hosts.items[host].slots;
    return stated > 0 ? stated : forecast_objects(mapper->forecast, cpu_type(mapper));
}

static int objects_of(const struct mapper *mapper, enum object_type type)
{
    return forecast_objects(mapper->forecast, type);
}

static void place(struct mapper *mapper, int host, int object)
{
    *ARRAY_ADD(mapper->processes, mapper->count) =
        (struct process_place){host, mapper->policies.map.object, object, -1};
    mapper->placed[host]++;
}

/* The host that mpirun runs on comes first, wherever it is listed. */
static void order_hosts(struct mapper *mapper)
{
    for (int host = 0; host < host_count(mapper); host++) {
        const char *name = mapper->forecast->hosts.items[host].name;
        bool is_own = text_is_one_of(name, NAMES(this_host_name(), "localhost"));
        if (is_own)
            memmove(mapper->order + 1, mapper->order, (size_t)host * sizeof(*mapper->order));
        mapper->order[is_own ? 0 : host] = host;
    }
}

/* Fills free slots a host at a time, or by node one on each. Any surplus goes round the hosts. */
static void map_to_slots(struct mapper *mapper, int end)
{
    int objects = objects_of(mapper, mapper->policies.map.object);
    int most = mapper->policies.map.kind == MAP_NODE ? 1 : end;

    for (bool surplus = false; mapper->count < end;) {
        int before = mapper->count;
        for (int i = 0; i < host_count(mapper); i++) {
            int host = mapper->order[i];
            int room = surplus ? 1 : slots_of(mapper, host) - mapper->placed[host];
            for (int j = 0; j < room && j < most && mapper->count < end; j++)
                place(mapper, host, mapper->placed[host] % objects);
        }
        surplus |= mapper->count == before;
    }
}

static int ppr_limit(const struct mapper *mapper, int host)
{
    const struct map_policy *map = &mapper->policies.map;
    long long wanted = (long long)map->per_object * objects_of(mapper, map->object);
    int room = mapper->policies.may_overflow ? FORECAST_RANK_LIMIT + 1 : slots_of(mapper, host);
    return wanted < room ? (int)wanted : room;
}

/* Every object of every host gets ppr's number, or with span an equal one, dealt in turn. */
static void map_to_objects(struct mapper *mapper, int end)
{
    int objects = objects_of(mapper, mapper->policies.map.object),
        all = objects * host_count(mapper);
    bool even = mapper->policies.map.kind != MAP_PPR;
    int each = even ? (end - mapper->count) / all : mapper->policies.map.per_object;
    int extra = even ? (end - mapper->count) % all : 0;
    for (int i = 0; i < all; i++)
        for (int j = 0, host = mapper->order[i / objects];
             j < each + (i < extra) && mapper->count < end &&
             (even || mapper->placed[host] < ppr_limit(mapper, host));
             j++)
            place(mapper, host, (even ? mapper->placed[host] : i) % objects);
}

static void map_in_sequence(struct mapper *mapper, int end)
{
    while (mapper->count < end && mapper->count < mapper->forecast->mention_count) {
        place(mapper, mapper->forecast->mentions[mapper->count].host, 0);
        mapper->processes[mapper->count - 1].rank = mapper->count - 1;
    }
}

static bool overlaps(const struct mapper *mapper, const struct process_place *process,
                     enum object_type type, int object)
{
    return type > process->type
               ? forecast_first_pu(mapper->forecast, type, object)->object[process->type] ==
                     process->object
               : forecast_first_pu(mapper->forecast, process->type, process->object)
                         ->object[type] == object;
}

/* Numbers up to `most` processes that are on an object. Returns the next number. */
static int number(struct mapper *mapper, int host, enum object_type type, int object, int most,
                  int next)
{
    for (int i = mapper->first; i < mapper->count && most > 0; i++) {
        struct process_place *process = &mapper->processes[i];
        if (process->rank < 0 && process->host == host && overlaps(mapper, process, type, object))
            process->rank = next++, most--;
    }
    return next;
}

static void rank_processes(struct mapper *mapper)
{
    struct rank_policy policy = mapper->policies.rank;
    if (policy.kind == RANK_DEFAULT)
        policy.kind = mapper->policies.map.kind == MAP_NODE ? RANK_NODE : RANK_SLOT;
    bool across_hosts = policy.kind == RANK_NODE || policy.kind == RANK_SPAN;
    int most = policy.kind == RANK_SLOT || policy.kind == RANK_FILL ? mapper->count : 1;
    int objects = objects_of(mapper, policy.object), stride = across_hosts ? host_count(mapper) : 1;
    mapper->forecast->refused |= objects == 0;
    for (int start = 0, next = mapper->first; start < host_count(mapper); start += stride) {
        for (int before = -1; before < next;) {
            before = next;
            for (int i = 0; i < stride * objects; i++)
                next = number(mapper, mapper->order[start + i / objects], policy.object,
                              i % objects, most, next);
        }
    }
}

/* Returns false if the host has too few CPUs. */
static bool bind_process(const struct mapper *mapper, const struct process_place *process,
                         enum object_type type, int *users)
{
    int objects = objects_of(mapper, type), cpus = objects_of(mapper, cpu_type(mapper)) / objects;
    int chosen = -1;
    for (int object = 0; object < objects; object++)
        if (overlaps(mapper, process, type, object) &&
            (chosen < 0 || users[object] < users[chosen]))
            chosen = object;
    cpus += cpus == 0;
    for (int taken = 0; taken == 0 || taken < mapper->policies.width; taken += cpus, chosen++) {
        if (chosen == objects ||
            (++users[chosen] > cpus && !mapper->policies.bind.overload_allowed))
            return false;
        forecast_bind(mapper->forecast, &mapper->forecast->ranks[process->rank], type, chosen);
    }
    return true;
}

static enum object_type bound_type(const struct mapper *mapper)
{
    const struct openmpi_policies *policies = &mapper->policies;
    if (policies->bind.kind == BIND_OBJECT)
        return policies->bind.object;
    if (policies->width > 0)
        return cpu_type(mapper);
    if (policies->map.kind == MAP_OBJECT)
        return policies->map.object;
    return mapper->count <= 2 ? cpu_type(mapper) : OBJECT_NUMA;
}

/* Whatever else is asked, a rank gets the whole set, or with `ordered` its next thread. */
static void bind_to_set(const struct mapper *mapper)
{
    struct forecast *forecast = mapper->forecast;
    enum object_type type = import_mark(mapper->import, "threads") ? OBJECT_HWTHREAD : OBJECT_CORE;
    AUTO_BITMAP set = bitmap_parse(import_mark(mapper->import, "cpu-set"));
    AUTO_FREE int *seen = xcalloc((size_t)host_count(mapper), sizeof(*seen));
    forecast->refused |= !set || hwloc_bitmap_last(set) >= objects_of(mapper, type);
    for (int i = 0; i < forecast->rank_count && !forecast->refused; i++) {
        struct forecast_rank *rank = &forecast->ranks[i];
        FOR_EACH_BIT (cpu, set)
            forecast_bind(forecast, rank, type, cpu);
        if (!import_mark(mapper->import, "ordered"))
            continue;
        for (int skip = seen[rank->host]++ % hwloc_bitmap_weight(rank->pus); skip > 0; skip--)
            hwloc_bitmap_clr(rank->pus, (unsigned)hwloc_bitmap_first(rank->pus));
        hwloc_bitmap_singlify(rank->pus);
    }
}

/* A binding that nobody asked for gives way when ranks outnumber the slots or the CPUs. */
static void bind_processes(struct mapper *mapper)
{
    struct forecast *forecast = mapper->forecast;
    bool asked = mapper->policies.bind.kind == BIND_OBJECT || mapper->policies.width > 0;
    bool overflows = false, fits = true;
    for (int host = 0; host < host_count(mapper); host++)
        overflows |= mapper->placed[host] > slots_of(mapper, host);
    forecast->refused |= overflows && !mapper->policies.may_overflow &&
                         mapper->policies.map.kind != MAP_SEQ && !mapper->policies.map.span;
    if (import_mark(mapper->import, "cpu-set")) {
        bind_to_set(mapper);
        return;
    }
    bool gives_way = !asked && (overflows || mapper->policies.map.kind == MAP_SEQ);
    if (mapper->policies.bind.kind == BIND_NONE || gives_way)
        return;
    enum object_type type = bound_type(mapper);
    int objects = objects_of(mapper, type);
    AUTO_FREE int *users =
        xcalloc((size_t)objects * (size_t)host_count(mapper) + 1, sizeof(*users));
    for (int i = 0; i < mapper->count && fits; i++)
        fits = objects > 0 && bind_process(mapper, &mapper->processes[i], type,
                                           &users[mapper->processes[i].host * objects]);
    forecast->refused |= !fits && asked;
    for (int rank = 0; rank < mapper->count && !fits; rank++)
        hwloc_bitmap_free(TAKE(forecast->ranks[rank].pus));
}

static int count_ranks(const struct mapper *mapper)
{
    const struct map_policy *map = &mapper->policies.map;
    if (map->kind == MAP_SEQ)
        return mapper->forecast->mention_count;
    long long count = 0;
    for (int host = 0; host < host_count(mapper); host++)
        count += map->kind == MAP_PPR ? ppr_limit(mapper, host) : slots_of(mapper, host);
    return count > FORECAST_RANK_LIMIT ? FORECAST_RANK_LIMIT + 1 : (int)count;
}

/* Whether the next program's place depends on what mpirun remembers of the earlier ones. On the
 * first host, a rank that is mapped to a busy CPU moves on to a free one. */
static bool resumes_midway(const struct mapper *mapper)
{
    const struct map_policy *map = &mapper->policies.map;
    if (map->kind == MAP_PPR || map->span)
        return mapper->count > 0;
    for (int i = map->object >= OBJECT_CORE ? 1 : 0; i < host_count(mapper); i++) {
        int host = mapper->order[i], placed = mapper->placed[host];
        if (placed < slots_of(mapper, host) && placed % objects_of(mapper, map->object) != 0)
            return true;
    }
    return false;
}

static void choose_mapping(struct mapper *mapper, int ranks)
{
    struct map_policy *map = &mapper->policies.map;
    if (map->kind != MAP_AUTO)
        return;
    bool by_slot = ranks <= 2 && mapper->policies.width > 1;
    map->kind = by_slot ? MAP_SLOT : MAP_OBJECT;
    map->object = by_slot ? OBJECT_NODE : ranks <= 2 ? cpu_type(mapper) : OBJECT_NUMA;
}

void openmpi4_forecast(const struct import *import, struct forecast *forecast)
{
    SCOPED(mapper) mapper = {import, forecast, .policies = openmpi_read_policies(import)};
    const struct map_policy *map = &mapper.policies.map;
    mapper.order = xcalloc((size_t)host_count(&mapper), sizeof(*mapper.order));
    mapper.placed = xcalloc((size_t)host_count(&mapper), sizeof(*mapper.placed));
    order_hosts(&mapper);
    int ranks = import_rank_count(import) ? import_rank_count(import) : count_ranks(&mapper);
    choose_mapping(&mapper, ranks);
    if (ranks > FORECAST_RANK_LIMIT)
        forecast->unknown = FORECAST_TOO_LARGE;
    if (import_mark(import, "nolocal"))
        forecast->unknown =
            "with --nolocal it depends on the host that mpirun is started on, and is not checked";
    forecast->refused = objects_of(&mapper, map->object) == 0;
    for (int i = 0; i < import->program_count && !forecast->refused && !forecast->unknown; i++) {
        int end =
            import->program_count == 1 ? ranks : mapper.count + import_program_ranks(import, i);
        mapper.first = mapper.count;
        if (resumes_midway(&mapper))
            forecast->caveat = "mpirun maps each program afresh, and may start the second on "
                               "the first object again";
        if (map->kind == MAP_SEQ)
            map_in_sequence(&mapper, end);
        else if (map->kind == MAP_PPR || map->span)
            map_to_objects(&mapper, end);
        else
            map_to_slots(&mapper, end);
        forecast->refused = mapper.count < end;
        rank_processes(&mapper);
    }
    if (forecast->refused || forecast->unknown)
        return;
    for (int i = 0; i < mapper.count; i++)
        forecast_add(forecast, 0);
    for (int i = 0; i < mapper.count; i++)
        forecast->ranks[mapper.processes[i].rank].host = mapper.processes[i].host;
    bind_processes(&mapper);
}
