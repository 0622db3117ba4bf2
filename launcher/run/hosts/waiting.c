#include "run/hosts/waiting.h"

#include <math.h>
#include <stdlib.h>

#include "run/core/lifecycle.h"
#include "run/hosts/vacancy.h"
#include "schedulers/scheduler.h"
#include "util/clock.h"
#include "util/siphash.h"

/* The pause between two looks at the ledger grows, since hundreds of jobs may be waiting. */
static const double FIRST_PAUSE = 0.01, LONGEST_PAUSE = 0.5, PAUSE_GROWTH = 1.3;

/* Only a launch can see what a job from elsewhere holds, so that is looked at more rarely. */
static const double SURVEY_INTERVAL = 3;

/* A neighbour that takes longer to start counts as holding all of its hosts. */
static const double PATIENCE_WITH_STARTING_JOB = 10;

static bool is_claimed(const struct claims *claims, const char *host)
{
    FOR_EACH (claim, claims->items, claims->count)
        if (claim_is_on(claim, host))
            return true;
    return false;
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
    if (!neighbours_may_change_hosts(neighbours->job))
        return;
    host_states_clear(&planning->run->recovery.hosts);
    host_states_init(&planning->run->recovery.hosts, neighbours->job);
}

/* Hosts that no job has touched need no survey. A further host will do in place of one of the job's
 * own if it is as large. Returns whether there were enough. */
static bool take_untouched_hosts(struct neighbours *neighbours)
{
    AUTO_CLOSE int lock = ledger_lock();
    SCOPED(claims) others = neighbours_read_others(neighbours);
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
    neighbours_note_claims(neighbours, &own);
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
    SCOPED(claims) others = neighbours_read_others(neighbours);
    if (is_patient && is_starting(&others, neighbours->pool))
        return 0;
    SCOPED(vacancy) vacancy = vacancy_find(search, &others);
    if (vacancy.share)
        neighbours_note_claims(neighbours, &vacancy.claims);
    close_on_return(&lock);
    if (!vacancy.share) {
        say_why_it_waits(neighbours, &vacancy, &others);
        return 0;
    }
    if (vacancy.shares_cpus && !neighbours->job->placement.oversubscribe &&
        neighbours->job->placement.bind_to.kind != BIND_NONE) {
        AUTO_FREE char *holders = describe_holders_in_pool(&others, neighbours->pool, false);
        warn_user("too few CPUs are free, so the ranks run unbound and share them with %s\n"
                  "  set placement.cpus_per_rank in every job, so that each gets its own CPUs",
                  holders);
    }
    move_to(neighbours, *vacancy.share);
    vacancy.share->inventory = NULL;
    return 1;
}

/* A random part of the pause keeps two jobs from getting in each other's way again and again. */
static int pause_for_room(struct run *run, double seconds, struct error *error)
{
    double part = 0.5 + (double)(random_u64() % 1024) / 1024;
    return run_pause(run, seconds * part, "free CPUs or GPUs", error);
}

/* Only the next launch can tell whether a job from elsewhere has left. */
static int wait_for_seats(struct neighbours *neighbours, struct error *error)
{
    struct run *run = neighbours->planning->run;
    SCOPED(claims) wanted = neighbours->wanted;
    neighbours->wanted = (struct claims){0};
    for (;;) {
        AUTO_CLOSE int lock = ledger_lock();
        SCOPED(claims) others = neighbours_read_others(neighbours);
        close_on_return(&lock);
        SCOPED(claims) obstacles = neighbours_find_obstacles(run, &wanted, &others);
        if (obstacles.count == 0)
            return 0;
        AUTO_FREE char *holders = claims_describe_holders(&obstacles);
        AUTO_FREE char *text =
            xasprintf("waiting for CPUs or GPUs on %s, held by %s", obstacles.items->host, holders);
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
              .may_change_hosts = neighbours_may_change_hosts(neighbours->job),
              .waits_for_cpus = allocation_waits_for_cpus(run->context->allocation)};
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
    if (neighbours->reported.count > 0 &&
        pause_for_room(neighbours->planning->run, SURVEY_INTERVAL, error) < 0)
        return -1;
    claims_clear(&neighbours->reported);
    while (!take_untouched_hosts(neighbours)) {
        AUTO_CLOSE int lock = ledger_lock();
        SCOPED(claims) others = neighbours_read_others(neighbours);
        close_on_return(&lock);
        AUTO_FREE char *holders = claims_describe_holders(&others);
        AUTO_FREE char *text = xasprintf("waiting for whole hosts, held by %s", holders);
        say_once_that_it_waits(neighbours, text, "");
        if (pause_for_room(neighbours->planning->run, LONGEST_PAUSE, error) < 0)
            return -1;
    }
    return 0;
}

int wait_for_vacancy(struct neighbours *neighbours, struct error *error)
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
