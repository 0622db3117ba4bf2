#include "run/hosts/health.h"

#include <math.h>
#include <string.h>

#include "run/hosts/checkup.h"

/* Once the hosts have started a launch, a check gives them less time than start_timeout. Finding a
 * silent host takes several launches, and each of them waits for the whole limit. */
static const double LEAST_START_LIMIT = 20, START_MARGIN = 4;

static double start_limit_of(const struct run *run)
{
    const struct event *began = NULL;
    double needed = 0;
    FOR_EACH (event, run->events.items, run->events.count) {
        began = event->kind == EVENT_LAUNCH_BEGAN ? event : began;
        if (event->kind == EVENT_ASSIGNED && began)
            needed = fmax(needed, event->time - began->time);
    }
    double limit = fmax(fmax(LEAST_START_LIMIT, run->job->host_timeout), START_MARGIN * needed);
    return needed > 0 ? fmin(limit, run->job->start_timeout) : run->job->start_timeout;
}

int health_check_hosts(struct run *run, struct error *error)
{
    SCOPED(checkup_results) findings = {0};
    FOR_EACH_HOST (host, &run->recovery.hosts)
        if (host_is_available(host))
            checkup_results_add_host(&findings, host->host->name);
    ADD_EVENT(run, EVENT_CHECK_BEGAN);
    /* A check that succeeds must leave the caller's error as it is. */
    struct error interruption;
    if (checkup_health(run, start_limit_of(run), &findings, &interruption) < 0) {
        *error = interruption;
        return -1;
    }
    FOR_EACH (host, findings.hosts, findings.count)
        if (host->unreachable || host->problem)
            ADD_EVENT(run, EVENT_HOST_FAULTY, .host = host->name, .number = !host->problem,
                      .text = host->problem ? host->problem : host->unreachable);
    ADD_EVENT(run, EVENT_CHECK_ENDED);
    return 0;
}

/* The message quotes a host that ran the check, if there is one. */
int health_explain_broken_check(const struct run *run, struct error *error)
{
    const struct recovery *recovery = &run->recovery;
    const struct host_state *quoted = NULL;
    FOR_EACH_HOST (host, &recovery->hosts)
        if (host->fault && (!quoted || (quoted->is_unreachable && !host->is_unreachable)))
            quoted = host;
    if (run->options.serves_sweep && quoted)
        return fail(error, EXIT_INTERNAL, "%s", quoted->fault);
    return fail(error, EXIT_INTERNAL,
                "no host%s passes its check, so dlaunch assumes that the check is broken and "
                "retires no host: %s",
                recovery_trusts_spares(recovery) ? "" : " in use", quoted ? quoted->fault : "");
}

void health_note_lost_hosts(const struct launch *launch)
{
    for (int i = 0; i < launch->event_count; i++) {
        /* Adding an event may move the list. */
        struct history history = launch_history(launch);
        if (history.events[i].kind == EVENT_HOST_LOST)
            ADD_EVENT(launch->run, EVENT_HOST_FAULTY, .number = true,
                      .text = "it stopped answering",
                      .host = history_host_of(&history, history.events[i].rank));
    }
}

int *health_count_gpus(const struct planning *planning)
{
    const struct inventory *inventory = planning->inventory;
    const struct layout *kept = planning->kept;
    int *counts = xcalloc((size_t)inventory->machine_count, sizeof(*counts));
    for (int node = 0; kept && node < kept->node_count; node++) {
        const struct machine *machine = &inventory->machines[kept->nodes[node].machine];
        if (machine->hardware && strcmp(machine->host.name, kept->nodes[node].host) == 0)
            counts[kept->nodes[node].machine] = hwloc_bitmap_weight(machine->allowed_gpus);
    }
    return counts;
}

int health_check_gpus(const struct planning *planning, const int *had, struct error *error)
{
    const struct inventory *inventory = planning->inventory;
    int result = 0;
    for (int i = 0; had && i < inventory->machine_count; i++) {
        const struct machine *machine = &inventory->machines[i];
        int has = had[i] ? hwloc_bitmap_weight(machine->allowed_gpus) : 0;
        if (has >= had[i])
            continue;
        AUTO_FREE char *reason =
            xasprintf("it shows only %d of the %d GPUs that it had before", has, had[i]);
        ADD_EVENT(planning->run, EVENT_HOST_FAULTY, .host = machine->host.name, .text = reason);
        result = fail(error, EXIT_INTERNAL, "%s has lost GPUs: %s", machine->host.name, reason);
    }
    return result;
}
