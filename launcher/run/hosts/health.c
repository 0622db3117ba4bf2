#include "run/hosts/health.h"

#include <math.h>
#include <string.h>

#include "run/hosts/checkup.h"

/* Hosts that have started a launch before do not get start_timeout again, or finding one that is
 * silent would take that long several times over. */
static const double LEAST_START_LIMIT = 20, START_MARGIN = 4;

static double start_limit_of(const struct run *run)
{
    const struct event *began = NULL;
    double needed = 0;
    for (int i = 0; i < run->events.count; i++) {
        const struct event *event = &run->events.items[i];
        began = event->kind == EVENT_LAUNCH_BEGAN ? event : began;
        if (event->kind == EVENT_ASSIGNED && began)
            needed = fmax(needed, event->time - began->time);
    }
    double limit = fmax(fmax(LEAST_START_LIMIT, run->job->host_timeout), START_MARGIN * needed);
    return needed > 0 ? fmin(limit, run->job->start_timeout) : run->job->start_timeout;
}

int health_check_hosts(struct host_pool *pool, struct error *error)
{
    struct run *run = pool->planning.run;
    const struct inventory *inventory = pool->planning.inventory;
    SCOPED(findings) findings = {0};
    for (int i = 0; i < inventory->machine_count; i++)
        findings_add_host(&findings, inventory->machines[i].host.name);
    for (int i = 0; i < pool->spares.count; i++)
        findings_add_host(&findings, pool->spares.items[i].name);
    if (checkup_health(run, start_limit_of(run), &findings, error) < 0)
        return -1;

    const char *shared_problem = NULL;
    bool any_is_well = false;
    /* What the job has done to all of its hosts, it would do to the spares. */
    bool spares_tell = !pool->planning.kept || inventory->machine_count == 1;
    for (int i = 0; i < (spares_tell ? findings.count : inventory->machine_count); i++) {
        const struct host_findings *host = &findings.hosts[i];
        any_is_well |= !host->unreachable && !host->problem;
        shared_problem = shared_problem ? shared_problem : host->problem;
    }
    if (!any_is_well && (shared_problem || spares_tell))
        return fail(error, EXIT_INTERNAL, "no host%s passes its check, so none is retired: %s",
                    spares_tell ? "" : " in use",
                    shared_problem ? shared_problem : findings.hosts[0].unreachable);
    for (int i = 0; i < findings.count; i++) {
        const struct host_findings *host = &findings.hosts[i];
        if (host->unreachable || host->problem)
            host_pool_retire(pool, host->name, host->problem ? host->problem : host->unreachable);
    }
    return host_pool_mend(pool, error);
}

int health_review(struct host_pool *pool, const struct launch *launch, struct error *error)
{
    struct history history = launch_history(launch);
    const struct outcome *outcome = &launch->outcome;
    SCOPED(strlist) lost = {0};
    int remote_hosts = 0;
    bool in_doubt = cause_is_symptom(outcome->cause.kind);
    for (const struct event *event = history.events; event < history.events + history.count;
         event++) {
        remote_hosts += event->kind == EVENT_RELAY_JOINED && event->number;
        in_doubt |= event->kind == EVENT_HOST_ABANDONED;
        if (event->kind == EVENT_HOST_LOST)
            strlist_add(&lost, history_host_of(&history, event->rank));
    }
    /* If all went at once, it was rather this host's network. */
    bool all_lost = lost.count > 1 && lost.count == remote_hosts;
    for (int i = 0; !all_lost && i < lost.count; i++)
        host_pool_retire(pool, lost.items[i], "it stopped answering");
    in_doubt |= all_lost;
    int mended = host_pool_mend(pool, error);
    bool wants_check = outcome->started ? in_doubt || pool->job->health_check.command : !mended;
    if (mended < 0 || !wants_check)
        return mended;
    int more = health_check_hosts(pool, error);
    return more < 0 ? -1 : mended + more;
}

int *health_count_gpus(const struct host_pool *pool)
{
    const struct inventory *inventory = pool->planning.inventory;
    const struct layout *kept = pool->planning.kept;
    int *counts = xcalloc((size_t)inventory->machine_count, sizeof(*counts));
    for (int node = 0; kept && node < kept->node_count; node++) {
        const struct machine *machine = &inventory->machines[kept->nodes[node].machine];
        if (machine->hardware && strcmp(machine->host.name, kept->nodes[node].host) == 0)
            counts[kept->nodes[node].machine] = hwloc_bitmap_weight(machine->allowed_gpus);
    }
    return counts;
}

int health_check_gpus(struct host_pool *pool, const int *had, struct error *error)
{
    const struct inventory *inventory = pool->planning.inventory;
    int result = 0;
    for (int i = 0; i < inventory->machine_count; i++) {
        const struct machine *machine = &inventory->machines[i];
        int has = had[i] ? hwloc_bitmap_weight(machine->allowed_gpus) : 0;
        if (has >= had[i])
            continue;
        AUTO_FREE char *reason = xasprintf("it shows %d of the %d GPUs that it had", has, had[i]);
        host_pool_retire(pool, machine->host.name, reason);
        result = fail(error, EXIT_INTERNAL, "%s has lost GPUs: %s", machine->host.name, reason);
    }
    return result;
}
