#include "layout/deal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Each pass relaxes one more limit. The ranks that one pass cannot place go to the next pass, if
 * the job permits that pass. */
enum pass {
    LEAVING_ROOM,
    WITHIN_LIMITS,
    BEYOND_CPU_QUOTA,
    BEYOND_UNSTATED_SLOTS,
    BEYOND_CPUS,
    BEYOND_SLOTS,
    BEYOND_TARGETS
};

enum { NO_ROUND = INT_MAX };

struct host_class *deal_add_class(struct deal *deal, struct host_plan plan)
{
    struct host_class *host_class = NEW(host_class, .plan = plan);
    *ARRAY_ADD(deal->classes, deal->class_count) = host_class;
    return host_class;
}

void deal_clear(struct deal *deal)
{
    for (int i = 0; i < deal->class_count; i++) {
        host_plan_clear(&deal->classes[i]->plan);
        free(deal->classes[i]);
    }
    free(deal->classes);
    for (int i = 0; i < deal->candidate_count; i++)
        free(deal->candidates[i].listed);
    free(deal->candidates);
    free(deal->role_groups);
    view_cache_clear(&deal->views);
    *deal = (struct deal){0};
}

static int limit_in(enum pass pass, const struct candidate *candidate, const struct job *job,
                    const struct role_group *group)
{
    if (pass == BEYOND_TARGETS)
        return job->ranks ? INT_MAX : candidate->target;
    if (pass == BEYOND_SLOTS || (pass > BEYOND_CPU_QUOTA && !candidate->machine->host.slots))
        return candidate->target;
    int slots = candidate_slots(candidate, job, group, pass < BEYOND_CPU_QUOTA);
    if (pass == LEAVING_ROOM && job->ranks_per_node && job->ranks_per_node < slots)
        slots = job->ranks_per_node;
    slots -= pass == LEAVING_ROOM ? candidate->held_back : 0;
    return slots < candidate->target ? slots : candidate->target;
}

/* An allocation of a whole host grants its hardware threads, as one that counts them does. */
static int most_on_host(enum pass pass, const struct candidate *candidate)
{
    const struct view *view = candidate->host_class->plan.view;
    bool is_capped = candidate->machine->host.is_whole && view && pass < BEYOND_CPUS;
    return is_capped ? hwloc_bitmap_weight(view->pus) : LOCAL_RANK_LIMIT;
}

/* The round in which a host would take its next rank. Ranks beyond the limits go to each host in
 * turn, because the policy alone would put them all on the first host. */
static int next_round(struct candidate *candidate, enum pass pass)
{
    struct mapper *mapper = candidate->host_class->mapper;
    int index = candidate->host_class->plan.count + candidate->taken;
    const struct placed_process *offer =
        index < candidate->limit ? mapper_offer(mapper, index) : NULL;
    if (!offer) {
        candidate->shortage = index < candidate->limit ? mapper->shortage : SHORT_OF_SLOTS;
        return NO_ROUND;
    }
    const struct map_policy *map = &mapper->placement->map_by;
    bool keeps_order = pass <= WITHIN_LIMITS || map->kind == MAP_AUTO || map->kind == MAP_PPR;
    return keeps_order ? offer->round : candidate->taken;
}

/* Returns how many of the ranks are left over. */
static int deal_rounds(struct deal *deal, enum pass pass, int ranks)
{
    AUTO_FREE int *open = xcalloc((size_t)deal->candidate_count, sizeof(*open));
    int open_count = deal->candidate_count;
    for (int i = 0; i < open_count; i++)
        open[i] = i;
    for (int round = 0; ranks > 0 && open_count > 0;) {
        int earliest = NO_ROUND;
        int still_open = 0;
        for (int i = 0; i < open_count && ranks > 0; i++) {
            struct candidate *candidate = &deal->candidates[open[i]];
            int next = next_round(candidate, pass);
            for (; next <= round && ranks > 0; next = next_round(candidate, pass)) {
                candidate->taken++;
                ranks--;
            }
            if (next != NO_ROUND)
                open[still_open++] = open[i];
            earliest = MIN(earliest, next);
        }
        open_count = still_open;
        round = earliest;
    }
    return ranks;
}

static struct host_class *subclass_of(struct deal *deal, struct host_class *host_class, int taken)
{
    int count = host_class->plan.count + taken;
    for (struct host_class *known = host_class->subclasses; known; known = known->sibling)
        if (known->plan.count == count)
            return known;
    struct host_class *subclass =
        deal_add_class(deal, host_plan_copy(&host_class->mapper->plan, count));
    subclass->sibling = host_class->subclasses;
    host_class->subclasses = subclass;
    return subclass;
}

static int deal_pass(struct deal *deal, const struct role_group *group, enum pass pass, int ranks)
{
    FOR_EACH (candidate, deal->candidates, deal->candidate_count) {
        struct host_class *host_class = candidate->host_class;
        if (!host_class->mapper)
            host_class->mapper =
                mapper_create(&host_class->plan, group, &deal->job->placement, pass >= BEYOND_CPUS);
        candidate->limit =
            MIN(limit_in(pass, candidate, deal->job, group), most_on_host(pass, candidate));
        candidate->taken = 0;
    }
    int left_over = deal_rounds(deal, pass, ranks);
    FOR_EACH (candidate, deal->candidates, deal->candidate_count)
        if (candidate->taken)
            candidate->host_class = subclass_of(deal, candidate->host_class, candidate->taken);
    for (int i = 0; i < deal->class_count; i++) {
        mapper_destroy(TAKE(deal->classes[i]->mapper));
        deal->classes[i]->subclasses = NULL;
    }
    return left_over;
}

static struct candidate *copy_candidates(const struct deal *deal)
{
    return xmemdup(deal->candidates, (size_t)deal->candidate_count * sizeof(*deal->candidates));
}

static void restore_candidates(struct deal *deal, const struct candidate *copy)
{
    memcpy(deal->candidates, copy, (size_t)deal->candidate_count * sizeof(*deal->candidates));
}

int deal_group(struct deal *deal, const struct role_group *group, int ranks)
{
    const struct placement *placement = &deal->job->placement;
    AUTO_FREE struct candidate *before = copy_candidates(deal);

    int left = deal->targets_hold ? deal_pass(deal, group, LEAVING_ROOM, ranks) : ranks;
    left = deal_pass(deal, group, WITHIN_LIMITS, left);
    if (left && deal->count_is_flexible && left < ranks)
        return left;
    /* A CPU quota only slows ranks down, so it is no reason to refuse them. */
    if (left)
        left = deal_pass(deal, group, BEYOND_CPU_QUOTA, left);
    if (left && (placement->map_by.kind == MAP_AUTO || placement->per_rank.ranks)) {
        int beyond = left;
        left = deal_pass(deal, group, BEYOND_UNSTATED_SLOTS, left);
        deal->exceeds_slots |= left < beyond;
    }
    if (!left || !placement->oversubscribe)
        return left;
    enum pass pass = BEYOND_CPUS;
    if (placement->map_by.kind == MAP_PPR) { /* the pattern must hold, so start afresh */
        restore_candidates(deal, before);
        left = ranks;
        pass = BEYOND_SLOTS;
    }
    for (; left && pass <= (deal->targets_hold ? BEYOND_SLOTS : BEYOND_TARGETS); pass++)
        left = deal_pass(deal, group, pass, left);
    return left;
}

/* Lets each host have its block of consecutive ranks, as far as those reach before `end`. */
static void allot_blocks(struct deal *deal, const struct candidate *blocks, int end)
{
    for (int i = 0; i < deal->candidate_count; i++) {
        int size = blocks[i].host_class->plan.count;
        deal->candidates[i].target = size < end ? size : end;
        end -= deal->candidates[i].target;
    }
}

/* `auto` gives each host one block of ranks, whatever their roles. Returns false, with nothing
 * dealt, if the roles' needs do not fit that way. */
static bool deal_in_blocks(struct deal *deal)
{
    static const struct role_group no_needs = {0};
    AUTO_FREE struct candidate *before = copy_candidates(deal);
    bool fits = deal_group(deal, &no_needs, deal->rank_count) == 0;
    AUTO_FREE struct candidate *blocks = copy_candidates(deal);
    restore_candidates(deal, before);
    for (struct role_group *group = deal->role_groups;
         fits && group < deal->role_groups + deal->role_group_count; group++) {
        allot_blocks(deal, blocks, group->first_rank + group->ranks);
        fits = deal_pass(deal, group, BEYOND_UNSTATED_SLOTS, group->ranks) == 0;
    }
    if (!fits)
        restore_candidates(deal, before);
    return fits;
}

int deal_ranks(struct deal *deal, struct error *error)
{
    for (int i = 0; i < deal->class_count; i++) {
        const struct view *view = deal->classes[i]->plan.view;
        if (view && bind_check(view, deal->job, error) < 0)
            return -1;
    }
    if (job_confines_ranks(deal->job))
        return deal_confined(deal, error);
    if (deal->job->placement.map_by.kind == MAP_AUTO && deal->role_group_count > 1 &&
        deal_in_blocks(deal))
        return 0;
    FOR_EACH (group, deal->role_groups, deal->role_group_count) {
        int placed = group->ranks - deal_group(deal, group, group->ranks);
        if (placed > 0 && deal->count_is_flexible)
            deal->rank_count = group->ranks = placed;
        if (placed < group->ranks)
            return refuse_group(deal, group, placed, error);
    }
    return 0;
}
