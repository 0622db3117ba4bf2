/* A submission's entry in the list of jobs. Between its runs no dlaunch is there to answer for it,
 * so the scheduler is asked. */
#pragma once

#include "batch/queue.h"
#include "inspect/registry.h"

/* One batch system's answers so far, so that many entries cost few questions. `{0}` is empty. */
struct queue_view {
    const struct batch_system *system;
    char *cluster;
    struct strlist all_jobs;
    enum { ALL_NOT_ASKED, ALL_KNOWN, ALL_UNANSWERED } all_state;
    struct error silence; /* why, with ALL_UNANSWERED */
};

void queue_view_clear(struct queue_view *view);

/* Sets the state of a live submission. One that has left the queue is written as ended. */
void submission_find_state(struct job_entry *submission, struct queue_view *view);

/* Whether the batch system can cancel an array's waiting tasks alone. */
bool submission_can_spare_running_tasks(const struct job_entry *submission);

/* `only_waiting` asks for just that. */
int submission_cancel(const struct job_entry *submission, bool only_waiting, struct error *error);

/* For a run with a submission: that is in the queue, under the run's id in the scheduler. */
void submission_note_start(const struct job_entry *run);

/* For the last run of a submission: the scheduler need not be asked about it any more. */
void submission_note_end(const struct job_entry *run);
