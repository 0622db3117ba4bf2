/* A host's part of a job: its scratch folder, host_setup and host_cleanup. A separate process,
 * dlaunch-host, sees to them, so that the host is cleaned up even if the relay is killed. */
#pragma once

#include "protocol/briefing.h"
#include "util/loop.h"

struct host_setup {
    enum { HOST_UNTOUCHED, HOST_SETTING_UP, HOST_READY, HOST_CLEANING, HOST_CLEAN } state;
    char *scratch;
    struct loop *loop;
    struct watch watch;
    /* Called on reaching HOST_READY and HOST_CLEAN. `failure` may be NULL. */
    void (*changed)(void *owner, const char *failure);
    void *owner;
    bool has_lines; /* of host_setup or host_cleanup */
    bool is_lost;
    double ticked_at, frozen_from, frozen_until;
};

/* `loop`, `changed` and `owner` must be set. With nothing to run, the host is ready at
 * once, and `changed` is not called for that. */
int host_setup_begin(struct host_setup *setup, const struct briefing *briefing, int node_rank,
                     struct error *error);

/* Call it after each turn of the loop. Returns when to call it again at the latest. */
double host_setup_tick(struct host_setup *setup);

/* Says that no other try can follow this one, so that host_cleanup keeps all its time whatever
 * happens to dlaunch or the relay. */
void host_setup_note_last_try(struct host_setup *setup);

/* Says that dlaunch is out of reach. dlaunch may start the next try once the job's grace has
 * passed, so everything of this try is ended by then. run/core/recovery.c is dlaunch's side of
 * this rule. */
void host_setup_note_loss(struct host_setup *setup);

/* Stops a host_setup that is still running, and starts the clean-up. */
void host_setup_end(struct host_setup *setup);
