/* Before any rank is dealt: the hosts, their slots, and the number of ranks. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "layout/deal.h"

static int hosts_in_play(const struct job *job, const struct inventory *inventory)
{
    return job->nodes ? MIN(job->nodes, inventory->machine_count) : inventory->machine_count;
}

static bool mentions_nic(const struct role *role)
{
    static const char variable[] = "DLAUNCH_NIC";
    AUTO_FREE char *env = strlist_join(&role->env, " ");
    AUTO_FREE char *args = strlist_join(&role->args, " ");
    return strstr(env, variable) || strstr(args, variable) ||
           (role->script && strstr(role->script, variable));
}

bool layout_needs_devices(const struct job *job)
{
    for (int i = 0; i < job->role_count; i++)
        if (mentions_nic(&job->roles[i]))
            return true;
    return job_uses_gpus(job) || job->placement.layout != NULL;
}

static bool depends_on_hardware(const struct job *job, const struct host *host)
{
    const struct placement *placement = &job->placement;
    const struct map_policy *map = &placement->map_by;
    if (placement->per_rank.ranks)
        return false;
    if (placement->layout || map->span || placement->rank_by.kind == RANK_SPAN)
        return true;
    if (map->kind == MAP_PPR && map->object != OBJECT_NODE)
        return true;
    if (job->ranks_per_node || stated_list_length(placement))
        return false;
    if (!job->ranks && (placement->reserved_cpus || *map->pe_list))
        return true;
    if (!host->slots)
        return map->kind != MAP_AUTO || !job->ranks;
    return !job->ranks && map->kind != MAP_PPR && job->roles[0].gpus_per_rank;
}

bool layout_needs_survey(const struct job *job, const struct inventory *inventory)
{
    FOR_EACH (machine, inventory->machines, hosts_in_play(job, inventory))
        if (!machine->hardware && depends_on_hardware(job, &machine->host))
            return true;
    return false;
}

int candidate_slots(const struct candidate *candidate, const struct job *job,
                    const struct role_group *group, bool within_cpu_quota)
{
    const struct host_plan *plan = &candidate->host_class->plan;
    int slots = candidate->machine->host.slots, listed = stated_list_length(&job->placement);
    bool list_limits = listed && !job->ranks_per_node && !candidate->listed &&
                       !stated_lists_repeat(&job->placement);
    if (slots)
        return list_limits && listed < slots ? listed : slots;
    if (job->ranks_per_node || listed)
        return job->ranks_per_node ? job->ranks_per_node : listed;
    if (!plan->view)
        return INT_MAX;
    long cpus = within_cpu_quota ? view_usable_cpus(plan->view)
                                 : MIN(plan->view->granted_cpus, plan->view->cpu_count);
    cpus -= host_plan_cpus_asked(plan);
    return plan->count + (cpus > 0 ? (int)(cpus / group_cpus(group)) : 0);
}

/* What a host gets in a job that gives no count: as many as ppr, the GPUs or the slots give. */
static long natural_count(struct deal *deal, const struct candidate *candidate)
{
    const struct map_policy *map = &deal->job->placement.map_by;
    const struct view *view = candidate->host_class->plan.view;
    int stated_slots = candidate->machine->host.slots;
    if (map->kind == MAP_PPR)
        return (long)map->per_object * (view ? view->objects[map->object].count : 1);
    int listed = stated_list_length(&deal->job->placement);
    if (listed)
        return stated_slots && stated_slots < listed ? stated_slots : listed;
    if (deal->role_groups->gpus_per_rank && view) {
        int served = view->gpu_count / deal->role_groups->gpus_per_rank;
        return stated_slots && stated_slots < served ? stated_slots : served;
    }
    deal->count_is_flexible |= !stated_slots;
    int slots = candidate_slots(candidate, deal->job, deal->role_groups, true);
    if (view && view->narrowed && slots > view->cpu_count / group_cpus(deal->role_groups))
        return view->cpu_count / group_cpus(deal->role_groups);
    return slots == INT_MAX ? 1 : slots;
}

static int count_ranks(struct deal *deal, struct error *error)
{
    const struct job *job = deal->job;
    long total = 0;
    FOR_EACH (candidate, deal->candidates, deal->candidate_count) {
        long target = job->ranks_per_node ? job->ranks_per_node
                      : job->ranks        ? INT_MAX
                                          : natural_count(deal, candidate);
        candidate->target = target > INT_MAX ? INT_MAX : (int)target;
        total += target;
    }
    if (job->ranks)
        total = job->ranks;
    if (total > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "the job comes to %ld ranks, but the limit is %d", total,
                    RANK_LIMIT);
    /* No host has room for even one. Trying to place one will tell why. */
    if (total == 0)
        total = deal->candidates[0].target = 1;
    deal->rank_count = (int)total;
    if (deal->role_group_count == 1)
        deal->role_groups->ranks = deal->rank_count;
    return 0;
}

static void group_roles(struct deal *deal)
{
    struct role_group *group = NULL;
    int first_rank = 0;
    FOR_EACH (role, deal->job->roles, deal->job->role_count) {
        const struct role *confined = role_is_confined(role) ? role : NULL;
        if (!group || confined || group->confined || group->cpus_per_rank != role->cpus_per_rank ||
            group->gpus_per_rank != role->gpus_per_rank) {
            group = ARRAY_ADD(deal->role_groups, deal->role_group_count);
            *group = (struct role_group){first_rank, 0, role->cpus_per_rank, role->gpus_per_rank,
                                         confined};
        }
        group->ranks += role->ranks;
        first_rank += role->ranks;
    }
}

static struct host_class *first_class(struct deal *deal, const struct view *view)
{
    for (int i = deal->class_count - 1; i >= 0; i--)
        if (deal->classes[i]->plan.view == view)
            return deal->classes[i];
    return deal_add_class(deal, (struct host_plan){.view = view});
}

int deal_prepare(struct deal *deal, const struct job *job, const struct inventory *inventory,
                 const struct machine *model, struct error *error)
{
    if (inventory->machine_count == 0)
        return fail(error, EXIT_USAGE, "the job has no hosts");
    deal->job = job;
    deal->views = view_cache_for(&job->placement);
    deal->candidate_count = hosts_in_play(job, inventory);
    deal->candidates = xcalloc((size_t)deal->candidate_count, sizeof(*deal->candidates));
    for (int i = 0; i < deal->candidate_count; i++) {
        const struct machine *machine = &inventory->machines[i];
        const struct view *view =
            view_of(&deal->views, machine->hardware || !model ? machine : model);
        deal->candidates[i] =
            (struct candidate){.machine = machine, .host_class = first_class(deal, view)};
    }
    group_roles(deal);
    return count_ranks(deal, error);
}

int layout_count_ranks(const struct job *job, const struct inventory *inventory,
                       struct error *error)
{
    SCOPED(deal) deal = {0};
    return deal_prepare(&deal, job, inventory, NULL, error) < 0 ? -1 : deal.rank_count;
}
