/* Dealing where the job says which hosts take which ranks: by placement.per_rank, or by the hosts
 * and ranks_per_node of its roles. Both come down to a target for each host and group of ranks. */
#include <limits.h>
#include <sys/param.h>

#include "layout/deal.h"

/* Sets `room` to the most ranks of the group that each candidate may take. */
static int find_room(const struct deal *deal, const struct role_group *group, int *room,
                     struct error *error)
{
    const struct role *role = group->confined;
    int anywhere = role && role->ranks_per_node ? role->ranks_per_node : group->ranks;
    for (int i = 0; i < deal->candidate_count; i++)
        room[i] = role && role->hosts.count ? 0 : anywhere;
    if (!role)
        return 0;
    AUTO_FREE char *owner = xasprintf("the role \"%s\" is limited to", role->name);
    AUTO_FREE int *found = stated_find_hosts(deal, &role->hosts, owner, error);
    if (!found)
        return -1;
    for (int i = 0; i < role->hosts.count; i++) {
        int stated = role_ranks_on(role, &role->hosts.items[i]);
        room[found[i]] = stated ? stated : anywhere;
    }
    long total = 0;
    for (int i = 0; i < deal->candidate_count; i++)
        total += room[i];
    if (total >= group->ranks)
        return 0;
    return fail(error, EXIT_USAGE,
                "the role \"%s\" has %d ranks, but its hosts and ranks_per_node allow %ld\n"
                "  lower its ranks, raise its ranks_per_node, or add hosts",
                role->name, group->ranks, total);
}

/* Spreads the group's ranks evenly over its room, and adds `sign` times that to `held_back`. */
static void hold_back(struct deal *deal, const struct role_group *group, const int *room, int sign)
{
    int low = 0, high = group->ranks; /* the level up to which the hosts are filled */
    while (low < high) {
        int level = (low + high + 1) / 2;
        long total = 0;
        for (int i = 0; i < deal->candidate_count; i++)
            total += MIN(room[i], level);
        low = total <= group->ranks ? level : low;
        high = total <= group->ranks ? high : level - 1;
    }
    int rest = group->ranks;
    for (int i = 0; i < deal->candidate_count; i++)
        rest -= MIN(room[i], low);
    for (int i = 0; i < deal->candidate_count; i++)
        deal->candidates[i].held_back += sign * (MIN(room[i], low) + (room[i] > low && rest-- > 0));
}

/* Earlier roles leave room for the confined ones that follow. */
static int deal_confined_roles(struct deal *deal, struct error *error)
{
    AUTO_FREE int *room = xcalloc((size_t)deal->candidate_count, sizeof(*room));
    FOR_EACH (group, deal->role_groups, deal->role_group_count) {
        if (find_room(deal, group, room, error) < 0)
            return -1;
        if (group->confined)
            hold_back(deal, group, room, 1);
    }
    int most = deal->job->ranks_per_node ? deal->job->ranks_per_node : INT_MAX;
    FOR_EACH (group, deal->role_groups, deal->role_group_count) {
        find_room(deal, group, room, error);
        if (group->confined)
            hold_back(deal, group, room, -1);
        for (int i = 0; i < deal->candidate_count; i++)
            deal->candidates[i].target =
                MIN(most, deal->candidates[i].host_class->plan.count + room[i]);
        int left = deal_group(deal, group, group->ranks);
        if (left)
            return refuse_confined(deal, group, group->ranks - left, error);
    }
    return 0;
}

static int deal_listed_ranks(struct deal *deal, struct error *error)
{
    if (stated_list_ranks(deal, error) < 0)
        return -1;
    FOR_EACH (group, deal->role_groups, deal->role_group_count) {
        FOR_EACH (candidate, deal->candidates, deal->candidate_count) {
            int count = candidate->host_class->plan.count;
            while (count < candidate->listed_count &&
                   candidate->listed[count].rank < group->first_rank + group->ranks)
                count++;
            candidate->target = count;
        }
        int left = deal_group(deal, group, group->ranks);
        if (left)
            return refuse_confined(deal, group, group->ranks - left, error);
    }
    return 0;
}

int deal_confined(struct deal *deal, struct error *error)
{
    deal->targets_hold = true;
    bool listed = deal->job->placement.per_rank.ranks;
    return listed ? deal_listed_ranks(deal, error) : deal_confined_roles(deal, error);
}
