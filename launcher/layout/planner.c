/* The placement rules from end to end: deal ranks to hosts, then bind, rank and seat each distinct
 * host once, and number the ranks across all of them.
 *
 *   count.c, deal.c    how many ranks each host takes; refusal.c when they do not fit
 *   confine.c          the same, where the job names the hosts of ranks or roles
 *   map.c              on which object of its host each process sits
 *   bind.c, share.c    on which CPUs; gpus.c for its GPUs
 *   rank.c             in what order they are numbered
 *   stated.c           the CPUs and GPUs that the job lists, in place of those
 *   seat.c             the outcome, as text */
#include "layout/deal.h"

static bool cores_follow_gpus(const struct host_plan *plan, const struct placement *placement)
{
    FOR_EACH (process, plan->processes, plan->count)
        if (process->group->gpus_per_rank && !group_takes_shares(process->group, placement))
            return false;
    return placement->map_by.object == OBJECT_NODE;
}

/* Lists go by local rank, so they apply once the ranking is done. Listed GPUs are also taken before
 * that, so that the cores can follow them. */
static int finish_host(const struct candidate *candidate, const struct placement *placement,
                       struct layout *layout, struct error *error)
{
    struct host_plan *plan = &candidate->host_class->plan;
    plan->finished = true;
    if (!plan->view) {
        rank_host(plan, placement);
        return 0;
    }
    if (cores_follow_gpus(plan, placement)) {
        gpus_spread(plan, placement);
        if (stated_take(candidate, RESOURCE_GPUS, placement, error) < 0)
            return -1;
    }
    bind_host(plan, placement);
    rank_host(plan, placement);
    if (stated_take(candidate, RESOURCE_CPUS, placement, error) < 0 ||
        stated_take(candidate, RESOURCE_GPUS, placement, error) < 0)
        return -1;
    gpus_take_nearest(plan, placement);
    seat_host(plan, placement, layout);
    return 0;
}

/* Rows of the table may give alike hosts different CPUs and GPUs, so those cannot share a plan. */
static void part_listed_hosts(struct deal *deal)
{
    const bool *states = deal->job->placement.per_rank.states;
    if (!states[RESOURCE_CPUS] && !states[RESOURCE_CORES] && !states[RESOURCE_GPUS])
        return;
    FOR_EACH (candidate, deal->candidates, deal->candidate_count) {
        const struct host_plan *plan = &candidate->host_class->plan;
        candidate->host_class = deal_add_class(deal, host_plan_copy(plan, plan->count));
    }
}

/* Ranks go group by group, then round by round, then host by host. A group has fewer rounds than
 * ranks, so this number orders the first two. */
static int turn_of(const struct placed_process *process)
{
    return process->group->first_rank + process->round;
}

static void number_ranks(const struct deal *deal, struct layout *layout)
{
    AUTO_FREE int *next_rank = xcalloc((size_t)deal->rank_count + 1, sizeof(*next_rank));
    FOR_EACH (candidate, deal->candidates, deal->candidate_count)
        FOR_EACH (process, candidate->host_class->plan.processes, candidate->host_class->plan.count)
            next_rank[turn_of(process) + 1]++;
    for (int turn = 1; turn < deal->rank_count; turn++)
        next_rank[turn] += next_rank[turn - 1];
    for (int i = 0; i < deal->candidate_count; i++) {
        const struct host_plan *plan = &deal->candidates[i].host_class->plan;
        for (int local_rank = 0; local_rank < plan->count; local_rank++) {
            const struct listed_rank *listed = deal->candidates[i].listed;
            int number = listed ? listed[local_rank].rank
                                : next_rank[turn_of(&plan->processes[local_rank])]++;
            struct layout_rank *rank = &layout->ranks[number];
            rank->node = i;
            if (deal->candidates[i].machine->hardware)
                rank->seat = layout->seats[plan->first_seat + local_rank];
        }
    }
}

/* In Open MPI, binding to a core or a hardware thread also decides which of them pe=N counts. */
static void warn_about_units(const struct deal *deal, const struct view *view,
                             struct layout *layout)
{
    enum object_type bound = deal->job->placement.bind_to.object;
    if (bound < OBJECT_CORE || bound == view->cpu_type ||
        view->objects[bound].count == view->cpu_count)
        return;
    FOR_EACH (group, deal->role_groups, deal->role_group_count)
        if (group->cpus_per_rank > 1)
            layout_warn(layout,
                        "a rank of %d CPUs gets %d %ss, although placement.bind_to is %s\n"
                        "  %s placement.map_by to count %ss, or leave out bind_to",
                        group->cpus_per_rank, group->cpus_per_rank, object_name(view->cpu_type),
                        object_name(bound),
                        bound == OBJECT_CORE ? "remove :hwtcpus from" : "add :hwtcpus to",
                        object_name(bound));
}

static void warn_about_host(const struct deal *deal, const struct candidate *candidate,
                            struct layout *layout)
{
    const struct host_plan *plan = &candidate->host_class->plan;
    const struct placement *placement = &deal->job->placement;
    const char *host = candidate->machine->host.name;
    if (!candidate->machine->hardware)
        return;
    if (candidate->target == 0 && !deal->job->ranks)
        layout_warn(layout, "%s gets no rank, since it has fewer %s than one rank needs", host,
                    deal->role_groups->gpus_per_rank ? "GPUs" : "CPUs");
    if (plan->count == 0)
        return;
    warn_about_units(deal, plan->view, layout);
    bool binding_asked = placement->bind_to.kind == BIND_OBJECT;
    bool unexpected =
        deal->exceeds_slots && !candidate->machine->host.slots && !placement->oversubscribe;
    enum binding binding = plan->processes->binding;
    long cpus_asked = host_plan_cpus_asked(plan);
    if (plan->view->cpu_quota && cpus_asked > plan->view->cpu_quota && !placement->oversubscribe)
        layout_warn(layout,
                    "the ranks on %s need %ld CPUs, but a CPU quota limits them to %d\n"
                    "  to run at full speed, raise the quota or ask for fewer CPUs",
                    host, cpus_asked, plan->view->cpu_quota);
    if (plan->count > plan->view->cpu_count && !placement_states_cpus(placement) &&
        (unexpected || (binding_asked && binding == BINDING_OUTNUMBERED)))
        layout_warn(layout, "%d ranks outnumber the %d %s%s of %s, so they %s", plan->count,
                    plan->view->cpu_count, object_name(plan->view->cpu_type),
                    plural(plan->view->cpu_count), host,
                    binding == BINDING_SHARED_CORE ? "share cores" : "run unbound");
    if (binding_asked && binding == BINDING_NOT_GRANTED)
        layout_warn(layout,
                    "the ranks on %s run unbound: the allocation grants %d of the host's %d CPUs, "
                    "but does not say which",
                    host, plan->view->granted_cpus, plan->view->cpu_count);
}

static struct layout *plan_assuming(const struct job *job, const struct inventory *inventory,
                                    const struct machine *model, struct error *error)
{
    SCOPED(deal) deal = {0};
    if (deal_prepare(&deal, job, inventory, model, error) < 0 || deal_ranks(&deal, error) < 0)
        return NULL;
    part_listed_hosts(&deal);
    AUTO(layout) *layout = layout_create(deal.rank_count);
    FOR_EACH (candidate, deal.candidates, deal.candidate_count) {
        struct host_plan *plan = &candidate->host_class->plan;
        if (plan->count > 0 && !plan->finished &&
            finish_host(candidate, &job->placement, layout, error) < 0)
            return NULL;
        warn_about_host(&deal, candidate, layout);
    }
    number_ranks(&deal, layout);
    layout_number_nodes(layout, inventory);
    return TAKE(layout);
}

/* The machine that unknown ones are likeliest to resemble; NULL if all or none are known. */
static const struct machine *model_machine(const struct inventory *inventory)
{
    const struct machine *model = NULL;
    bool any_unknown = false;
    FOR_EACH (machine, inventory->machines, inventory->machine_count) {
        if (machine->hardware)
            model = machine;
        else
            any_unknown = true;
    }
    return any_unknown ? model : NULL;
}

/* If the known hosts hold fewer ranks than their slots say, the unknown hosts probably do too.
 * Trusting their slots would cost another launch for every few hosts, so they are first taken to be
 * like a known one. That is only a guess, so it never causes a refusal. */
struct layout *layout_plan(const struct job *job, const struct inventory *inventory,
                           struct error *error)
{
    const struct machine *model = model_machine(inventory);
    struct layout *guess = model ? plan_assuming(job, inventory, model, error) : NULL;
    return guess ? guess : plan_assuming(job, inventory, NULL, error);
}
