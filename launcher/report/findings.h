/* What is wrong with a job's use of its hardware: a pure function of the measures. */
#pragma once

#include "report/job_usage.h"
#include "util/buffer.h"

/* A rank that was watched for less time than this is not judged. */
enum { LEAST_WATCHED_SECONDS = 2 };

struct finding {
    const char *kind;
    int *ranks; /* in rising order */
    int rank_count;
    char *text;      /* what was seen, with its numbers */
    char *advice;    /* what to do about it */
    const char *key; /* of the job file, that the advice names first */
    double waste;    /* the share of the whole job's cores that it plainly wastes, or 0 */
};

/* The one that wastes most comes first. */
struct findings {
    struct finding *items;
    int count;
};

struct findings findings_of(const struct measures *measures);
void findings_clear(struct findings *findings);

/* The warning for a job whose ranks are told to start more threads than they have CPUs, or NULL.
 * The caller frees it. */
char *findings_foresee_crowding(const struct job_usage *usage);

/* The rest is for the files that make findings. */

typedef bool rank_test(const struct measures *measures, int rank, const void *context);

/* Adds a finding of the ranks that pass the test, with no words yet. Returns NULL if none passes.
 */
struct finding *findings_add(struct findings *findings, const char *kind,
                             const struct measures *measures, rank_test *test, const void *context);

/* "rank 5 (node1)" or "ranks 0-7 (node[0-1])". The caller frees it. */
char *finding_subject(const struct finding *finding, const struct measures *measures);

/* The form of a verb that agrees with the subject. */
const char *finding_verb(const struct finding *finding, const char *singular, const char *plural);

/* The means over the finding's ranks. */
double finding_measure(const struct finding *finding, const struct measures *measures,
                       enum measure measure);
double finding_figure(const struct finding *finding, const struct measures *measures,
                      enum figure figure);

bool rank_is_judged(const struct measures *measures, int rank);
bool rank_is_crowded(const struct measures *measures, int rank);
rank_test rank_waits_for_io;

void findings_add_of_slow_ranks(struct findings *findings, const struct measures *measures);
void findings_add_of_memory(struct findings *findings, const struct measures *measures);
