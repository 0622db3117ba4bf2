/* Talks to a batch system through its commands. */
#pragma once

#include <sys/types.h>

#include "schedulers/batch.h"

/* The system called `name`; or, with NULL, the one that is installed here. */
const struct batch_system *batch_queue_find(const char *name, const struct strlist *env,
                                            struct error *error);

/* As batch_queue_find() takes it. */
const char *batch_queue_name(const struct batch_system *system);

/* Returns the job's id, which the caller frees. The job gets the variables of `env`. */
char *batch_queue_submit(const struct batch_system *system, const char *script,
                         const struct strlist *env, struct error *error);

/* The id in what the system's requeue_command has printed, or NULL. The caller frees it. */
char *batch_queue_read_new_id(const struct batch_system *system, const char *answer);

struct queue_news {
    enum { QUEUE_UNKNOWN, QUEUE_WAITING, QUEUE_RUNNING, QUEUE_CLOSING, QUEUE_LEFT } state;
    const struct batch_ending *ending; /* once it has left the queue or is held; else NULL */
};

/* The news of a job that the system knows nothing of. */
extern const struct queue_news queue_news_of_no_job;

/* With QUEUE_UNKNOWN, `error` says why. An array runs if any of its tasks does. */
struct queue_news batch_queue_ask(const struct batch_system *system, const char *id,
                                  struct error *error);

/* The same in two steps, so that one question serves many jobs. The system must have query_all.
 * `*queued_at` is when the job was last queued, in seconds since 1970, or 0. */
int batch_queue_ask_about_all(const struct batch_system *system, struct strlist *lines,
                              struct error *error);
struct queue_news batch_queue_pick_news(const struct batch_system *system,
                                        const struct strlist *lines, const char *id,
                                        double *queued_at);

/* Whether the job `id` is the one that was submitted as `submission_id`, or -1 for no answer. A
 * system that has no query_mark is taken at its word. */
int batch_queue_is_submission(const struct batch_system *system, const char *id,
                              const char *submission_id, struct error *error);

/* The name of the cluster that the system's commands reach from here. It is "" for a system that
 * needs none, and NULL if there is no answer. The caller frees it. */
char *batch_queue_cluster(const struct batch_system *system);

/* With `only_waiting`, the system must have cancel_waiting. */
int batch_queue_cancel(const struct batch_system *system, const char *id, bool only_waiting,
                       struct error *error);

/* What the user would type for that. The caller frees it. */
char *batch_queue_cancel_line(const struct batch_system *system, const char *id);

struct queued_job {
    const struct batch_system *system;
    const char *id;
    const char *output;
    off_t output_shown;      /* at first, what earlier jobs left in the file */
    const char *status_file; /* in which its script leaves the exit code */
};

/* Copies the job's output to stdout until it ends, and returns its exit code. Fails if it ends
 * without one, or if this process is signalled, which leaves the job alone. */
int batch_queue_wait(struct queued_job *job, struct error *error);
