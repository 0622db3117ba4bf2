/* A checkup, for `dlaunch doctor` or between tries: one shim on each host, and what they find. */
#pragma once

#include "protocol/messages.h"
#include "run/run.h"

struct host_findings {
    char *name;
    char *unreachable; /* why no shim could check in there; if so, the rest is empty */
    char *address;
    bool name_is_unusable;
    char *problem;         /* with the working directory or the command, or NULL */
    char *connections;     /* a CHECKUP_ mark for each reachable host, in order */
    char *stack_obstacles; /* each after a tab */
};

struct checkup_results {
    struct host_findings *hosts;
    int count;
    bool shared_address;
};

/* Fails only if dlaunch itself is interrupted, or cannot launch at all. */
int checkup_hosts(struct run *run, struct checkup_results *findings, struct error *error);

/* The same for the hosts that `findings` names, without trying the connections. */
int checkup_health(struct run *run, double start_limit, struct checkup_results *findings,
                   struct error *error);

void checkup_results_add_host(struct checkup_results *findings, const char *name);
void checkup_results_clear(struct checkup_results *findings);
