/* Keeps a job apart from the other jobs on its hosts.
 *
 * dlaunch keeps the claims for all of its job's hosts in the ledger of the host that it runs on, so
 * jobs that start there settle everything before they launch. The relay on each other host enters
 * that host's claim in the ledger there, and reports what jobs from elsewhere hold.
 *
 * A job that finds no neighbour starts as it would alone, on a guess of the hardware. Until its
 * ranks have checked in, its claims are provisional, and other jobs wait for that moment. */
#pragma once

#include "run/hosts/planning.h"
#include "sharing/ledger.h"
#include "sharing/room.h"

struct neighbours {
    struct job *job; /* its hosts change to those that have room */
    struct planning *planning;
    struct ledger ledger;
    struct host_set further_hosts; /* to which the job could move: it needs only some of them */
    struct inventory *pool;        /* all hosts that it could use, once they have been seen */
    struct claims reported;        /* by the relays, of jobs that were started elsewhere */
    struct claims wanted; /* by a layout that can no longer move, and that waits for them */
    bool has_said_why_it_waits;
};

/* `named` are the hosts that the job named, before it was cut down to its `nodes`. */
void neighbours_init(struct neighbours *neighbours, struct planning *planning, struct job *job,
                     const struct host_set *named);
void neighbours_clear(struct neighbours *neighbours);

/* Whether the job is still free to go wherever there is room. */
bool neighbours_may_move(const struct run *run);

bool neighbours_may_change_hosts(const struct job *job);

/* These two need the ledger's lock. The second puts the job's id and name into `own`. */
struct claims neighbours_read_others(struct neighbours *neighbours);
void neighbours_note_claims(struct neighbours *neighbours, struct claims *own);

/* Those of `others` that hold something of `own` for which the job would wait. */
struct claims neighbours_find_obstacles(const struct run *run, const struct claims *own,
                                        const struct claims *others);

/* Once the ranks have checked in, holds what the layout takes. Returns false, and holds nothing, if
 * another job is in the way: wait_for_vacancy() must then be called again. */
bool neighbours_hold(struct neighbours *neighbours, struct launch *launch,
                     const struct layout *layout);
