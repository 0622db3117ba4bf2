#include "run/core/host_states.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

void host_states_init(struct host_states *hosts, const struct job *job)
{
    int count = job->hosts.count;
    *hosts =
        (struct host_states){xcalloc((size_t)count, sizeof(*hosts->items)), count, job->min_nodes};
    for (int i = 0; i < count; i++)
        hosts->items[i] =
            (struct host_state){.host = &job->hosts.items[i],
                                .status = i < count - job->spares ? HOST_IN_USE : HOST_SPARE,
                                .slots_needed = job->hosts.items[i].slots};
}

void host_states_clear(struct host_states *hosts)
{
    FOR_EACH_HOST (host, hosts) {
        free(host->fault);
        free(host->reason);
    }
    free(hosts->items);
}

struct host_state *host_states_find(const struct host_states *hosts, const char *name)
{
    FOR_EACH_HOST (host, hosts)
        if (name && strcmp(host->host->name, name) == 0)
            return host;
    return NULL;
}

static void put_in_place(struct host_state *spare, struct host_state *leaving)
{
    spare->status = HOST_IN_USE;
    spare->slots_needed = leaving->slots_needed;
    leaving->status = HOST_RETIRED;
    leaving->successor = spare;
}

/* If the successor has been retired meanwhile, the place is taken, and the host becomes a spare. */
static void restore(struct host_state *host)
{
    struct host_state *successor = TAKE(host->successor);
    bool gets_place_back = successor->status == HOST_IN_USE;
    host->status = gets_place_back ? HOST_IN_USE : HOST_SPARE;
    if (gets_place_back)
        successor->status = HOST_SPARE;
    free(TAKE(host->reason));
}

static void add_for_host(struct host_states *hosts, const struct event *event)
{
    struct host_state *host = host_states_find(hosts, event->host);
    if (!host)
        return;
    if (event->kind == EVENT_HOST_FAULTY && !host->fault) {
        host->fault = xstrdup(event->text);
        host->is_unreachable = event->number;
    } else if (event->kind == EVENT_HOST_RETIRED) {
        host->status = host->status == HOST_IN_USE ? HOST_LEAVING : HOST_RETIRED;
        host->reason = xstrdup(event->text);
        host->retired_in_try = event->try;
    } else if (event->kind == EVENT_HOST_REPLACED) {
        put_in_place(host_states_find(hosts, event->text), host);
    } else if (event->kind == EVENT_HOST_DROPPED) {
        host->status = HOST_RETIRED;
    } else if (event->kind == EVENT_HOST_RESTORED) {
        restore(host);
    }
}

void host_states_add(struct host_states *hosts, const struct event *event)
{
    switch (event->kind) {
    case EVENT_CHECK_BEGAN:
    case EVENT_TRY_BEGAN:
        FOR_EACH_HOST (host, hosts)
            free(TAKE(host->fault));
        break;
    case EVENT_HOST_FAULTY:
    case EVENT_HOST_RETIRED:
    case EVENT_HOST_REPLACED:
    case EVENT_HOST_DROPPED:
    case EVENT_HOST_RESTORED:
        add_for_host(hosts, event);
        break;
    default:
        break;
    }
}

bool host_is_available(const struct host_state *host)
{
    return host->status == HOST_IN_USE || host->status == HOST_SPARE;
}

int host_states_count(const struct host_states *hosts, enum host_status status)
{
    int count = 0;
    FOR_EACH_HOST (host, hosts)
        count += host->status == status;
    return count;
}

int host_states_slack(const struct host_states *hosts)
{
    int places = host_states_count(hosts, HOST_IN_USE) + host_states_count(hosts, HOST_LEAVING);
    bool may_shrink = hosts->min_nodes > 0 && places > hosts->min_nodes;
    return host_states_count(hosts, HOST_SPARE) + (may_shrink ? places - hosts->min_nodes : 0);
}

struct host_state *host_states_choose_spare(const struct host_states *hosts,
                                            const struct host_state *leaving)
{
    struct host_state *first = NULL;
    FOR_EACH_HOST (spare, hosts) {
        if (spare->status != HOST_SPARE)
            continue;
        if (spare->host->slots == 0 || spare->host->slots >= leaving->slots_needed)
            return spare;
        first = first ? first : spare;
    }
    return first;
}
