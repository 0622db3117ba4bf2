/* Sees a sweep through: starts each variant where there is room, takes note of how it ends, and
 * runs it again elsewhere if its host is lost. */
#pragma once

#include "sharing/ledger.h"
#include "sweep/host_runs.h"
#include "sweep/queue.h"
#include "sweep/record.h"

struct conductor {
    /* The owner fills these in, and `hosts` as far as host_runs.h asks. */
    struct sweep_record *record;
    const struct sweep_setting *setting;
    struct host_runs hosts;

    int stop_signal;        /* the first that told the sweep to end, or 0 */
    int warning;            /* the signal that said that time is short, or 0 */
    bool has_got_on;        /* some variant has succeeded or saved since this dlaunch began */
    struct error last_loss; /* why the last host left the pool; its exit code is 0 if none has */

    /* The rest is for conductor.c alone. */
    struct queue *queue;
    struct runner runner;
    struct ledger ledger;
    struct active_variant *active;
    int active_count;
    struct watch signals;
    double first_host_at, next_look_at, next_progress_at;
    double wake_at;
    bool awaits_hosts; /* as the queue was last told */
    bool has_news;
    bool has_told_of_neighbours, has_told_of_files;
};

/* Returns when no variant runs and none can start any more. Those that are left are waiting. */
int conductor_run(struct conductor *conductor, struct error *error);
void conductor_clear(struct conductor *conductor);

/* Stops one variant, which may be waiting. Returns false if it has ended already. */
bool conductor_stop_variant(struct conductor *conductor, int variant);
