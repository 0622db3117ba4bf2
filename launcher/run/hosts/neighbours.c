#include "run/hosts/neighbours.h"

#include <stdlib.h>

#include "hardware/bitmap.h"
#include "run/launch/launch.h"
#include "schedulers/scheduler.h"
#include "util/address.h"
#include "util/hostlist.h"

bool neighbours_may_change_hosts(const struct job *job)
{
    return !job_keeps_its_seats(job) && !job_confines_ranks(job) && !job->spares &&
           !job->min_nodes && !job->placement.map_by.nolocal;
}

static void list_further_hosts(struct neighbours *neighbours, const struct host_set *named)
{
    const struct host_set *own = &neighbours->job->hosts;
    const struct host_set *granted = &neighbours->planning->run->context->allocation->hosts;
    const struct host_set *all = named->count ? named : granted;
    for (int i = 0, position = 0; own->count < all->count && i < all->count; i++) {
        bool is_own =
            named->count ? i < own->count : host_set_find(own, all->items[i].name, i) >= 0;
        position = host_set_find(granted, all->items[i].name, position);
        if (is_own || (granted->count && position < 0))
            continue;
        struct host *host = host_set_add_copy(&neighbours->further_hosts, &all->items[i]);
        if (position < 0)
            continue;
        host->granted_cpus = granted->items[position].granted_cpus;
        host->cpus_per_slot = own->items->cpus_per_slot;
        host->slots = named->count && host->slots ? host->slots : own->items->slots;
    }
}

void neighbours_init(struct neighbours *neighbours, struct planning *planning, struct job *job,
                     const struct host_set *named)
{
    *neighbours = (struct neighbours){
        .job = job, .planning = planning, .ledger.scope = planning->run->context->scope};
    if (neighbours_may_change_hosts(job))
        list_further_hosts(neighbours, named);
}

void neighbours_clear(struct neighbours *neighbours)
{
    ledger_clear(&neighbours->ledger);
    host_set_clear(&neighbours->further_hosts);
    inventory_destroy(neighbours->pool);
    claims_clear(&neighbours->reported);
    claims_clear(&neighbours->wanted);
}

/* A variant of a sweep holds its share in the sweep's name. */
static const char *holder_of(const struct run *run)
{
    return run->options.variant ? run->options.variant->sweep_id : run->context->job_id;
}

struct claims neighbours_read_others(struct neighbours *neighbours)
{
    return ledger_read_others(&neighbours->ledger, holder_of(neighbours->planning->run),
                              &neighbours->reported);
}

void neighbours_note_claims(struct neighbours *neighbours, struct claims *own)
{
    const struct run *run = neighbours->planning->run;
    FOR_EACH (claim, own->items, own->count) {
        replace_text(&claim->job_id, holder_of(run));
        replace_text(&claim->job_name, run->job->name);
    }
    if (run->options.variant && run->options.variant->is_on_sweeps_host)
        return;
    if (!run->context->launcher->flavour->takes_whole_hosts || run->context->line) {
        ledger_hold(&neighbours->ledger, own);
        return;
    }
    SCOPED(claims) whole = {0};
    FOR_EACH (part, own->items, own->count) {
        struct claim *claim = claims_add_copy(&whole, part);
        hwloc_bitmap_set_range(claim->cpus, 0, BITMAP_LIMIT - 1);
        claim->cpu_count = BITMAP_LIMIT;
    }
    ledger_hold(&neighbours->ledger, &whole);
}

struct claims neighbours_find_obstacles(const struct run *run, const struct claims *own,
                                        const struct claims *others)
{
    struct claims obstacles = {0};
    FOR_EACH (other, others->items, others->count)
        FOR_EACH (claim, own->items, own->count)
            if (claims_collide(claim, other) &&
                (allocation_waits_for_cpus(run->context->allocation) ||
                 hwloc_bitmap_intersects(claim->gpus, other->gpus)))
                claims_add_copy(&obstacles, other);
    return obstacles;
}

bool neighbours_may_move(const struct run *run)
{
    return run->try == 0 && !run->options.variant && !run->options.serves_sweep &&
           !job_keeps_its_seats(run->job);
}

/* Of a launcher's own line, only the CPUs of the ranks that it has bound are known. */
static void add_claims_of_line(struct claims *own, const struct host_links *links,
                               const struct layout *layout)
{
    for (int node = 0; node < layout->node_count; node++)
        claims_add(own, NULL, NULL, layout->nodes[node].host)->cpu_count =
            layout->nodes[node].rank_count;
    for (int rank = 0; rank < layout->rank_count; rank++) {
        AUTO_BITMAP cpus =
            links->ranks[rank].is_bound ? bitmap_parse(links->ranks[rank].cpus) : NULL;
        hwloc_bitmap_t held = own->items[layout->ranks[rank].node].cpus;
        if (cpus)
            hwloc_bitmap_or(held, held, cpus);
    }
}

static void warn_of_overlap(const struct claims *own, const struct claims *others)
{
    SCOPED(claims) overlapped = {0};
    SCOPED(strlist) hosts = {0};
    bool has_cpus = false, has_gpus = false;
    FOR_EACH (other, others->items, others->count) {
        FOR_EACH (claim, own->items, own->count) {
            if (!claims_collide(claim, other))
                continue;
            claims_add_copy(&overlapped, other);
            strlist_add_once(&hosts, claim->host);
            has_cpus |= hwloc_bitmap_intersects(claim->cpus, other->cpus);
            has_gpus |= hwloc_bitmap_intersects(claim->gpus, other->gpus);
        }
    }
    AUTO_FREE char *holders = claims_describe_holders(&overlapped);
    AUTO_FREE char *list = hostlist_compress(&hosts);
    const char *what = has_cpus && has_gpus ? "CPUs and GPUs" : has_gpus ? "GPUs" : "CPUs";
    if (overlapped.count > 0)
        warn_user("on %.200s, the job uses %s that are also held by %s", list, what, holders);
}

/* Whether a job from elsewhere holds something of the layout, or may be about to. */
static bool is_contested(const struct claims *own, const struct claims *reported)
{
    FOR_EACH (other, reported->items, reported->count)
        FOR_EACH (claim, own->items, own->count)
            if (claims_collide(claim, other) ||
                (other->is_provisional && claim_is_on(other, claim->host)))
                return true;
    return false;
}

bool neighbours_hold(struct neighbours *neighbours, struct launch *launch,
                     const struct layout *layout)
{
    const struct planning *planning = neighbours->planning;
    const struct run *run = planning->run;
    if (run->options.serves_sweep)
        return true;
    SCOPED(claims) own = {0};
    if (run->context->line)
        add_claims_of_line(&own, &launch->links, layout);
    else
        claims_add_layout(&own, layout, run->job, planning->inventory);
    claims_clear(&neighbours->reported);
    host_links_list_claims(&launch->links, &neighbours->reported);

    AUTO_CLOSE int lock = ledger_lock();
    SCOPED(claims) others = neighbours_read_others(neighbours);
    bool may_move = neighbours_may_move(run) && !run->job->placement.oversubscribe;
    /* A job that has planned around no one may also lack room beside unbound ranks. */
    bool is_unaware = !planning->has_seen_hosts && neighbours->reported.count > 0;
    /* A spare has come into a layout that was made without it, and that can no longer move. */
    bool has_new_host = events_last(&run->events, EVENT_HOST_REPLACED) != NULL;
    SCOPED(claims) obstacles = neighbours_find_obstacles(run, &own, &others);
    if (has_new_host && obstacles.count > 0 && !job_keeps_its_seats(run->job) &&
        !run->job->placement.oversubscribe) {
        claims_add_all(&neighbours->wanted, &own);
        ledger_clear(&neighbours->ledger);
        return false;
    }
    if (may_move && !has_new_host && (is_unaware || is_contested(&own, &neighbours->reported))) {
        ledger_clear(&neighbours->ledger);
        return false;
    }
    neighbours_note_claims(neighbours, &own);
    close_on_return(&lock);
    host_links_send_claims(&launch->links, layout, &own);
    if (run->try == 0 || has_new_host)
        warn_of_overlap(&own, &others);
    return true;
}
