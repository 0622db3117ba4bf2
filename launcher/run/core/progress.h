/* Where a launch stands: its events, added up. */
#pragma once

#include "run/core/events.h"
#include "spec/job.h"

struct rank_progress {
    bool checked_in, ready, exited, gone;
    bool stopped; /* it was running when told to stop */
    bool out_of_memory;
    bool remote; /* from dlaunch */
    int status;  /* from wait(), if it exited */
    double ended_at;
    double peak_memory;
};

/* Whether it was seen to exit 0 by itself. */
bool rank_succeeded(const struct rank_progress *rank);

/* Starts as `{.job = job}`, and afresh with each EVENT_LAUNCH_BEGAN. */
struct progress {
    const struct job *job;
    struct rank_progress *ranks;
    int rank_count; /* for a launcher's own line, 0 until EVENT_COUNTED */
    int checked_in, ready, gone;
    int workers_running; /* the ranks that are no daemons, and have not exited */
    int workers_left;    /* the ranks that are no daemons, and still have some process */
    int relays;          /* connected now */
    int hardware_awaited;
    bool seen[EVENT_KIND_COUNT];
    double at[EVENT_KIND_COUNT];  /* the first event of each kind, but the latest EVENT_RESUMED */
    bool ending;                  /* there is a reason to end the launch */
    int interrupt;                /* the first signal that told dlaunch to end */
    bool interrupt_is_schedulers; /* the scheduler sent it to a step, and not to dlaunch */
    bool kill_wanted;             /* the user has sent a second SIGINT */
    int final_warning;            /* TERM or INT, if that warning began the stop; else 0 */
    double scheduler_limit;       /* the seconds that the scheduler leaves after the interrupt */
    bool scheduler_reached_shim;  /* some shim got a signal from the scheduler's daemon */
    int killed;                   /* the ranks that were left when dlaunch sent KILL */
    int launcher_status;
};

void progress_clear(struct progress *progress);

/* Returns whether the event is a reason to end the launch. */
bool progress_add(struct progress *progress, const struct event *event);

bool progress_all_checked_in(const struct progress *progress);

/* Whether the programs have started, and nothing has come up that ends the launch. */
bool progress_is_running(const struct progress *progress);

/* Whether some output was never shown because its reader did not take it. */
bool progress_gave_up_on_reader(const struct progress *progress);

/* Whether every rank but the daemons was seen to exit 0 by itself. */
bool progress_all_succeeded(const struct progress *progress);
