/* A run's entry in the list of jobs, from before `setup` until the run's end. */
#pragma once

#include "inspect/setup_service.h"
#include "util/child.h"

struct listing {
    struct job_entry entry;
    struct setup_service *setup_service; /* NULL once the run itself answers */
    struct child writer;                 /* the latest process that was to write the entry */
    json_t *report;                      /* borrowed, to be stored at the end; or NULL */
    bool listed;
    bool is_list_local; /* so that a write cannot hang */
    bool is_extra_copy; /* of several that a scheduler has started; only the first runs the job */
    int unlisted_mark;  /* held while it is not listed; else -1 */
    atomic_bool told_to_end; /* by `dlaunch stop` or `dlaunch signal` */
    bool interrupted;        /* by a signal from anyone */
    char *requeue_file;      /* the batch script's, or NULL */
    char *task;              /* the scheduler's name for it, if it is one of an array; else NULL */
    int max_rounds;          /* the same script's, or 0 */
};

/* Never fails: a run that cannot be listed goes on without. */
void listing_begin(struct listing *listing, const struct job *job);

/* The same for a variant of a sweep, which is listed only while it is launched. */
void listing_begin_variant(struct listing *listing, const struct job *job, const char *sweep_id);

/* Writes the entry as it now stands. Returns whether this or an earlier call has listed the run. */
bool listing_publish(struct listing *listing);

/* The entry leads to the run itself from now on. */
void listing_end_setup(struct listing *listing);

/* Lists the run as ended, unless it is already; `failure` is NULL if it has succeeded. */
void listing_end(struct listing *listing, const struct error *failure);
/* Whether it has ended so that the script, the ranks or the scheduler may have queued it again. */
bool listing_may_run_again(const struct listing *listing);

/* Tells the batch script, if there is one, whether it may queue the job again. `obstacle` is the
 * reason against that, or NULL. Call this when nobody can ask for a stop any more. */
void listing_advise_batch_script(const struct listing *listing, const char *obstacle);

/* The reason why the round after this one may not run, or NULL. The caller frees it. */
char *listing_explain_last_round(const struct listing *listing);

void listing_clear(struct listing *listing);
