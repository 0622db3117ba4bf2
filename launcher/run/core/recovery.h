/* Whether to try again, when, and whose fault it was: a pure function of the run's events. */
#pragma once

#include "run/core/outcome.h"

struct restart_decision {
    bool restart;
    int number;          /* of this restart, since the budget was last renewed */
    double delay;        /* seconds to wait first */
    const char *suspect; /* a host on which the job keeps failing first, or NULL */
    const char *cleared; /* a suspect whose spare has failed just the same, or NULL */
};

enum { TRIES_TO_SUSPECT = 3 };

/* `events` end with the EVENT_TRY_ENDED of `outcome`. That event has a host if the failure began
 * there, and the other hosts did not share it. */
struct restart_decision restart_decide(const struct job *job, const struct events *events,
                                       const struct outcome *outcome);

/* Before this time, a host that dlaunch has lost may still be running ranks of an earlier try. */
double restart_fence(const struct job *job, const struct events *events);

/* Before this time, a host of this launch may still be running host_setup, host_cleanup or what
 * they have started. It is 0 if every host has said that it is clean. */
double restart_hosts_quiet_at(const struct history *history);
