/* How the jobs on one host learn of each other's claims, with no server. Each process keeps its
 * claims in a file of its own in /dev/shm, and holds a lock on that file. The kernel drops the lock
 * when the process ends, however it ends, and a file with no lock counts for nothing.
 *
 * Nothing here fails: where the ledger cannot be used, a job runs as if it were alone. */
#pragma once

#include "protocol/briefing.h"
#include "sharing/claims.h"

/* Starts as `{.scope = scope}`. A forked child holds none of its parent's claims. */
struct ledger {
    struct sharing_scope scope;
    char *path; /* of this process's file; NULL while it holds nothing */
    int fd;
};

/* Keeps other jobs from reading or changing the ledger until the returned descriptor is closed. */
int ledger_lock(void);

/* The claims of all jobs but `own_id`: those in the ledger, and those that other hosts have
 * `reported`. Those hosts also report the jobs that were started here, of which the ledger has
 * later news. Such claims, and the job's own, are removed from `reported`. */
struct claims ledger_read_others(const struct ledger *ledger, const char *own_id,
                                 struct claims *reported);

/* Appends what the other processes in the scope hold on this host. */
void ledger_read_here(const struct ledger *ledger, struct claims *others);

/* Replaces what this process holds. */
void ledger_hold(struct ledger *ledger, const struct claims *claims);

/* Gives everything back. It needs no lock. */
void ledger_clear(struct ledger *ledger);
