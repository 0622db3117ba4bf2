#include "run/hosts/host_pool.h"

#include <stdlib.h>
#include <string.h>

#include "run/hosts/hardware_guess.h"
#include "util/hostlist.h"

void host_pool_init(struct host_pool *pool, struct run *run, struct job *job,
                    const struct host_set *named)
{
    struct host_set in_use = {job->hosts.items, job->hosts.count - job->spares};
    *pool = (struct host_pool){.job = job,
                               .planning = {.run = run, .inventory = inventory_create(&in_use)}};
    neighbours_init(&pool->neighbours, &pool->planning, job, named);
}

void host_pool_clear(struct host_pool *pool)
{
    neighbours_clear(&pool->neighbours);
    inventory_destroy(pool->planning.inventory);
    layout_destroy(pool->planning.kept);
}

/* The host must hold a place in the job. */
static struct machine *machine_of(const struct host_pool *pool, const struct host_state *host)
{
    struct machine *machine = pool->planning.inventory->machines;
    while (strcmp(machine->host.name, host->host->name) != 0)
        machine++;
    return machine;
}

static void tell_scheduler(const struct run *run)
{
    SCOPED(strlist) names = {0};
    FOR_EACH_HOST (host, &run->recovery.hosts)
        if (!host_is_available(host))
            strlist_add(&names, host->host->name);
    allocation_avoid_hosts(run->context->allocation, &names);
}

void host_pool_retire(struct host_pool *pool, const struct host_state *host, const char *reason)
{
    struct run *run = pool->planning.run;
    const char *name = host->host->name;
    if (host->status == HOST_SPARE)
        tell_user("retired the spare %s: %s", name, reason);
    ADD_EVENT(run, EVENT_HOST_RETIRED, .host = name, .text = reason);
    tell_scheduler(run);
}

/* The newcomer is assumed to have the hardware of the host before it, until it checks in. */
static void swap(struct host_pool *pool, struct machine *machine, const struct host *newcomer)
{
    struct host old = machine->host;
    machine->host = *newcomer;
    machine->host.name = xstrdup(newcomer->name);
    if (old.slots && (!newcomer->slots || newcomer->slots > old.slots))
        machine->host.slots = old.slots;
    if (machine->stands_for)
        free(old.name);
    else
        machine->stands_for = old.name;
    pool->planning.guessed = true;
    pool->planning.has_seen_hosts = false;
}

/* With fewer hosts, the job is planned afresh. */
static void drop(struct host_pool *pool, struct machine *machine)
{
    struct inventory *inventory = pool->planning.inventory;
    hardware_forget(inventory, NULL);
    free(machine->host.name);
    free(machine->stands_for);
    hwloc_bitmap_free(machine->given_cpus);
    hwloc_bitmap_free(machine->given_gpus);
    const struct machine *new_end = inventory->machines + --inventory->machine_count;
    memmove(machine, machine + 1, (size_t)(new_end - machine) * sizeof(*machine));
    layout_destroy(TAKE(pool->planning.kept));
    pool->planning.has_seen_hosts = false;
    pool->job->nodes = pool->job->nodes ? inventory->machine_count : 0;
}

void host_pool_replace(struct host_pool *pool, const struct host_state *leaving,
                       const struct host_state *spare)
{
    struct run *run = pool->planning.run;
    const char *name = leaving->host->name;
    if (spare) {
        swap(pool, machine_of(pool, leaving), spare->host);
        ADD_EVENT(run, EVENT_HOST_REPLACED, .host = name, .text = spare->host->name);
        tell_user("replaced %s with the spare %s: %s", name, spare->host->name, leaving->reason);
        return;
    }
    drop(pool, machine_of(pool, leaving));
    int left = pool->planning.inventory->machine_count;
    ADD_EVENT(run, EVENT_HOST_DROPPED, .host = name);
    tell_user("continuing with %d host%s, without %s: %s", left, plural(left), name,
              leaving->reason);
}

void host_pool_restore(struct host_pool *pool, const struct host_state *host, int exit_code)
{
    if (host->successor->status == HOST_IN_USE)
        swap(pool, machine_of(pool, host->successor), host->host);
    ADD_EVENT(pool->planning.run, EVENT_HOST_RESTORED, .host = host->host->name,
              .number = exit_code);
    tell_scheduler(pool->planning.run);
}

int host_pool_explain_lack(const struct host_pool *pool, struct error *error)
{
    const struct job *job = pool->job;
    SCOPED(strlist) missing = {0};
    const char *first_reason = NULL;
    FOR_EACH_HOST (host, &pool->planning.run->recovery.hosts) {
        if (host->status != HOST_LEAVING)
            continue;
        strlist_add(&missing, host->host->name);
        first_reason = first_reason ? first_reason : host->reason;
    }
    AUTO_FREE char *hosts = hostlist_compress(&missing);
    fail(error, EXIT_INTERNAL, "the job cannot continue without %s: %s%s%s", hosts,
         missing.count > 1 ? missing.items[0] : "", missing.count > 1 ? ": " : "", first_reason);
    if (job->min_nodes)
        return error_append(error, "\n  min_nodes is %d, and fewer hosts than that are left",
                            job->min_nodes);
    return error_append(error, "\n  %s",
                        job->spares
                            ? "no spare is left"
                            : "to let a job continue when a host fails, set spares or min_nodes");
}
