#include "run/job/placing.h"

#include <stdlib.h>
#include <string.h>

#include "layout/file/file.h"
#include "layout/render/render.h"
#include "run/hosts/hardware_guess.h"
#include "run/hosts/health.h"
#include "run/hosts/waiting.h"
#include "run/launch/assignment.h"
#include "run/output/redirection.h"
#include "run/prepare/inner_launcher.h"
#include "schedulers/grants.h"
#include "util/hostlist.h"

/* Each launch teaches the plan about more hosts, so only hosts that keep changing need more. */
enum { LAUNCH_LIMIT = 16 };

struct placing {
    struct placed_launch *placed;
    struct planning *planning;
    struct neighbours *neighbours;
    const int *gpus_before;
    bool lacks_room; /* a job from elsewhere has turned out to be in the way */
    int launches;
    struct layout *better; /* for another launch, or NULL */
};

static int announce(struct run *run, const struct layout *layout, struct error *error)
{
    if (run->try == 0 && layout->warning && run->job->placement.engine == ENGINE_DLAUNCH)
        warn_user("%s", layout->warning);
    if (run->try == 0)
        warn_of_inner_launcher(run->job, layout->rank_count);
    if (run->try == 0 && run->options.report_bindings)
        layout_render_table(stderr, layout, run->job);
    SCOPED(strlist) names = {0};
    layout_list_hosts(layout, &names);
    AUTO_FREE char *hosts = hostlist_compress(&names);
    ADD_EVENT(run, EVENT_TRY_PLACED, .number = layout->rank_count, .text = hosts);
    const char *record = run->options.record;
    return record ? layout_save(record, layout, error) : 0;
}

static bool same_cpus(const struct seat *a, const struct seat *b)
{
    if (!a || !a->pus || !b->pus)
        return (!a || !a->pus) && !b->pus;
    return strcmp(a->pus, b->pus) == 0 && strcmp(a->cpus, b->cpus) == 0 &&
           a->restricted == b->restricted;
}

/* Whether what the launcher was told holds for `layout` too. */
static bool is_borne_out(const struct launch_spec *spec, const struct layout *layout)
{
    if (spec->native || !spec->layout)
        return true;
    if (!layout_same_hosts(spec->layout, layout))
        return false;
    for (int i = 0; plan_binds_through_launcher(spec->context) && i < layout->rank_count; i++)
        if (!same_cpus(spec->layout->ranks[i].seat, layout->ranks[i].seat))
            return false;
    return true;
}

static int place_ranks(struct launch *launch, void *owner, struct error *error)
{
    struct placing *placing = owner;
    struct planning *planning = placing->planning;
    struct run *run = launch->run;
    planning->guessed = false;
    bool is_line = run->context->line;
    if (!is_line &&
        (health_check_gpus(planning, placing->gpus_before, error) < 0 ||
         grants_check(run->job, run->context->allocation, planning->inventory, error) < 0))
        return -1;
    AUTO(layout) *layout = launch->spec.native || is_line
                               ? assignment_observe(&launch->links, error)
                               : plan_as_known(planning, error);
    if (!layout)
        return -1;
    if (!is_borne_out(&launch->spec, layout)) {
        if (placing->launches == LAUNCH_LIMIT)
            return fail(
                error, EXIT_INTERNAL,
                "cannot place the ranks, since the hosts report different hardware at each launch");
        hardware_remember(run->context, planning->inventory);
        placing->better = TAKE(layout);
        ADD_EVENT(run, EVENT_FINISHED);
        return 0;
    }
    if (!neighbours_hold(placing->neighbours, launch, layout)) {
        placing->lacks_room = true;
        ADD_EVENT(run, EVENT_FINISHED);
        return 0;
    }
    launch->final = placing->placed->final = TAKE(layout);
    if (input_check_ranks(run->job, launch->final->rank_count, error) < 0 ||
        (run->try == 0 && redirection_check_commands(run->job, launch->final, error) < 0) ||
        announce(run, launch->final, error) < 0)
        return -1;
    assignment_send(&launch->links, launch->final);
    return 0;
}

static struct launch_limits limits_of(const struct run *run)
{
    const struct job *job = run->job;
    struct launch_limits limits = launch_limits_of(run);
    limits.starts_programs = true;
    limits.prepare = job->host_setup.count || job->container.image ? job->host_setup_timeout : 0;
    limits.clean_up = job->host_cleanup.count || job->container.image ? job->host_setup_timeout : 0;
    limits.not_before = run->recovery.ranks_end_by;
    return limits;
}

/* A launcher refuses to bind to CPUs that a host turns out not to have. */
static bool may_have_failed_on_guess(const struct launch *launch)
{
    const struct cause *cause = &launch->outcome.cause;
    return launch->spec.hardware_is_guessed && plan_binds_through_launcher(launch->spec.context) &&
           !launch->run->progress.seen[EVENT_ASSIGNED] && cause_is_symptom(cause->kind) &&
           !launch->run->progress.seen[EVENT_LAUNCHER_STUCK];
}

static struct placed_launch *begin_placing(struct run *run)
{
    events_trim(&run->events);
    logs_begin_try(run->logs, run->try);
    return xcalloc(1, sizeof(struct placed_launch));
}

/* There is nothing to plan. Looking at the hardware takes time, so it waits for a reason. */
static struct placed_launch *follow_line(struct host_pool *pool, struct error *error)
{
    struct run *run = pool->planning.run;
    struct placing placing = {
        .placed = begin_placing(run), .planning = &pool->planning, .neighbours = &pool->neighbours};
    struct launch_spec spec = {.kind = LAUNCH_JOB,
                               .wants_seats = run->options.record || run->options.report_bindings ||
                                              run->logs};
    placing.placed->launch = launch_run(run, spec, limits_of(run), place_ranks, &placing);
    launch_result(placing.placed->launch, error);
    return placing.placed;
}

static struct layout *plan_in_other_room(struct placing *placing, struct error *error)
{
    placing->lacks_room = false;
    placing->launches = 0;
    placing->gpus_before = NULL;
    if (wait_for_vacancy(placing->neighbours, error) < 0)
        return NULL;
    return plan_for_launch(placing->planning, error);
}

struct placed_launch *place_and_launch(struct host_pool *pool, struct error *error)
{
    struct planning *planning = &pool->planning;
    struct run *run = planning->run;
    if (run->context->line)
        return follow_line(pool, error);
    AUTO_FREE int *gpus = health_count_gpus(planning);
    struct placing placing = {.planning = planning,
                              .neighbours = &pool->neighbours,
                              .gpus_before = gpus,
                              .better = plan_for_launch(planning, error)};
    if (!placing.better)
        return NULL;
    struct placed_launch *placed = placing.placed = begin_placing(run);
    while (placing.better) {
        launch_destroy(placed->launch);
        layout_destroy(placed->planned);
        placed->planned = TAKE(placing.better);
        placing.launches++;
        struct launch_spec spec = {.kind = LAUNCH_JOB,
                                   .inventory = planning->inventory,
                                   .layout = placed->planned,
                                   .native = placement_is_native(&run->job->placement),
                                   .hardware_is_guessed = planning->guessed,
                                   .holds_seats = neighbours_may_move(run)};
        placed->launch = launch_run(run, spec, limits_of(run), place_ranks, &placing);
        if (launch_result(placed->launch, error) == 0) {
            if (placing.lacks_room && !(placing.better = plan_in_other_room(&placing, error)))
                placed->launch->outcome = (struct outcome){.error = *error};
            continue;
        }
        layout_destroy(TAKE(placing.better));
        if (may_have_failed_on_guess(placed->launch))
            placing.better = plan_without_guess(planning, true, error);
    }
    if (placed->launch->outcome.started) {
        layout_destroy(planning->kept);
        planning->kept = run->job->restarts ? layout_copy(placed->final) : NULL;
    }
    return placed;
}

void placed_launch_destroy(struct placed_launch *placed)
{
    if (!placed)
        return;
    launch_destroy(placed->launch);
    layout_destroy(placed->planned);
    layout_destroy(placed->final);
    free(placed);
}
