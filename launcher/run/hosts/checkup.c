#include "run/hosts/checkup.h"

#include <stdlib.h>
#include <string.h>

#include "run/hosts/planning.h"
#include "run/launch/assignment.h"
#include "run/launch/launch.h"
#include "util/hostlist.h"

static void note_findings(const struct launch *launch, struct host_findings *const *hosts)
{
    struct history history = launch_history(launch);
    FOR_EACH (event, history.events, history.count) {
        if (event->kind != EVENT_READY)
            continue;
        struct host_findings *host = hosts[event->rank];
        const struct host_link *relay = launch->links.ranks[event->rank].host;
        const char *text = event->text ? event->text : "";
        const char *problem = strchrnul(text, '\n');
        replace_text(&host->address, assignment_address_of(relay));
        replace_text(&host->problem, *problem ? problem + 1 : NULL);
        free(host->connections);
        free(host->stack_obstacles);
        size_t mark_count = strcspn(text, "\t\n");
        host->connections = xstrndup(text, mark_count);
        host->stack_obstacles = xstrndup(text + mark_count, (size_t)(problem - text) - mark_count);
        host->name_is_unusable = relay->report.name_is_unusable;
    }
}

struct checkup {
    struct run *run;
    struct launch_limits limits;
    bool tries_connections;
    struct checkup_results *findings;
    int late; /* how many hosts the last launch waited for in vain; they were moved to the front */
};

static int send_checkup(struct launch *launch, void *owner, struct error *error)
{
    (void)error;
    assignment_send_checkup(&launch->links, ((struct checkup *)owner)->tries_connections);
    return 0;
}

static int move_late_hosts_first(const struct launch *launch, struct host_findings **hosts,
                                 int count)
{
    struct history history = launch_history(launch);
    AUTO_FREE char *list = history_late_hosts(&history, &launch->run->progress,
                                              history_text(&history, EVENT_LAUNCHER_SAID));
    SCOPED(strlist) names = {0};
    hostlist_expand(list, &names, &(struct error){0});
    int late = 0;
    for (int i = 0; i < count; i++) {
        struct host_findings *host = hosts[i];
        if (strlist_find(&names, host->name) >= 0) {
            hosts[i] = hosts[late];
            hosts[late++] = host;
        }
    }
    return late;
}

enum result { ABORTED = -1, FAILED, EXAMINED };

static enum result examine(struct checkup *checkup, struct host_findings **hosts, int count,
                           struct error *error)
{
    SCOPED(host_set) names = {0};
    for (int i = 0; i < count; i++)
        host_set_add(&names, hosts[i]->name, 1);
    AUTO(inventory) *inventory = inventory_create(&names);
    AUTO(layout) *layout = plan_one_per_host(inventory);
    struct launch_spec spec = {.kind = LAUNCH_CHECKUP, .inventory = inventory, .layout = layout};
    AUTO(launch) *launch = launch_run(checkup->run, spec, checkup->limits, send_checkup, checkup);
    *error = launch->outcome.error;
    if (error->exit_code) {
        checkup->late = move_late_hosts_first(launch, hosts, count);
        return run_call_to_end(checkup->run) || error->exit_code == EXIT_TIMEOUT ? ABORTED : FAILED;
    }
    note_findings(launch, hosts);
    checkup->findings->shared_address = assignment_finds_shared_address(&launch->links);
    return EXAMINED;
}

/* One bad host can keep a launcher from starting any, so the bad ones are found by splitting: the
 * late from the rest, or else in halves. */
static int sift(struct checkup *checkup, struct host_findings **hosts, int count,
                struct error *error)
{
    enum result result = examine(checkup, hosts, count, error);
    if (result != FAILED)
        return result;
    if (count == 1) {
        hosts[0]->unreachable = xstrdup(error->text);
        return FAILED;
    }
    int part = checkup->late > 0 && checkup->late < count ? checkup->late : count / 2;
    if (sift(checkup, hosts, part, error) < 0 ||
        sift(checkup, hosts + part, count - part, error) < 0)
        return ABORTED;
    return FAILED;
}

static int list_reachable(struct checkup_results *findings, struct host_findings **hosts)
{
    int count = 0;
    for (int i = 0; i < findings->count; i++)
        if (!findings->hosts[i].unreachable)
            hosts[count++] = &findings->hosts[i];
    return count;
}

static struct launch_limits limits_of(const struct run *run)
{
    struct launch_limits limits = launch_limits_of(run);
    limits.prepare = run->job->health_check.command ? run->job->health_check.timeout : 0;
    return limits;
}

int checkup_hosts(struct run *run, struct checkup_results *findings, struct error *error)
{
    for (int i = 0; i < run->job->hosts.count; i++)
        checkup_results_add_host(findings, run->job->hosts.items[i].name);
    struct checkup checkup = {run, limits_of(run), true, findings, 0};
    AUTO_FREE struct host_findings **hosts = xcalloc((size_t)findings->count, sizeof(void *));
    int result = sift(&checkup, hosts, list_reachable(findings, hosts), error);
    if (result != FAILED)
        return result == EXAMINED ? 0 : -1;
    int count = list_reachable(findings, hosts);
    return count == 0 || examine(&checkup, hosts, count, error) == EXAMINED ? 0 : -1;
}

int checkup_health(struct run *run, double start_limit, struct checkup_results *findings,
                   struct error *error)
{
    struct checkup checkup = {run, limits_of(run), false, findings, 0};
    checkup.limits.start = start_limit;
    AUTO_FREE struct host_findings **hosts = xcalloc((size_t)findings->count, sizeof(void *));
    return sift(&checkup, hosts, list_reachable(findings, hosts), error) == ABORTED ? -1 : 0;
}

void checkup_results_add_host(struct checkup_results *findings, const char *name)
{
    ARRAY_ADD(findings->hosts, findings->count)->name = xstrdup(name);
}

void checkup_results_clear(struct checkup_results *findings)
{
    FOR_EACH (host, findings->hosts, findings->count) {
        free(host->name);
        free(host->unreachable);
        free(host->address);
        free(host->problem);
        free(host->connections);
        free(host->stack_obstacles);
    }
    free(findings->hosts);
}
