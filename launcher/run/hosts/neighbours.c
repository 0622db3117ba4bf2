#include "run/hosts/neighbours.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "hardware/bitmap.h"
#include "run/hosts/vacancy.h"
#include "run/launch/launch.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/duration.h"
#include "util/hostlist.h"
#include "util/process.h"
#include "util/siphash.h"

/* The pause between two looks at the ledger grows, since hundreds of jobs may be waiting. */
static const double FIRST_PAUSE = 0.01, LONGEST_PAUSE = 0.5, PAUSE_GROWTH = 1.3;

/* Only a launch can see what a job from elsewhere holds, so that is looked at more rarely. */
static const double SURVEY_INTERVAL = 3;

/* A neighbour that takes longer to start counts as holding all of its hosts. */
static const double PATIENCE_WITH_STARTING_JOB = 10;

static bool may_change_hosts(const struct job *job)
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
    if (may_change_hosts(job))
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

static bool is_claimed(const struct claims *claims, const char *host)
{
    FOR_EACH (claim, claims->items, claims->count)
        if (claim_is_on(claim, host))
            return true;
    return false;
}

/* A relay also reports the jobs that were started here, of which this host's ledger knows better.
 * Call this with the ledger locked. */
static struct claims read_others(struct neighbours *neighbours)
{
    const char *holder = holder_of(neighbours->planning->run);
    SCOPED(claims) local = {0};
    ledger_read(&neighbours->ledger, &local);
    SCOPED(claims) reported = neighbours->reported;
    neighbours->reported = (struct claims){0};
    FOR_EACH (claim, reported.items, reported.count)
        if (!claims_have_like(&local, claim) && strcmp(claim->job_id, holder) != 0)
            claims_add_copy(&neighbours->reported, claim);

    struct claims others = {0};
    FOR_EACH (claim, local.items, local.count)
        if (strcmp(claim->job_id, holder) != 0)
            claims_add_copy(&others, claim);
    FOR_EACH (claim, neighbours->reported.items, neighbours->reported.count)
        claims_add_copy(&others, claim);
    return others;
}

static void hold(struct neighbours *neighbours, struct claims *own)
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

/* Takes over `inventory`. No try has begun, so no host has a history that could be lost. */
static void move_to(struct neighbours *neighbours, struct share share)
{
    struct planning *planning = neighbours->planning;
    share_apply(&share, neighbours->job);
    inventory_destroy(planning->inventory);
    planning->inventory = share.inventory;
    planning->guessed = false;
    planning->has_seen_hosts = share.inventory->machines->hardware != NULL;
    if (!may_change_hosts(neighbours->job))
        return;
    host_states_clear(&planning->run->recovery.hosts);
    host_states_init(&planning->run->recovery.hosts, neighbours->job);
}

/* Hosts that no job has touched need no survey. A further host will do in place of one of the job's
 * own if it is as large. Returns whether there were enough. */
static bool take_untouched_hosts(struct neighbours *neighbours)
{
    AUTO_CLOSE int lock = ledger_lock();
    SCOPED(claims) others = read_others(neighbours);
    const struct inventory *planned = neighbours->planning->inventory;
    const struct host *further = neighbours->further_hosts.items;
    int further_count = neighbours->further_hosts.count, next = 0;
    SCOPED(host_set) chosen = {0};
    SCOPED(claims) own = {0};
    FOR_EACH (machine, planned->machines, planned->machine_count) {
        const struct host *host = &machine->host;
        while (is_claimed(&others, host->name) || host->slots != machine->host.slots ||
               host->granted_cpus != machine->host.granted_cpus) {
            if (next == further_count)
                return false;
            host = &further[next++];
        }
        host_set_add_copy(&chosen, host);
        claims_add(&own, NULL, NULL, host->name)->is_provisional = true;
    }
    if (next > 0)
        move_to(neighbours, (struct share){.inventory = inventory_create(&chosen)});
    hold(neighbours, &own);
    return true;
}

static int see_pool(struct neighbours *neighbours, struct error *error)
{
    struct planning *planning = neighbours->planning;
    if (!neighbours->pool) {
        const struct inventory *own = planning->inventory;
        neighbours->pool = inventory_create(&(struct host_set){0});
        FOR_EACH (machine, own->machines, own->machine_count)
            inventory_add_machine(neighbours->pool, &machine->host);
        FOR_EACH (host, neighbours->further_hosts.items, neighbours->further_hosts.count)
            if (inventory_find(own, host->name) < 0)
                inventory_add_machine(neighbours->pool, host);
    }
    claims_clear(&neighbours->reported);
    return plan_see_hosts(planning->run, neighbours->pool, &neighbours->reported, error);
}

static bool is_starting(const struct claims *others, const struct inventory *pool)
{
    FOR_EACH (claim, others->items, others->count)
        for (int i = 0; claim->is_provisional && i < pool->machine_count; i++)
            if (claim_is_on(claim, pool->machines[i].host.name))
                return true;
    return false;
}

static char *describe_holders_in_pool(const struct claims *others, const struct inventory *pool,
                                      bool of_gpus)
{
    SCOPED(claims) relevant = {0};
    FOR_EACH (claim, others->items, others->count) {
        bool counts = !of_gpus || claim->is_provisional || !hwloc_bitmap_iszero(claim->gpus);
        for (int i = 0; counts && i < pool->machine_count; i++)
            if (claim_is_on(claim, pool->machines[i].host.name))
                claims_add_copy(&relevant, claim);
    }
    return claims_describe_holders(&relevant);
}

static void say_once_that_it_waits(struct neighbours *neighbours, const char *text,
                                   const char *advice)
{
    if (neighbours->has_said_why_it_waits)
        return;
    neighbours->has_said_why_it_waits = true;
    tell_user("%s%s", text, advice);
    ADD_EVENT(neighbours->planning->run, EVENT_WAITING, .text = text);
}

static void say_why_it_waits(struct neighbours *neighbours, const struct vacancy *vacancy,
                             const struct claims *others)
{
    bool lacks_gpus = vacancy->gpus_wanted > 0 && vacancy->lacks_gpus;
    int count = lacks_gpus ? vacancy->gpus_wanted : vacancy->cpus_wanted;
    AUTO_FREE char *holders = describe_holders_in_pool(others, neighbours->pool, lacks_gpus);
    AUTO_FREE char *text = xasprintf("waiting for %d %s%s, held by %s", count,
                                     lacks_gpus ? "GPU" : "CPU", plural(count), holders);
    bool takes_more = false;
    FOR_EACH (claim, others->items, others->count)
        takes_more |= hwloc_bitmap_weight(claim->cpus) > claim->cpu_count;
    say_once_that_it_waits(neighbours, text,
                           takes_more && !lacks_gpus
                               ? "\n  a job takes all the cores that it finds, unless it "
                                 "states placement.cpus_per_rank"
                               : "");
}

/* Returns 1 if the job has its room now, and 0 if it must look again. */
static int try_to_move_in(struct neighbours *neighbours, const struct vacancy_search *search,
                          bool is_patient)
{
    AUTO_CLOSE int lock = ledger_lock();
    SCOPED(claims) others = read_others(neighbours);
    if (is_patient && is_starting(&others, neighbours->pool))
        return 0;
    SCOPED(vacancy) vacancy = vacancy_find(search, &others);
    if (vacancy.share)
        hold(neighbours, &vacancy.claims);
    close_on_return(&lock);
    if (!vacancy.share) {
        say_why_it_waits(neighbours, &vacancy, &others);
        return 0;
    }
    if (vacancy.shares_cpus && !neighbours->job->placement.oversubscribe &&
        neighbours->job->placement.bind_to.kind != BIND_NONE) {
        AUTO_FREE char *holders = describe_holders_in_pool(&others, neighbours->pool, false);
        warn_user("too few CPUs are free, so the ranks run unbound and share them with %s\n"
                  "  for jobs to have CPUs of their own, give each placement.cpus_per_rank",
                  holders);
    }
    move_to(neighbours, *vacancy.share);
    vacancy.share->inventory = NULL;
    return 1;
}

struct pause {
    const struct run *run;
    double until;
};

static double end_of_pause(void *owner)
{
    const struct pause *pause = owner;
    return run_call_to_end(pause->run) ? AT_ONCE : fmin(pause->until, pause->run->deadline);
}

/* A random part of the pause keeps two jobs from getting in each other's way again and again. */
static int pause_for_room(struct run *run, double seconds, struct error *error)
{
    double part = 0.5 + (double)(random_u64() % 1024) / 1024;
    run_wait(run, end_of_pause, &(struct pause){run, clock_now() + seconds * part});
    const struct event *call = run_call_to_end(run);
    if (call)
        return fail(error, EXIT_SIGNAL_BASE + call->number, "got %s while waiting for room",
                    signal_name(call->number));
    if (clock_now() < run->deadline)
        return 0;
    AUTO_FREE char *timeout = duration_describe(run->job->timeout);
    return fail(error, EXIT_TIMEOUT, "the job reached its timeout of %s while waiting for room",
                timeout);
}

static bool waits_for_cpus(const struct run *run)
{
    return run->context->allocation->scheduler && !run->context->allocation->is_in_rank;
}

/* The claims of others on what the job would wait for. */
static struct claims find_obstacles(const struct run *run, const struct claims *own,
                                    const struct claims *others)
{
    struct claims obstacles = {0};
    FOR_EACH (other, others->items, others->count)
        FOR_EACH (claim, own->items, own->count)
            if (claims_collide(claim, other) &&
                (waits_for_cpus(run) || hwloc_bitmap_intersects(claim->gpus, other->gpus)))
                claims_add_copy(&obstacles, other);
    return obstacles;
}

/* Only the next launch can tell whether a job from elsewhere has left. */
static int wait_for_seats(struct neighbours *neighbours, struct error *error)
{
    struct run *run = neighbours->planning->run;
    SCOPED(claims) wanted = neighbours->wanted;
    neighbours->wanted = (struct claims){0};
    for (;;) {
        AUTO_CLOSE int lock = ledger_lock();
        SCOPED(claims) others = read_others(neighbours);
        close_on_return(&lock);
        SCOPED(claims) obstacles = find_obstacles(run, &wanted, &others);
        if (obstacles.count == 0)
            return 0;
        AUTO_FREE char *holders = claims_describe_holders(&obstacles);
        AUTO_FREE char *text =
            xasprintf("waiting for room on %s, held by %s", obstacles.items->host, holders);
        say_once_that_it_waits(neighbours, text, "");
        double pause = neighbours->reported.count ? SURVEY_INTERVAL : LONGEST_PAUSE;
        if (pause_for_room(run, pause, error) < 0)
            return -1;
        claims_clear(&neighbours->reported);
    }
}

static int wait_for_room(struct neighbours *neighbours, struct error *error)
{
    struct run *run = neighbours->planning->run;
    if (see_pool(neighbours, error) < 0)
        return -1;
    SCOPED(vacancy_search)
    search = {.job = neighbours->job,
              .pool = neighbours->pool,
              .may_change_hosts = may_change_hosts(neighbours->job),
              .waits_for_cpus = waits_for_cpus(run)};
    if (vacancy_search_begin(&search, neighbours->planning->inventory, error) < 0)
        return -1;
    double began_at = clock_now(), surveyed_at = began_at;
    for (double pause = FIRST_PAUSE;; pause = fmin(pause * PAUSE_GROWTH, LONGEST_PAUSE)) {
        bool is_patient = clock_now() < began_at + PATIENCE_WITH_STARTING_JOB;
        if (try_to_move_in(neighbours, &search, is_patient))
            return 0;
        if (pause_for_room(run, pause, error) < 0)
            return -1;
        bool is_due = clock_now() > surveyed_at + SURVEY_INTERVAL ||
                      (is_patient && is_starting(&neighbours->reported, neighbours->pool));
        if (neighbours->reported.count == 0 || !is_due)
            continue;
        if (see_pool(neighbours, error) < 0)
            return -1;
        surveyed_at = clock_now();
    }
}

/* Such a launcher could not even survey a host that another job has. */
static int wait_for_whole_hosts(struct neighbours *neighbours, struct error *error)
{
    claims_clear(&neighbours->reported);
    while (!take_untouched_hosts(neighbours)) {
        AUTO_CLOSE int lock = ledger_lock();
        SCOPED(claims) others = read_others(neighbours);
        close_on_return(&lock);
        AUTO_FREE char *holders = claims_describe_holders(&others);
        AUTO_FREE char *text = xasprintf("waiting for whole hosts, held by %s", holders);
        say_once_that_it_waits(neighbours, text, "");
        if (pause_for_room(neighbours->planning->run, LONGEST_PAUSE, error) < 0)
            return -1;
    }
    return 0;
}

bool neighbours_may_move(const struct run *run)
{
    return run->try == 0 && !run->options.variant && !run->options.serves_sweep &&
           !job_keeps_its_seats(run->job);
}

int neighbours_find_room(struct neighbours *neighbours, struct error *error)
{
    const struct run *run = neighbours->planning->run;
    if (run->options.variant) {
        const struct share *share = run->options.variant->share;
        inventory_destroy(neighbours->planning->inventory);
        neighbours->planning->inventory = inventory_copy(share->inventory);
        neighbours->planning->has_seen_hosts = true;
        return 0;
    }
    if (neighbours->wanted.count > 0)
        return wait_for_seats(neighbours, error);
    if (!neighbours_may_move(run))
        return 0;
    if (run->context->launcher->flavour->takes_whole_hosts)
        return wait_for_whole_hosts(neighbours, error);
    return take_untouched_hosts(neighbours) ? 0 : wait_for_room(neighbours, error);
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
    SCOPED(claims) others = read_others(neighbours);
    bool may_move = neighbours_may_move(run) && !run->job->placement.oversubscribe;
    /* A job that has planned around no one may also lack room beside unbound ranks. */
    bool is_unaware = !planning->has_seen_hosts && neighbours->reported.count > 0;
    /* A spare has come into a layout that was made without it, and that can no longer move. */
    bool has_new_host = events_last(&run->events, EVENT_HOST_REPLACED) != NULL;
    SCOPED(claims) obstacles = find_obstacles(run, &own, &others);
    if (has_new_host && obstacles.count > 0 && !job_keeps_its_seats(run->job) &&
        !run->job->placement.oversubscribe) {
        FOR_EACH (claim, own.items, own.count)
            claims_add_copy(&neighbours->wanted, claim);
        ledger_clear(&neighbours->ledger);
        return false;
    }
    if (may_move && !has_new_host && (is_unaware || is_contested(&own, &neighbours->reported))) {
        ledger_clear(&neighbours->ledger);
        return false;
    }
    hold(neighbours, &own);
    close_on_return(&lock);
    host_links_send_claims(&launch->links, layout, &own);
    if (run->try == 0 || has_new_host)
        warn_of_overlap(&own, &others);
    return true;
}
