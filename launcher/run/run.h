/* A run is all that one dlaunch does for a job. It owns what outlives a launch: the events, the
 * observers, the signals, the loop and the logs. docs/architecture.md has the map. */
#pragma once

#include <signal.h>

#include "run/core/recovery.h"
#include "run/observer.h"
#include "run/output/logs.h"
#include "run/prepare/context.h"
#include "snapshot/snapshot.h"

/* How a variant of a sweep has ended. It is passed between processes as it is. */
struct variant_outcome {
    int exit_code;
    bool was_stopped;
    int warning;    /* the signal that said that time was short, or 0 */
    bool has_saved; /* after that warning, as far as its ranks' ends show */
    char result[72];
    char cause[256];
};

/* What a sweep has settled for one of its variants. */
struct variant_setting {
    const char *sweep_id;
    struct sharing_scope scope;
    const struct share *share;
    bool is_on_sweeps_host;         /* whose ledger has the share already */
    const char *logs_folder;        /* which exists; or NULL */
    struct variant_outcome outcome; /* the run fills in what only it knows */
};

/* What the command line adds to a job. */
struct run_options {
    double began_at;         /* the job's timeout counts from this moment */
    const char *job_file;    /* or NULL */
    const char *job_yaml;    /* the job as it is to be saved beside the logs, or NULL */
    const char *record;      /* where to write the layout, or NULL */
    struct listing *listing; /* NULL unless the job is really run */
    const char *program;     /* the word of a launcher's own line that is its program, or NULL */
    enum {
        RUN_FOR_ITSELF,
        RUN_FOR_RECORD,
        RECORD_ONLY
    } purpose;                           /* the last two: `dlaunch record` */
    const struct snapshot_run *snapshot; /* or NULL */
    struct revision revision;            /* of the job's code */

    /* For the runs that a sweep starts. */
    const struct allocation *allocation; /* in which the job's hosts are settled already; or NULL */
    struct variant_setting *variant;     /* or NULL */
    bool serves_sweep; /* its rank only starts variants, so it holds nothing and says nothing */

    bool report_bindings;
    bool dry_run;
    bool verbose;
};

struct run {
    const struct run_context *context;
    const struct job *job;
    struct run_options options;
    struct events events;
    struct progress progress; /* of the latest launch */
    struct recovery recovery;
    int try;
    struct launch *launch;           /* the one under way, or NULL */
    const struct launch *job_launch; /* the latest launch of the job's programs that is over */
    struct logs *logs;               /* or NULL */
    struct recent_output *recent_output;
    struct notices *notices;
    double deadline; /* of the job's timeout */
    struct loop *loop;

    /* The rest is for run.c alone. */
    struct active_observer {
        const struct observer *observer;
        void *self;
    } * observers;
    int observer_count;
    int unannounced; /* how many of the last events the observers are still being told of */
    double wake_at;
    double caught_up_at; /* all that had arrived by then has been read */
    struct watch signals;
    sigset_t signal_mask; /* as it was before */
};

/* From now on, signals wait to be read by run_wait(). `observers` ends in NULL. The run takes over
 * `logs`, which may be NULL. */
struct run *run_create(const struct run_context *context, struct run_options options,
                       struct logs *logs, const struct observer *const *observers);

/* Ends the observers, which may add to `result`. run_destroy() ends those that are left. */
void run_end(struct run *run, struct error *result);
void run_destroy(struct run *run);
DEFINE_AUTO(run)

/* The state of one of the run's observers, or NULL. */
void *run_find_observer(const struct run *run, const struct observer *observer);

/* Fills in the time and the try, and tells the observers. */
void run_add_event(struct run *run, struct event event);
#define ADD_EVENT(run, ...) run_add_event(run, (struct event){.kind = __VA_ARGS__})

/* Adds a failure of dlaunch's own as an event, which ends the launch. */
void run_fail(struct run *run, int exit_code, const char *format, ...) PRINTF_LIKE(3);

/* Makes `failure` the result. If the run has failed already, it becomes a further line. */
void run_add_failure(struct error *result, const struct error *failure);

/* Acts on a signal that the scheduler has sent to the job's steps. */
void run_take_schedulers_signal(struct run *run, int signal);

/* Returns whether some observer took the message. */
bool run_offer_message(struct run *run, struct host_link *host, int type, struct wire *body);

/* The event after which nothing more is to be launched, or NULL: an interrupt, a warning, or the
 * end of the allocation. */
const struct event *run_call_to_end(const struct run *run);

/* The run's only wait. It serves signals, connections and observers until the time that `due` gives
 * has come. `due` is asked again after each turn, and gives AT_ONCE to end the wait. */
void run_wait(struct run *run, double (*due)(void *owner), void *owner);

/* Waits for a reader or a disk until `is_done`. A slow one is waited for, but only for `patience`
 * seconds once the run is interrupted or out of time. Returns whether it was done. */
bool run_wait_patiently(struct run *run, bool (*is_done)(void *owner), void *owner,
                        double patience);

/* Fails if a signal or the job's timeout ends the run meanwhile. The message names `awaited`. */
int run_pause(struct run *run, double seconds, const char *awaited, struct error *error);

/* Has the observers woken by `time`. */
void run_wake_at(struct run *run, double time);

/* Whether `time` has come. If it has not, this asks for a wake-up then. */
bool run_is_due(struct run *run, double time);
