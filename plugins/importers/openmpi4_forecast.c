/* Where Open MPI 4 puts ranks. It maps processes to objects, and then binds each to the least used
 * object that touches its own, which no policy of version 5 or of dlaunch does. */
#include <stdlib.h>
#include <string.h>

#include "importers/openmpi.h"
#include "util/address.h"
#include "util/text.h"

struct mapper {
    const struct import *import;
    struct forecast *forecast;
    struct openmpi_policies policies;
    enum object_type cpu;
    int objects; /* on a host, of the type that processes are mapped to */
    int *order;  /* of the hosts */
    int *placed; /* on each host */
};

static void mapper_clear(struct mapper *mapper)
{
    free(mapper->order);
    free(mapper->placed);
}

static int slots_of(const struct mapper *mapper, int host)
{
    int stated = mapper->forecast->hosts.items[host].slots;
    return stated > 0 ? stated : forecast_objects(mapper->forecast, mapper->cpu);
}

/* How many processes a host takes before any surplus. */
static int room_of(const struct mapper *mapper, int host)
{
    if (mapper->policies.map.kind != MAP_PPR)
        return slots_of(mapper, host);
    long long wanted = (long long)mapper->policies.map.per_object * mapper->objects;
    int most = mapper->policies.may_overflow ? FORECAST_RANK_LIMIT + 1 : slots_of(mapper, host);
    return wanted < most ? (int)wanted : most;
}

static long long count_ranks(const struct mapper *mapper)
{
    if (import_rank_count(mapper->import) > 0)
        return import_rank_count(mapper->import);
    if (mapper->policies.map.kind == MAP_SEQ)
        return mapper->forecast->mention_count;
    long long count = 0;
    for (int host = 0; host < mapper->forecast->hosts.count; host++)
        count += room_of(mapper, host);
    return count;
}

/* The host that mpirun runs on comes first, wherever it is listed. */
static void order_hosts(struct mapper *mapper)
{
    for (int host = 0; host < mapper->forecast->hosts.count; host++) {
        const char *name = mapper->forecast->hosts.items[host].name;
        bool is_own = text_is_one_of(name, NAMES(this_host_name(), "localhost"));
        if (is_own)
            memmove(mapper->order + 1, mapper->order, (size_t)host * sizeof(*mapper->order));
        mapper->order[is_own ? 0 : host] = host;
    }
}

/* Fills a host at a time, or by node one slot on each. Any surplus goes round the hosts. */
static void map_to_hosts(struct mapper *mapper, int ranks)
{
    int most = mapper->policies.map.kind == MAP_NODE ? 1 : ranks;
    for (bool surplus = false; ranks > 0;) {
        int before = ranks;
        for (int i = 0; i < mapper->forecast->hosts.count; i++) {
            int host = mapper->order[i];
            int room = surplus ? 1 : room_of(mapper, host) - mapper->placed[host];
            for (int j = 0; j < room && j < most && ranks > 0; j++, ranks--)
                mapper->placed[host]++;
        }
        surplus |= ranks == before;
        mapper->forecast->refused |=
            surplus && (mapper->policies.map.kind == MAP_PPR || !mapper->policies.may_overflow);
    }
}

static bool ranks_by_node(const struct openmpi_policies *policies)
{
    return policies->rank.kind == RANK_NODE ||
           (policies->rank.kind == RANK_DEFAULT && policies->map.kind == MAP_NODE);
}

static void number_processes(const struct mapper *mapper, int ranks)
{
    struct forecast *forecast = mapper->forecast;
    int turn = ranks_by_node(&mapper->policies) ? 1 : ranks;
    for (int done = 0; forecast->rank_count < ranks; done += turn)
        FOR_EACH (host, mapper->order, forecast->hosts.count)
            for (int i = done; i < done + turn && i < mapper->placed[*host]; i++)
                forecast_add(forecast, *host);
}

/* The object that a host's `local`th rank is mapped to. */
static int mapped_object(const struct mapper *mapper, int host, int local)
{
    if (mapper->policies.map.kind == MAP_PPR)
        return local / mapper->policies.map.per_object;
    if (mapper->policies.map.kind != MAP_OBJECT || mapper->policies.rank.kind != RANK_OBJECT)
        return local % mapper->objects;
    /* Each object gets a block of the ranks, and the earlier blocks are the larger. */
    int least = mapper->placed[host] / mapper->objects,
        larger = mapper->placed[host] % mapper->objects;
    return local < larger * (least + 1) ? local / (least + 1) : (local - larger) / least;
}

static enum object_type bound_type(const struct mapper *mapper)
{
    const struct openmpi_policies *policies = &mapper->policies;
    if (policies->bind.kind == BIND_OBJECT)
        return policies->bind.object;
    if (policies->width > 0)
        return mapper->cpu;
    if (policies->map.kind == MAP_OBJECT)
        return policies->map.object;
    return mapper->forecast->rank_count <= 2 ? mapper->cpu : OBJECT_NUMA;
}

/* `users` counts the ranks on each of the host's objects. Returns false if it has too few CPUs. */
static bool bind_process(const struct mapper *mapper, struct forecast_rank *rank, int mapped,
                         int *users)
{
    const struct forecast *forecast = mapper->forecast;
    enum object_type type = bound_type(mapper);
    int objects = forecast_objects(forecast, type), chosen = -1;
    FOR_EACH (pu, forecast->hardware->pus, forecast->hardware->pu_count)
        if (pu->object[mapper->policies.map.object] == mapped &&
            (chosen < 0 || users[pu->object[type]] < users[chosen]))
            chosen = pu->object[type];
    int cpus = forecast_objects(forecast, mapper->cpu) / objects;
    cpus += cpus == 0;
    for (int taken = 0; taken == 0 || taken < mapper->policies.width; taken += cpus, chosen++) {
        if (chosen == objects ||
            (++users[chosen] > cpus && !mapper->policies.bind.overload_allowed))
            return false;
        forecast_bind(forecast, rank, type, chosen);
    }
    return true;
}

/* A binding that nobody asked for gives way when ranks outnumber the slots or the CPUs. */
static void bind_processes(const struct mapper *mapper)
{
    struct forecast *forecast = mapper->forecast;
    bool asked = mapper->policies.bind.kind == BIND_OBJECT || mapper->policies.width > 0;
    bool gives_way = mapper->policies.map.kind == MAP_SEQ;
    for (int host = 0; host < forecast->hosts.count; host++)
        gives_way |= mapper->placed[host] > slots_of(mapper, host);
    if (mapper->policies.bind.kind == BIND_NONE || (gives_way && !asked) ||
        !forecast_can_bind(forecast))
        return;
    int objects = forecast_objects(forecast, bound_type(mapper));
    AUTO_FREE int *seen = xcalloc((size_t)forecast->hosts.count, sizeof(*seen));
    AUTO_FREE int *users =
        xcalloc((size_t)objects * (size_t)forecast->hosts.count + 1, sizeof(*users));
    bool fits = objects > 0;
    FOR_EACH (rank, forecast->ranks, forecast->rank_count)
        fits = fits &&
               bind_process(mapper, rank, mapped_object(mapper, rank->host, seen[rank->host]++),
                            &users[(size_t)rank->host * (size_t)objects]);
    forecast->refused = !fits && asked;
    for (int rank = 0; rank < forecast->rank_count && !fits; rank++)
        hwloc_bitmap_free(TAKE(forecast->ranks[rank].pus));
}

/* Why the line has no forecast, or NULL. */
static const char *find_obstacle(const struct mapper *mapper, long long ranks)
{
    const struct openmpi_policies *policies = &mapper->policies;
    if (ranks > FORECAST_RANK_LIMIT)
        return FORECAST_TOO_LARGE;
    if (import_mark(mapper->import, "nolocal") || import_mark(mapper->import, "cpu-set") ||
        policies->map.span)
        return "dlaunch cannot tell where Open MPI 4 puts ranks with --nolocal, --cpu-set or span";
    bool by_core = policies->rank.kind == RANK_OBJECT && policies->rank.object == OBJECT_CORE &&
                   !policies->may_overflow && !policies->threads;
    if (policies->rank.kind > RANK_NODE && !by_core)
        return "dlaunch can tell only how Open MPI 4 ranks by slot, node or core";
    bool counts_objects = policies->map.kind == MAP_PPR && policies->map.object != OBJECT_NODE;
    return counts_objects && !forecast_can_bind(mapper->forecast) ? FORECAST_UNEVEN : NULL;
}

static void choose_mapping(struct mapper *mapper, long long ranks)
{
    struct map_policy *map = &mapper->policies.map;
    if (map->kind != MAP_AUTO)
        return;
    bool by_slot = ranks <= 2 && mapper->policies.width > 1;
    map->kind = by_slot ? MAP_SLOT : MAP_OBJECT;
    map->object = by_slot ? OBJECT_NODE : ranks <= 2 ? mapper->cpu : OBJECT_NUMA;
    mapper->objects = forecast_objects(mapper->forecast, map->object);
}

void openmpi4_forecast(const struct import *import, struct forecast *forecast)
{
    SCOPED(mapper) mapper = {import, forecast, .policies = openmpi_read_policies(import)};
    mapper.cpu = mapper.policies.threads ? OBJECT_HWTHREAD : OBJECT_CORE;
    mapper.objects = forecast_objects(forecast, mapper.policies.map.object);
    mapper.order = xcalloc((size_t)forecast->hosts.count, sizeof(*mapper.order));
    mapper.placed = xcalloc((size_t)forecast->hosts.count, sizeof(*mapper.placed));
    order_hosts(&mapper);
    long long ranks = count_ranks(&mapper);
    choose_mapping(&mapper, ranks);
    forecast->unknown = find_obstacle(&mapper, ranks);
    forecast->refused = mapper.objects == 0;
    if (forecast->unknown || forecast->refused)
        return;
    if (mapper.policies.map.kind == MAP_SEQ) {
        forecast_follow_mentions(forecast, (int)ranks);
    } else {
        map_to_hosts(&mapper, (int)ranks);
        number_processes(&mapper, (int)ranks);
    }
    if (forecast->refused)
        return;
    if (import->program_count > 1)
        forecast->caveat =
            "mpirun maps each program separately, but the job maps all programs together";
    bind_processes(&mapper);
}
