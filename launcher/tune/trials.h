/* Runs candidates one at a time, in the order asked for. They are the variants of a sweep, so the
 * sweep's runner starts them, its record keeps them, and `dlaunch status` shows them. */
#pragma once

#include "sharing/ledger.h"
#include "sweep/questions.h"
#include "sweep/runner.h"
#include "tune/candidate.h"
#include "tune/samples.h"

struct trials {
    /* The owner fills these in. */
    const struct tuning_site *site;
    const struct candidates *candidates;
    const struct allocation *allocation;
    struct sweep_setting *setting;
    struct listing *listing;
    enum judge judge;
    bool shows_output;

    int stop_signal; /* the first that told the tuning to end, or 0 */
    struct sweep_record *record;
    bool as_written_lacks_result; /* it has exited with 0, but no line matched `result` */

    /* The rest is for trials.c alone. */
    struct sweep *sweep;
    struct loop *loop;
    struct runner runner;
    struct ledger ledger;
    struct questions *questions;
    struct watch signals, output;
    struct buffer unfinished_line;
    bool is_stopping; /* the candidate that runs */
    bool is_stopped_by_user;
};

/* The text for the site: the job as its candidates are to run. The caller frees it. */
char *trials_describe_job(const struct job *job, struct error *error);

/* From now on, signals are read only while a candidate runs. */
int trials_begin(struct trials *trials, struct error *error);

/* Call this after more candidates have been added. */
int trials_extend(struct trials *trials, struct error *error);

/* Waits until no other job is on the hosts, and runs the candidate. `time_limit` counts from its
 * start, and `deadline` is by clock_now(). The record then has the cause of a failure. */
struct measurement trials_run(struct trials *trials, int candidate, double time_limit,
                              double deadline);

/* Saves the record, and lets go of the hosts. */
int trials_end(struct trials *trials, struct error *error);
void trials_clear(struct trials *trials);
