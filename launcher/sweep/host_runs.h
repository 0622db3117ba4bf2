/* A sweep's way to its hosts. Each host has a run of its own, in a child of the sweep, whose one
 * rank is the agent there. One launch for all hosts would end with the first host that is lost, and
 * would take every running variant with it. */
#pragma once

#include "protocol/channel.h"
#include "protocol/listener.h"
#include "sweep/messages.h"
#include "util/child.h"

struct host_run {
    struct host_runs *all;
    enum {
        HOST_RUN_STARTING,
        HOST_RUN_READY,
        HOST_RUN_ENDING, /* its agent is gone, but its ranks may not be */
        HOST_RUN_OVER,
    } state;
    struct child child;
    struct channel *agent; /* NULL unless it is ready */
    bool has_sweep, sees_files;
    bool is_elsewhere; /* than the sweep's dlaunch, so its ledger is another */
    int answers_awaited;
    struct claims others; /* what it has last reported of other jobs */
};

struct host_runs {
    /* The owner fills these in. */
    const struct sweep *sweep;
    struct job *job; /* from pool_job_create(), with its hosts resolved */
    const struct allocation *allocation;
    struct agent_orders orders;
    struct loop *loop;
    void *owner;
    void (*variant_ended)(void *owner, int variant, const struct variant_outcome *outcome);
    /* The host's run is over, whether the host was lost or dismissed. */
    void (*host_ended)(void *owner, int host, const struct error *why);

    struct inventory *pool; /* a machine has its hardware while its agent is ready */
    struct host_run *hosts; /* in the same order */
    bool pool_has_changed;  /* the owner resets it */
    bool takes_whole_hosts; /* the launcher can start nothing else on a host that has an agent */
    struct listener *listener;
    struct agent_link **links;
    int link_count;
};

int host_runs_start(struct host_runs *runs, struct error *error);

/* Kills what is left. */
void host_runs_clear(struct host_runs *runs);

/* Call it after SIGCHLD. */
void host_runs_reap(struct host_runs *runs);

int host_runs_count(const struct host_runs *runs, int state);

/* Tells a host, or all, that there is no more work. One that was dismissed can be started again. */
void host_run_dismiss(struct host_run *host);
void host_runs_dismiss_all(struct host_runs *runs);
void host_run_start(struct host_run *host);

void host_run_start_variant(const struct host_run *host, int variant, const struct share *share);
void host_run_signal(const struct host_run *host, int variant, int signal);

/* Has the agent report the claims of other jobs, which also shows that it is still there. */
void host_run_ask(struct host_run *host);
