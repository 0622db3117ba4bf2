#include "run/hosts/planning.h"

#include <string.h>

#include "run/hosts/hardware_guess.h"
#include "run/launch/launch.h"
#include "schedulers/grants.h"
#include "util/clock.h"

bool plan_is_only_here(const struct inventory *inventory, const struct allocation *allocation)
{
    return allocation->stays_here || (inventory->machine_count == 1 && !allocation->scheduler &&
                                      is_this_host(inventory->machines[0].host.name));
}

struct layout *plan_one_per_host(const struct inventory *inventory)
{
    struct layout *layout = layout_create(inventory->machine_count);
    for (int i = 0; i < inventory->machine_count; i++) {
        layout->ranks[i].node = i;
        *ARRAY_ADD(layout->nodes, layout->node_count) =
            (struct layout_node){xstrdup(inventory->machines[i].host.name), i, 1};
    }
    return layout;
}

static int finish(struct launch *launch, void *reported, struct error *error)
{
    (void)error;
    if (reported)
        host_links_list_claims(&launch->links, reported);
    ADD_EVENT(launch->run, EVENT_FINISHED);
    return 0;
}

static int survey(struct run *run, struct inventory *inventory, struct claims *reported,
                  struct error *error)
{
    AUTO(layout) *layout = plan_one_per_host(inventory);
    struct launch_spec spec = {.kind = LAUNCH_SURVEY, .inventory = inventory, .layout = layout};
    AUTO(launch) *launch = launch_run(run, spec, launch_limits_of(run), finish, reported);
    if (launch_result(launch, error) < 0)
        return -1;
    return grants_check(run->job, run->context->allocation, inventory, error);
}

int plan_see_hosts(struct run *run, struct inventory *inventory, struct claims *reported,
                   struct error *error)
{
    if (plan_is_only_here(inventory, run->context->allocation))
        return hardware_of_this_host(run->job, inventory, error);
    return survey(run, inventory, reported, error);
}

int survey_inventory(const struct job *job, const struct allocation *allocation,
                     struct inventory *inventory, const struct observer *const *observers,
                     struct error *error)
{
    if (plan_is_only_here(inventory, allocation))
        return hardware_of_this_host(job, inventory, error);
    AUTO(run_context) *context = run_context_create(job, allocation, error);
    struct run_options options = {.began_at = clock_now()};
    AUTO(run) *run = context ? run_create(context, options, NULL, observers) : NULL;
    return run ? survey(run, inventory, NULL, error) : -1;
}

/* What our own policies refuse, a launcher's may not: it then gets the ranks spread evenly. */
static struct layout *plan_for_native_launcher(const struct job *job,
                                               const struct inventory *inventory,
                                               struct error *error)
{
    struct layout *layout = layout_plan(job, inventory, error);
    if (layout)
        return layout;
    struct job spread = *job;
    spread.ranks = layout_count_ranks(job, inventory, error);
    spread.placement = (struct placement){.oversubscribe = job->placement.oversubscribe};
    return spread.ranks < 0 ? NULL : layout_plan(&spread, inventory, error);
}

/* The last try's layout, with each spare in the place of the host that it stands in for. */
static struct layout *repeat(const struct planning *planning, struct error *error)
{
    struct layout *layout = layout_copy(planning->kept);
    for (int node = 0; layout && node < layout->node_count; node++) {
        int machine = layout->nodes[node].machine;
        if (strcmp(layout->nodes[node].host, planning->inventory->machines[machine].host.name) == 0)
            continue;
        AUTO(layout) *before = layout;
        layout = layout_replace_host(before, node, machine, planning->run->job, planning->inventory,
                                     error);
    }
    return layout;
}

struct layout *plan_as_known(const struct planning *planning, struct error *error)
{
    const struct job *job = planning->run->job;
    if (placement_is_native(&job->placement))
        return plan_for_native_launcher(job, planning->inventory, error);
    return planning->kept ? repeat(planning, error)
                          : layout_for_job(job, planning->inventory, error);
}

bool plan_binds_through_launcher(const struct run_context *context)
{
    const struct job *job = context->job;
    return context->launcher->flavour->wants_seats && job->mpi &&
           !placement_is_native(&job->placement) && job->placement.bind_to.kind != BIND_NONE;
}

struct layout *plan_without_guess(struct planning *planning, bool surveys, struct error *error)
{
    struct run *run = planning->run;
    struct inventory *inventory = planning->inventory;
    if (planning->guessed)
        hardware_forget(inventory, NULL);
    planning->guessed = false;
    if (plan_is_only_here(inventory, run->context->allocation)) {
        if (hardware_of_this_host(run->job, inventory, error) < 0)
            return NULL;
    } else if (surveys || layout_needs_survey(run->job, inventory)) {
        if (survey(run, inventory, NULL, error) < 0)
            return NULL;
        hardware_remember(run->context, inventory);
    }
    return plan_as_known(planning, error);
}

/* A host that the launch leaves out cannot be seen, so no guess about it may shape the layout. */
static struct layout *plan_on_guess(struct planning *planning)
{
    struct inventory *inventory = planning->inventory;
    planning->guessed = true;
    AUTO(layout) *layout = hardware_guess(planning->run->context, inventory)
                               ? plan_as_known(planning, &(struct error){0})
                               : NULL;
    hardware_forget(inventory, layout);
    return layout && !layout_needs_survey(planning->run->job, inventory) ? TAKE(layout) : NULL;
}

struct layout *plan_for_launch(struct planning *planning, struct error *error)
{
    const struct run_context *context = planning->run->context;
    const struct inventory *inventory = planning->inventory;
    if (planning->kept) {
        /* A host can lose a GPU between tries. */
        planning->guessed |= job_uses_gpus(context->job);
        struct layout *same = plan_as_known(planning, error);
        return same || !planning->guessed ? same : plan_without_guess(planning, true, error);
    }
    if (planning->has_seen_hosts)
        return plan_as_known(planning, error);
    /* A launcher that places the ranks binds them, which hides the rest of each host. */
    bool guesses =
        !plan_is_only_here(inventory, context->allocation) &&
        !placement_is_native(&context->job->placement) &&
        (plan_binds_through_launcher(context) || layout_needs_survey(context->job, inventory));
    struct layout *layout = guesses ? plan_on_guess(planning) : NULL;
    return layout ? layout : plan_without_guess(planning, false, error);
}
