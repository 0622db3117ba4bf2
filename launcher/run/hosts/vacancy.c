#include "run/hosts/vacancy.h"

#include <stdlib.h>
#include <sys/param.h>

static struct inventory *own_part_of_pool(const struct vacancy_search *search)
{
    struct inventory *own = inventory_create(&(struct host_set){0});
    for (int i = 0; i < search->own_host_count; i++)
        inventory_add_copy(own, &search->pool->machines[search->own_hosts[i]]);
    return own;
}

int vacancy_search_begin(struct vacancy_search *search, const struct inventory *own,
                         struct error *error)
{
    FOR_EACH (machine, own->machines, own->machine_count)
        *ARRAY_ADD(search->own_hosts, search->own_host_count) =
            inventory_find(search->pool, machine->host.name);
    AUTO(inventory) *seen = own_part_of_pool(search);
    AUTO(layout) *alone = layout_plan(search->job, seen, error);
    if (!alone)
        return -1;
    search->rank_count = alone->rank_count;
    search->ranks_on = xcalloc((size_t)search->pool->machine_count, sizeof(*search->ranks_on));
    FOR_EACH (node, alone->nodes, alone->node_count)
        search->ranks_on[search->own_hosts[node->machine]] = node->rank_count;
    claims_add_layout(&search->claims, alone, search->job, seen);
    return 0;
}

void vacancy_search_clear(struct vacancy_search *search)
{
    free(search->own_hosts);
    free(search->ranks_on);
    claims_clear(&search->claims);
}

void vacancy_clear(struct vacancy *vacancy)
{
    share_destroy(vacancy->share);
    claims_clear(&vacancy->claims);
}

static bool has_room_as_if_alone(const struct vacancy_search *search, const struct room *room)
{
    FOR_EACH (claim, search->claims.items, search->claims.count)
        FOR_EACH (host, room->hosts, room->count)
            if (!host->is_untouched && claim_is_on(claim, host->machine->host.name) &&
                !room_admits(host, claim))
                return false;
    return true;
}

static void place_as_if_alone(const struct vacancy_search *search, struct vacancy *vacancy)
{
    vacancy->share = NEW(share, own_part_of_pool(search), search->rank_count, false);
    claims_add_all(&vacancy->claims, &search->claims);
}

/* The job keeps as much of its shape as it can: its ranks on each host, else its number of hosts.
 * Only a job that just counts its ranks may be spread in any way. */
static struct share *fit(const struct vacancy_search *search, const struct room *room,
                         const struct room_request *request, struct claims *claims)
{
    const struct job *job = search->job;
    struct share *share = room_fit(room, request, search->ranks_on, claims);
    if (share || !search->may_change_hosts)
        return share;
    share = room_fit_evenly(room, request, search->claims.count, claims);
    if (share || job->nodes || !job->ranks)
        return share;
    AUTO_FREE int *any = xcalloc((size_t)room->count, sizeof(*any));
    for (int i = 0; i < room->count; i++)
        any[i] = room_capacity(&room->hosts[i], request);
    return room_fit(room, request, any, claims);
}

/* Such a job has asked for GPUs alone. Idle GPUs cost more than shared CPUs. */
static bool takes_cpus_as_they_come(const struct vacancy_search *search)
{
    FOR_EACH (role, search->job->roles, search->job->role_count)
        if (role->cpus_per_rank > 0)
            return false;
    return job_uses_gpus(search->job) && !search->pool->machines->host.cpus_per_slot;
}

/* Hosts that the job would leave empty must stay in its list, or its spares and the positions that
 * its roles name would shift. Such a job therefore moves only if it uses all of its hosts. */
static bool may_be_cut_down(const struct vacancy_search *search)
{
    return search->may_change_hosts || search->claims.count == search->own_host_count;
}

struct vacancy vacancy_find(const struct vacancy_search *search, const struct claims *held)
{
    const struct job *job = search->job;
    struct vacancy vacancy = {0};
    SCOPED(room) room = room_of(search->pool, held);
    if (has_room_as_if_alone(search, &room) || !may_be_cut_down(search)) {
        place_as_if_alone(search, &vacancy);
        return vacancy;
    }
    struct room_request request = {job, search->rank_count, CPUS_OWN};
    vacancy.share = fit(search, &room, &request, &vacancy.claims);
    if (vacancy.share)
        return vacancy;

    request.cpus = CPUS_SHARED;
    /* Ranks that outnumber their hosts' slots have been allowed to. */
    for (int i = 0; i < room.count; i++)
        room.hosts[i].slots = MAX(room.hosts[i].slots, search->ranks_on[i]);
    vacancy.share = fit(search, &room, &request, &vacancy.claims);
    vacancy.lacks_gpus = !vacancy.share;
    vacancy.shares_cpus = vacancy.share != NULL;
    if (job->placement.oversubscribe && !vacancy.share)
        place_as_if_alone(search, &vacancy);
    if (!job->placement.oversubscribe && search->waits_for_cpus && !takes_cpus_as_they_come(search))
        share_destroy(TAKE(vacancy.share));
    FOR_EACH (claim, search->claims.items, search->claims.count) {
        vacancy.cpus_wanted += claim->cpu_count;
        vacancy.gpus_wanted += hwloc_bitmap_weight(claim->gpus);
    }
    return vacancy;
}
