#include "run/hosts/host_pool.h"

#include <stdlib.h>
#include <string.h>

#include "run/hosts/hardware_guess.h"
#include "util/hostlist.h"

static struct host copy_of(const struct host *host)
{
    struct host copy = *host;
    copy.name = xstrdup(host->name);
    return copy;
}

void host_pool_init(struct host_pool *pool, struct run *run, struct job *job)
{
    struct host_set in_use = {job->hosts.items, job->hosts.count - job->spares};
    *pool = (struct host_pool){.job = job,
                               .planning = {.run = run, .inventory = inventory_create(&in_use)}};
    for (int i = in_use.count; i < job->hosts.count; i++)
        *ARRAY_ADD(pool->spares.items, pool->spares.count) = copy_of(&job->hosts.items[i]);
}

void host_pool_clear(struct host_pool *pool)
{
    for (int i = 0; i < pool->retired_count; i++) {
        free(pool->retired[i].host.name);
        free(pool->retired[i].reason);
        free(pool->retired[i].successor);
    }
    free(pool->retired);
    host_set_clear(&pool->spares);
    inventory_destroy(pool->planning.inventory);
    layout_destroy(pool->planning.kept);
}

static int place_of(const struct host_pool *pool, const char *name)
{
    const struct inventory *inventory = pool->planning.inventory;
    for (int i = 0; i < inventory->machine_count; i++)
        if (strcmp(inventory->machines[i].host.name, name) == 0)
            return i;
    return -1;
}

static struct retired_host *find_retired(const struct host_pool *pool, const char *name)
{
    for (int i = 0; i < pool->retired_count; i++)
        if (strcmp(pool->retired[i].host.name, name) == 0)
            return &pool->retired[i];
    return NULL;
}

/* How many hosts the job can lose. */
static int slack_of(const struct host_pool *pool)
{
    const struct planning *planning = &pool->planning;
    int above_minimum = planning->inventory->machine_count - pool->job->min_nodes;
    return pool->spares.count + (pool->job->min_nodes && above_minimum > 0 ? above_minimum : 0);
}

bool host_pool_has_slack(const struct host_pool *pool)
{
    return slack_of(pool) > 0;
}

bool host_pool_lacks_hosts(const struct host_pool *pool)
{
    for (int i = 0; i < pool->retired_count; i++)
        if (pool->retired[i].in_use)
            return true;
    return false;
}

static struct host take_spare(struct host_pool *pool, int index)
{
    struct host *spare = &pool->spares.items[index];
    struct host taken = *spare;
    memmove(spare, spare + 1, (size_t)(--pool->spares.count - index) * sizeof(*spare));
    return taken;
}

static void tell_scheduler(const struct host_pool *pool)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < pool->retired_count; i++)
        strlist_add(&names, pool->retired[i].host.name);
    allocation_avoid_hosts(pool->planning.run->context->allocation, &names);
}

void host_pool_retire(struct host_pool *pool, const char *name, const char *reason)
{
    if (find_retired(pool, name))
        return;
    int place = place_of(pool, name);
    struct retired_host retired = {.in_use = place >= 0};
    if (retired.in_use)
        retired.host = copy_of(&pool->planning.inventory->machines[place].host);
    for (int i = 0; i < pool->spares.count; i++)
        if (strcmp(pool->spares.items[i].name, name) == 0)
            retired.host = take_spare(pool, i);
    if (!retired.host.name)
        return;
    retired.reason = xstrdup(reason);
    *ARRAY_ADD(pool->retired, pool->retired_count) = retired;
    ADD_EVENT(pool->planning.run, EVENT_HOST_RETIRED, .host = name, .text = reason);
    if (!retired.in_use)
        tell_user("retired the spare %s: %s", name, reason);
    tell_scheduler(pool);
}

/* The newcomer is taken to be like the host before it, until it checks in. Returns that host. */
static struct host swap(struct host_pool *pool, int place, struct host newcomer)
{
    struct machine *machine = &pool->planning.inventory->machines[place];
    struct host old = machine->host;
    machine->host = newcomer;
    machine->stands_for = machine->stands_for ? machine->stands_for : xstrdup(old.name);
    if (old.slots && (!newcomer.slots || newcomer.slots > old.slots))
        machine->host.slots = old.slots;
    pool->planning.guessed = true;
    return old;
}

/* With fewer hosts, the job is planned afresh. */
static void drop(struct host_pool *pool, int place)
{
    struct planning *planning = &pool->planning;
    struct inventory *inventory = planning->inventory;
    struct machine *machine = &inventory->machines[place];
    hardware_forget(inventory, NULL);
    free(machine->host.name);
    free(machine->stands_for);
    memmove(machine, machine + 1, (size_t)(--inventory->machine_count - place) * sizeof(*machine));
    layout_destroy(TAKE(planning->kept));
    pool->job->nodes = pool->job->nodes ? inventory->machine_count : 0;
}

/* The first that has the slots, else the first. */
static int choose_spare(const struct host_pool *pool, const struct host *retired)
{
    for (int i = 0; i < pool->spares.count; i++)
        if (!pool->spares.items[i].slots || pool->spares.items[i].slots >= retired->slots)
            return i;
    return 0;
}

static void replace(struct host_pool *pool, struct retired_host *retired)
{
    struct run *run = pool->planning.run;
    const char *name = retired->host.name;
    retired->in_use = false;
    if (pool->spares.count > 0) {
        struct host spare = take_spare(pool, choose_spare(pool, &retired->host));
        retired->successor = xstrdup(spare.name);
        free(swap(pool, place_of(pool, name), spare).name);
        ADD_EVENT(run, EVENT_HOST_REPLACED, .host = name, .text = retired->successor);
        tell_user("replaced %s with the spare %s: %s", name, retired->successor, retired->reason);
        return;
    }
    drop(pool, place_of(pool, name));
    int left = pool->planning.inventory->machine_count;
    ADD_EVENT(run, EVENT_HOST_DROPPED, .host = name);
    tell_user("going on with %d host%s, without %s: %s", left, plural(left), name, retired->reason);
}

static int refuse(const struct host_pool *pool, const struct strlist *missing, struct error *error)
{
    const struct job *job = pool->job;
    AUTO_FREE char *hosts = hostlist_compress(missing);
    fail(error, EXIT_INTERNAL, "cannot go on without %s; %s%s%s", hosts,
         missing->count > 1 ? missing->items[0] : "", missing->count > 1 ? ": " : "",
         find_retired(pool, missing->items[0])->reason);
    if (job->min_nodes)
        return error_append(error, "\n  fewer than the %d hosts of min_nodes are left",
                            job->min_nodes);
    return error_append(error, "\n  %s",
                        job->spares ? "no spare is left"
                                    : "spares or min_nodes let a job outlive a host");
}

int host_pool_mend(struct host_pool *pool, struct error *error)
{
    SCOPED(strlist) missing = {0};
    for (int i = 0; i < pool->retired_count; i++)
        if (pool->retired[i].in_use)
            strlist_add(&missing, pool->retired[i].host.name);
    if (missing.count > slack_of(pool))
        return refuse(pool, &missing, error);
    for (int i = 0; i < missing.count; i++)
        replace(pool, find_retired(pool, missing.items[i]));
    return missing.count;
}

void host_pool_restore(struct host_pool *pool, const char *name, int exit_code)
{
    struct retired_host *retired = find_retired(pool, name);
    int place = place_of(pool, retired->successor);
    struct host host = copy_of(&retired->host);
    *ARRAY_ADD(pool->spares.items, pool->spares.count) =
        place >= 0 ? swap(pool, place, host) : host;
    ADD_EVENT(pool->planning.run, EVENT_HOST_RESTORED, .host = name, .number = exit_code);
    free(retired->host.name);
    free(retired->reason);
    free(retired->successor);
    *retired = pool->retired[--pool->retired_count];
    tell_scheduler(pool);
}
