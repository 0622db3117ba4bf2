/* What a launch should do now: a pure function, with no socket, process or clock in it. The answer
 * is an event, which the caller adds and carries out.
 *
 *   LAUNCH_BEGAN -> ASSIGNED -> STARTED -> STOPPING -> RELEASED -> CLOSING -> LAUNCH_ENDED
 *    checking in    preparing   running    the grace   the last     the launcher
 *                                                      output       should return
 *
 * Trouble before STARTED, and a job that ends by itself, skip to RELEASED. Ranks that outlast the
 * grace lead to SURVIVORS_KILLED. If a scheduler ends the job, its limit replaces the grace. */
#pragma once

#include "run/core/progress.h"

struct launch_limits {
    bool starts_programs; /* else the launch is finished once every rank is ready */
    bool has_scheduler;   /* one that can tell how long it leaves a job that it takes away */
    bool may_queue; /* the launcher may wait for resources, so `start` counts from EVENT_COUNTED */
    bool awaits_launcher; /* it has work of its own to finish after the ranks */
    double start;         /* seconds for every rank to get ready */
    double prepare;       /* more of them, once all have checked in */
    double clean_up;      /* for the hosts, after the last rank */
    double not_before;    /* no program starts sooner */
    double deadline;      /* of the job's timeout */
};

/* A step, and when it is due unless something else happens first. */
struct step {
    enum event_kind kind;
    double due; /* AT_ONCE, a time, or NEVER */
};

#define AT_ONCE 0.0
#define OUTPUT_PATIENCE 2.0 /* seconds beyond the grace, for a reader of an ended job */

struct step lifecycle_next(const struct progress *progress, const struct launch_limits *limits);
