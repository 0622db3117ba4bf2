/* A run is all that one dlaunch does for a job, and owns what outlives a launch: the events, the
 * signals, the loop and the logs.
 *
 *   tries.c    tries the job until it succeeds or restart_policy.c says to stop
 *   try.c      gets one layout running; that may take more than one launch
 *   launch.c   one launcher process: it records events, and carries out what lifecycle.c says
 *   outcome/   reads from the events why it ended */
#pragma once

#include <signal.h>

#include "run/core/progress.h"
#include "run/output/logs.h"
#include "run/prepare/context.h"

struct run {
    const struct run_context *context;
    const struct job *job;
    struct events events;
    struct progress progress; /* of the latest launch */
    struct launch *launch;    /* the one under way, or NULL */
    struct logs *logs;        /* or NULL */
    struct notices *notices;
    struct inspector *inspector; /* NULL unless it runs a job */
    int try;
    double deadline; /* of the job's timeout */
    struct loop *loop;
    double caught_up_at; /* all that had arrived by then has been read */
    struct watch signals;
    sigset_t signal_mask; /* as it was before */
};

/* From now on, signals wait to be read by run_wait(). */
struct run *run_create(const struct run_context *context);
void run_destroy(struct run *run);
DEFINE_AUTO(run)

/* Fills in the time and the try. */
void run_add_event(struct run *run, struct event event);
#define ADD_EVENT(run, ...) run_add_event(run, (struct event){.kind = __VA_ARGS__})

/* Records a failure of dlaunch's own, which ends the launch. */
void run_fail(struct run *run, const struct error *error);

/* Acts on a signal that the scheduler has sent to the job's steps. */
void run_take_schedulers_signal(struct run *run, int signal);

/* Serves whatever comes next, but returns by `deadline`. A timer is due only once `caught_up_at`
 * has reached it: after a suspension, the news that makes it needless may still be waiting. */
void run_wait(struct run *run, double deadline);

/* The interrupt or the warning after which nothing more is to be launched, or NULL. */
const struct event *run_call_to_end(const struct run *run);
