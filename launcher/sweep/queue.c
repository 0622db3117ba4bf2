#include "sweep/queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/address.h"
#include "util/text.h"

enum { NO_VARIANT = -1 };

/* The variants of one shape. */
struct line_of_variants {
    const struct job *job;
    int first, last; /* of those that wait */
    int running;
    int passed_over; /* how many smaller ones have started while none of these ran */

    enum {
        FITS_NOWHERE,
        FITS_ONE_HOST,
        FITS_ITS_NODES,
        FITS_ANY_HOSTS,
        NEEDS_WHOLE_HOSTS, /* it names its hosts or CPUs, or has more ranks than there are CPUs */
    } fit;
    struct variant_size size;
    int settled_ranks; /* of those that have run, or 0 */
    bool is_cramped;   /* its ranks get less than a slot's CPUs, and the user has yet to be told */
    char *refusal;     /* with FITS_NOWHERE */
};

/* What the placed variants hold on one host. */
struct use {
    struct claim *bound, *unbound;
    int ranks;
};

struct queue {
    const struct sweep *sweep;
    const struct inventory *pool;
    bool hosts_vary;
    bool pool_may_grow;
    bool spans_take_whole_hosts;
    struct line_of_variants *lines; /* for each shape */
    struct line_of_variants **by_size;
    int *next; /* for each waiting variant, the one behind it */
    int waiting;
    int pool_cpus;
    struct claims held;
    struct use *uses;
};

void placed_variant_destroy(struct placed_variant *placed)
{
    if (!placed)
        return;
    share_destroy(placed->share);
    claims_clear(&placed->claims);
    free(placed->hosts);
    free(placed);
}

struct queue *queue_create(const struct sweep *sweep, const struct inventory *pool,
                           bool spans_take_whole_hosts)
{
    struct queue *queue =
        NEW(queue, .sweep = sweep, .pool = pool, .spans_take_whole_hosts = spans_take_whole_hosts,
            .hosts_vary = sweep_varies(sweep, NAMES("hosts", "hostfile")));
    queue->lines = xcalloc((size_t)sweep->shape_count, sizeof(*queue->lines));
    queue->by_size = xcalloc((size_t)sweep->shape_count, sizeof(void *));
    queue->next = xcalloc((size_t)sweep->count, sizeof(*queue->next));
    queue->uses = xcalloc((size_t)pool->machine_count, sizeof(*queue->uses));
    for (int i = 0; i < sweep->shape_count; i++) {
        queue->lines[i] = (struct line_of_variants){
            .job = sweep->shapes[i].job, .first = NO_VARIANT, .last = NO_VARIANT};
        queue->by_size[i] = &queue->lines[i];
    }
    for (int i = 0; i < 2 * pool->machine_count; i++)
        claims_add(&queue->held, NULL, NULL, pool->machines[i / 2].host.name);
    for (int i = 0; i < pool->machine_count; i++)
        queue->uses[i] = (struct use){&queue->held.items[2 * i], &queue->held.items[2 * i + 1], 0};
    return queue;
}

void queue_destroy(struct queue *queue)
{
    if (!queue)
        return;
    FOR_EACH (line, queue->lines, queue->sweep->shape_count)
        free(line->refusal);
    claims_clear(&queue->held);
    free(queue->lines);
    free(queue->by_size);
    free(queue->next);
    free(queue->uses);
    free(queue);
}

static struct line_of_variants *line_of(const struct queue *queue, int variant)
{
    return &queue->lines[queue->sweep->shape_of[variant]];
}

void queue_add(struct queue *queue, int variant)
{
    struct line_of_variants *line = line_of(queue, variant);
    queue->next[variant] = NO_VARIANT;
    *(line->first == NO_VARIANT ? &line->first : &queue->next[line->last]) = variant;
    line->last = variant;
    queue->waiting++;
}

void queue_add_first(struct queue *queue, int variant)
{
    struct line_of_variants *line = line_of(queue, variant);
    if (line->first == NO_VARIANT)
        line->last = variant;
    queue->next[variant] = line->first;
    line->first = variant;
    queue->waiting++;
}

bool queue_remove(struct queue *queue, int variant)
{
    struct line_of_variants *line = line_of(queue, variant);
    int before = NO_VARIANT, *link = &line->first;
    for (; *link != NO_VARIANT && *link != variant; link = &queue->next[*link])
        before = *link;
    if (*link == NO_VARIANT)
        return false;
    *link = queue->next[variant];
    line->last = line->last == variant ? before : line->last;
    queue->waiting--;
    return true;
}

int queue_count_waiting(const struct queue *queue)
{
    return queue->waiting;
}

static struct room_request request_of(const struct line_of_variants *line)
{
    return (struct room_request){line->job, line->size.ranks, CPUS_OWN_EVEN_IF_UNBOUND};
}

/* The host that can take the most ranks, or -1. The variants thus spread over the hosts' memory. */
static int roomiest_host(const struct room *room, const struct room_request *request,
                         const int *taken)
{
    int best = -1, most = 0;
    for (int i = 0; i < room->count; i++) {
        int capacity = taken && taken[i] ? 0 : room_capacity(&room->hosts[i], request);
        if (capacity > most) {
            best = i;
            most = capacity;
        }
    }
    return best;
}

static struct share *fit_one_host(const struct room *room, const struct room_request *request,
                                  struct claims *claims)
{
    int host = roomiest_host(room, request, NULL);
    if (host < 0 || room_capacity(&room->hosts[host], request) < request->rank_count)
        return NULL;
    struct share *share = room_fit_compactly(&room->hosts[host], request, claims);
    /* A policy such as ppr may need more than the count shows, which another host can have. */
    for (int i = 0; !share && i < room->count; i++)
        if (i != host)
            share = room_fit_compactly(&room->hosts[i], request, claims);
    return share;
}

/* On as few hosts as will do. All but the last are filled, so that what is left is in one piece. */
static struct share *fit_any_hosts(const struct room *room, const struct room_request *request,
                                   struct claims *claims)
{
    AUTO_FREE int *most = xcalloc((size_t)room->count, sizeof(*most));
    struct share *share = NULL;
    long capacity = 0;
    for (int host; !share && (host = roomiest_host(room, request, most)) >= 0;) {
        long rest = request->rank_count - capacity;
        int whole = room_capacity(&room->hosts[host], request);
        most[host] = (int)rest;
        if (rest > 0 && rest < whole)
            share = room_fit(room, request, most, claims);
        capacity += most[host] = whole;
        if (!share && capacity >= request->rank_count)
            share = room_fit(room, request, most, claims);
    }
    return share;
}

static bool names_its_hosts(const struct queue *queue, const struct job *job)
{
    return job->hosts.count > 0 && (queue->hosts_vary || job_confines_ranks(job));
}

static void take_whole_host(struct share *share, struct claims *claims,
                            const struct host_room *host, const struct host *named)
{
    inventory_add_copy(share->inventory, host->machine);
    struct host *own = &share->inventory->machines[share->inventory->machine_count - 1].host;
    own->slots = named ? named->slots : own->slots;
    struct claim *claim = claims_add(claims, NULL, NULL, own->name);
    if (!host->is_only_counted)
        hwloc_bitmap_copy(claim->cpus, host->cpus);
    hwloc_bitmap_copy(claim->gpus, host->gpus);
    claim->cpu_count = host->cpu_count;
}

static bool is_free(const struct host_room *host)
{
    return host->is_untouched && host->slots > 0;
}

static int count_free(const struct room *room)
{
    int count = 0;
    FOR_EACH (host, room->hosts, room->count)
        count += is_free(host);
    return count;
}

static bool is_called(const struct host_room *host, const char *name)
{
    return host_names_match(host->machine->host.name, name) ||
           (strcmp(name, "localhost") == 0 && is_this_host(host->machine->host.name));
}

/* Its own hosts if it names them, and else the first `count` that are free. */
static struct share *take_whole_hosts(const struct queue *queue, const struct room *room,
                                      const struct job *job, int count, struct claims *claims)
{
    AUTO(share) *share = NEW(share, inventory_create(&(struct host_set){0}), 0, false);
    const struct host_set *named = names_its_hosts(queue, job) ? &job->hosts : NULL;
    for (int taken = 0, next = 0; taken < count; taken++) {
        const struct host *wanted = named ? &named->items[taken] : NULL;
        int i = wanted ? 0 : next;
        while (i < room->count &&
               !(is_free(&room->hosts[i]) && (!wanted || is_called(&room->hosts[i], wanted->name))))
            i++;
        if (i == room->count)
            return NULL;
        take_whole_host(share, claims, &room->hosts[i], wanted);
        next = i + 1;
    }
    return TAKE(share);
}

static struct share *fit(const struct queue *queue, const struct room *room,
                         const struct line_of_variants *line, struct claims *claims)
{
    struct room_request request = request_of(line);
    switch (line->fit) {
    case FITS_ONE_HOST:
        return fit_one_host(room, &request, claims);
    case FITS_ITS_NODES:
        return room_fit_evenly(room, &request, line->job->nodes, claims);
    case FITS_ANY_HOSTS:
        return fit_any_hosts(room, &request, claims);
    case NEEDS_WHOLE_HOSTS:
        return take_whole_hosts(queue, room, line->job, line->size.hosts, claims);
    case FITS_NOWHERE:
        break;
    }
    return NULL;
}

/* A variant that says nothing of its size has one rank, and one that only says how to fill a host
 * has one host. Returns 0 if the count cannot be had. */
static int count_ranks(const struct job *job, const struct room *empty)
{
    bool fills_hosts = job->nodes || job->ranks_per_node || job->placement.map_by.kind == MAP_PPR;
    if (job->ranks || !fills_hosts)
        return MAX(job->ranks, 1);
    AUTO(inventory) *hosts = inventory_create(&(struct host_set){0});
    FOR_EACH (host, empty->hosts, empty->count) {
        int capacity = room_capacity(host, &(struct room_request){job, 0, CPUS_OWN});
        if (capacity == 0 || hosts->machine_count == MAX(job->nodes, 1))
            continue;
        inventory_add_copy(hosts, host->machine);
        hosts->machines[hosts->machine_count - 1].host.slots = capacity;
    }
    int count = layout_count_ranks(job, hosts, &(struct error){0});
    return MAX(count, 0);
}

static bool measure_as(const struct queue *queue, const struct room *empty,
                       struct line_of_variants *line, int kind)
{
    line->fit = kind;
    SCOPED(claims) claims = {0};
    AUTO(share) *share = fit(queue, empty, line, &claims);
    if (!share)
        return false;
    line->size = (struct variant_size){.ranks = line->size.ranks, .hosts = claims.count};
    FOR_EACH (claim, claims.items, claims.count) {
        line->size.cpus += claim->cpu_count;
        line->size.gpus += hwloc_bitmap_weight(claim->gpus);
    }
    return true;
}

static bool can_move(const struct queue *queue, const struct line_of_variants *line)
{
    const struct job *job = line->job;
    return !job_keeps_its_seats(job) && !job_confines_ranks(job) && !names_its_hosts(queue, job) &&
           line->size.ranks > 0;
}

static long count_slots(const struct room *empty, const struct share *share,
                        const struct line_of_variants *line)
{
    struct room_request request = request_of(line);
    long slots = 0;
    FOR_EACH (host, empty->hosts, empty->count)
        if (inventory_find(share->inventory, host->machine->host.name) >= 0)
            slots += room_capacity(host, &request);
    return slots;
}

/* The variant runs as it would alone, on as few hosts as the planner can do with. */
static int measure_whole_hosts(const struct queue *queue, const struct room *empty,
                               struct line_of_variants *line, struct error *error)
{
    struct job job = *line->job;
    int named = names_its_hosts(queue, &job) ? job.hosts.count : 0;
    int stated = job.nodes ? job.nodes : named;
    bool takes_slots = can_move(queue, line);
    if (line->settled_ranks && !job_keeps_its_seats(&job))
        job.ranks = line->settled_ranks;
    if (!job.ranks && !job_keeps_its_seats(&job) && !stated && !job.ranks_per_node)
        job.ranks = line->size.ranks;
    fail(error, EXIT_USAGE, "it needs %s\n  check its nodes and hosts",
         named ? "hosts that the sweep does not have" : "more hosts than the sweep has");
    for (int count = MAX(stated, 1); !stated || count == stated; count++) {
        SCOPED(claims) claims = {0};
        AUTO(share) *share = take_whole_hosts(queue, empty, &job, count, &claims);
        if (!share)
            break;
        AUTO(layout) *layout = layout_for_job(&job, share->inventory, error);
        if (!layout)
            continue;
        /* Ranks get fewer CPUs than they should only where more hosts would not help. */
        bool lacks_slots = takes_slots && count_slots(empty, share, line) < layout->rank_count;
        bool has_more_hosts = count < count_free(empty) || queue->pool_may_grow;
        if ((layout->warning || lacks_slots) && !stated && has_more_hosts)
            continue;
        line->is_cramped = lacks_slots && !layout->warning;
        line->size = (struct variant_size){.ranks = layout->rank_count, .hosts = count};
        return measure_as(queue, empty, line, NEEDS_WHOLE_HOSTS) ? 0 : -1;
    }
    return -1;
}

static void measure(const struct queue *queue, const struct room *empty,
                    struct line_of_variants *line)
{
    const struct job *job = line->job;
    line->size = (struct variant_size){.ranks = line->settled_ranks ? line->settled_ranks
                                                                    : count_ranks(job, empty)};
    line->is_cramped = false;
    bool is_movable = can_move(queue, line);
    bool can_span = is_movable && !queue->spans_take_whole_hosts;
    if (can_span && job->nodes > 1 && measure_as(queue, empty, line, FITS_ITS_NODES))
        return;
    if (is_movable && job->nodes <= 1 && measure_as(queue, empty, line, FITS_ONE_HOST))
        return;
    if (can_span && !job->nodes && measure_as(queue, empty, line, FITS_ANY_HOSTS))
        return;
    struct error error;
    if (measure_whole_hosts(queue, empty, line, &error) == 0)
        return;
    line->fit = FITS_NOWHERE;
    line->size = (struct variant_size){0};
    replace_text(&line->refusal, error.text);
}

static int largest_first(const void *first, const void *second)
{
    const struct line_of_variants *a = *(void *const *)first, *b = *(void *const *)second;
    if (a->size.gpus != b->size.gpus)
        return b->size.gpus - a->size.gpus;
    return a->size.cpus != b->size.cpus ? b->size.cpus - a->size.cpus : (int)(a - b);
}

void queue_measure(struct queue *queue, bool pool_may_grow)
{
    queue->pool_may_grow = pool_may_grow;
    SCOPED(room) empty = room_of(queue->pool, &(struct claims){0});
    queue->pool_cpus = 0;
    FOR_EACH (host, empty.hosts, empty.count)
        queue->pool_cpus += host->cpu_count;
    FOR_EACH (line, queue->lines, queue->sweep->shape_count)
        measure(queue, &empty, line);
    qsort(queue->by_size, (size_t)queue->sweep->shape_count, sizeof(void *), largest_first);
}

void queue_settle_ranks(struct queue *queue, int variant, int ranks)
{
    line_of(queue, variant)->settled_ranks = ranks;
}

struct variant_size queue_size_of(const struct queue *queue, int shape)
{
    return queue->lines[shape].size;
}

int queue_take_misfit(struct queue *queue, struct error *why)
{
    FOR_EACH (line, queue->lines, queue->sweep->shape_count) {
        int variant = line->first;
        if (line->fit != FITS_NOWHERE || variant == NO_VARIANT)
            continue;
        queue_remove(queue, variant);
        fail(why, EXIT_USAGE, "%s", line->refusal);
        return variant;
    }
    return NO_VARIANT;
}

static bool has_room_for_any(const struct queue *queue, const struct room *room)
{
    FOR_EACH (line, queue->lines, queue->sweep->shape_count) {
        SCOPED(claims) claims = {0};
        AUTO(share) *share = line->first == NO_VARIANT ? NULL : fit(queue, room, line, &claims);
        if (share)
            return true;
    }
    return false;
}

/* The room that is left if only the other jobs' GPUs count, and the variants run unbound. */
static struct room room_with_shared_cpus(const struct queue *queue, const struct claims *others)
{
    SCOPED(claims) of_gpus = {0};
    FOR_EACH (other, others->items, others->count) {
        if (hwloc_bitmap_iszero(other->gpus) && !other->is_provisional)
            continue;
        struct claim *claim = claims_add(&of_gpus, NULL, NULL, other->host);
        hwloc_bitmap_copy(claim->gpus, other->gpus);
        claim->is_provisional = other->is_provisional;
    }
    struct room room = room_of(queue->pool, &of_gpus);
    FOR_EACH (host, room.hosts, room.count)
        host->is_only_counted = true;
    return room;
}

struct queue_round queue_round_begin(struct queue *queue, const struct claims *others,
                                     bool waits_for_cpus)
{
    struct queue_round round = {.queue = queue, .room = room_of(queue->pool, others)};
    FOR_EACH (host, round.room.hosts, round.room.count)
        round.has_neighbours |= !host->is_untouched;
    if (round.has_neighbours && !waits_for_cpus && !has_room_for_any(queue, &round.room)) {
        room_clear(&round.room);
        round.room = room_with_shared_cpus(queue, others);
        round.shares_cpus = true;
    }
    for (int i = 0; i < round.room.count; i++) {
        const struct use *use = &queue->uses[i];
        if (use->ranks == 0)
            continue;
        room_take(&round.room.hosts[i], use->bound);
        room_take(&round.room.hosts[i], use->unbound);
        round.room.hosts[i].slots = MAX(round.room.hosts[i].slots - use->ranks, 0);
    }
    return round;
}

void queue_round_clear(struct queue_round *round)
{
    room_clear(&round->room);
}

static int ranks_on(const struct placed_variant *placed, int node)
{
    return MAX(placed->share->inventory->machines[node].host.slots, 1);
}

/* The shares of one host never overlap, so taking and giving back are the same toggle. */
static void count_use(struct queue *queue, const struct placed_variant *placed, int sign)
{
    for (int node = 0; node < placed->claims.count; node++) {
        const struct claim *claim = &placed->claims.items[node];
        struct use *use = &queue->uses[placed->hosts[node]];
        struct claim *sum = hwloc_bitmap_iszero(claim->cpus) ? use->unbound : use->bound;
        hwloc_bitmap_xor(sum->cpus, sum->cpus, claim->cpus);
        hwloc_bitmap_xor(sum->gpus, sum->gpus, claim->gpus);
        sum->cpu_count += sign * claim->cpu_count;
        use->ranks += sign * ranks_on(placed, node);
    }
    line_of(queue, placed->variant)->running += sign;
}

static struct placed_variant *place(struct queue_round *round, struct line_of_variants *line)
{
    struct queue *queue = round->queue;
    SCOPED(claims) claims = {0};
    struct share *share = fit(queue, &round->room, line, &claims);
    if (!share)
        return NULL;
    share->rank_count = line->settled_ranks = line->size.ranks;
    struct placed_variant *placed =
        NEW(placed_variant, .variant = line->first, .share = share, .claims = claims,
            .hosts = xcalloc((size_t)claims.count, sizeof(int)));
    placed->is_first_cramped = line->is_cramped;
    line->is_cramped = false;
    claims = (struct claims){0};
    for (int node = 0; node < placed->claims.count; node++) {
        placed->hosts[node] =
            inventory_find(queue->pool, share->inventory->machines[node].host.name);
        struct host_room *host = &round->room.hosts[placed->hosts[node]];
        room_take(host, &placed->claims.items[node]);
        host->slots = MAX(host->slots - ranks_on(placed, node), 0);
    }
    queue_remove(queue, placed->variant);
    count_use(queue, placed, 1);
    line->passed_over = 0;
    return placed;
}

/* Lets no smaller variant have the room that this one is waiting for. It is the first host that
 * could hold the variant, so that the choice is the same in every round. */
static void keep_room_for(struct queue_round *round, const struct line_of_variants *line)
{
    SCOPED(room) empty = room_of(round->queue->pool, &(struct claims){0});
    SCOPED(claims) claims = {0};
    AUTO(share) *share = fit(round->queue, &empty, line, &claims);
    for (int node = 0; share && node < share->inventory->machine_count; node++) {
        const char *name = share->inventory->machines[node].host.name;
        round->room.hosts[inventory_find(round->queue->pool, name)].slots = 0;
    }
}

static bool is_left_waiting(const struct line_of_variants *line)
{
    return line->first != NO_VARIANT && line->running == 0 && line->fit != FITS_NOWHERE;
}

/* Room is kept only once the pool could have been filled anew with smaller variants. It is not kept
 * beside other jobs, which may never leave enough, or while a larger variant would take it. */
struct placed_variant *queue_round_place(struct queue_round *round)
{
    struct queue *queue = round->queue;
    for (; round->next_shape < queue->sweep->shape_count; round->next_shape++) {
        struct line_of_variants *line = queue->by_size[round->next_shape];
        struct placed_variant *placed = line->first == NO_VARIANT ? NULL : place(round, line);
        for (int i = 0; placed && i < round->next_shape; i++)
            queue->by_size[i]->passed_over += is_left_waiting(queue->by_size[i]);
        if (placed)
            return placed;
        if (is_left_waiting(line) && line->passed_over >= queue->pool_cpus &&
            !round->has_neighbours && !round->larger_ones_wait)
            keep_room_for(round, line);
        round->larger_ones_wait |= line->first != NO_VARIANT;
    }
    return NULL;
}

void queue_release(struct queue *queue, const struct placed_variant *placed)
{
    count_use(queue, placed, -1);
}

void queue_list_claims(const struct queue *queue, const char *id, const char *name,
                       struct claims *claims)
{
    FOR_EACH (sum, queue->held.items, queue->held.count) {
        if (sum->cpu_count == 0)
            continue;
        struct claim *claim = claims_add_copy(claims, sum);
        replace_text(&claim->job_id, id);
        replace_text(&claim->job_name, name);
    }
}
