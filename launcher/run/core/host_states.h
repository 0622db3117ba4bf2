/* What has become of each of the job's hosts: the run's events, added up. */
#pragma once

#include "run/core/events.h"

enum host_status {
    HOST_IN_USE,
    HOST_SPARE,
    HOST_LEAVING, /* it is retired, and no other host has taken its place yet */
    HOST_RETIRED,
};

struct host_state {
    const struct host *host; /* the job's */
    enum host_status status;
    int slots_needed;             /* by its place in the job */
    char *fault;                  /* what the latest launch or check found wrong with it, or NULL */
    bool is_unreachable;          /* if that is the fault */
    char *reason;                 /* for which it was retired, or NULL */
    int retired_in_try;           /* counted from 0 */
    struct host_state *successor; /* the spare that took its place, or NULL */
};

struct host_states {
    struct host_state *items; /* in the job's order, so the spares come last */
    int count;
    int min_nodes;
};

void host_states_init(struct host_states *hosts, const struct job *job);
void host_states_clear(struct host_states *hosts);
void host_states_add(struct host_states *hosts, const struct event *event);

#define FOR_EACH_HOST(host, hosts) FOR_EACH (host, (hosts)->items, (hosts)->count)

/* Returns NULL for a name that is NULL or unknown. */
struct host_state *host_states_find(const struct host_states *hosts, const char *name);
int host_states_count(const struct host_states *hosts, enum host_status status);

/* Whether the host is in use or is a spare. */
bool host_is_available(const struct host_state *host);

/* How many hosts the job can lose. The hosts that are leaving have not been subtracted yet. */
int host_states_slack(const struct host_states *hosts);

/* The first spare with enough slots for the place of `leaving`. If there is no such spare, the
 * first of any size, or NULL. */
struct host_state *host_states_choose_spare(const struct host_states *hosts,
                                            const struct host_state *leaving);
