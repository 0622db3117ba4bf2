/* A candidate is the job with a few more keys, and the layout that those give on the job's hosts.
 */
#pragma once

#include "layout/layout.h"
#include "sharing/room.h"
#include "tune/openmp.h"

enum { NO_CANDIDATE = -1, AS_WRITTEN = 0 };

/* What all candidates are made from. Everything is borrowed. */
struct tuning_site {
    const char *job_text;         /* the job as a file, from before its hosts were resolved */
    const struct job *job;        /* the same job, after its setup and with its hosts resolved */
    const struct inventory *pool; /* those hosts, with their hardware */
    const struct strlist *env;    /* the caller's */
};

/* The caller's value of the variable, which the ranks get unless the job has its own; or NULL. */
const char *inherited_value(const struct tuning_site *site, const char *name);

/* The one thing in which a candidate differs from its parent. */
enum variation {
    NO_VARIATION, /* it has no parent */
    HALF_FILLED,
    ON_HARDWARE_THREADS,
    THREADS_PINNED,
    UNBOUND,
    BOUND_TO_NUMA,
    PACKED,
    VARIATION_COUNT,
};

struct candidate {
    struct strlist keys; /* each is KEY=VALUE, as for --set */
    enum variation variation;
    int parent;
    int step; /* from 1 among those that fill the hosts with ever fewer ranks or threads; else 0 */

    /* candidate_place() fills in the rest. */
    struct share *share;
    int hosts, ranks_per_host; /* on the fullest host */
    int threads;               /* of rank 0; 0 if OMP_NUM_THREADS does not say */
    char *binding;             /* in words */
    char *identity;            /* the same for candidates whose ranks get just the same */
    bool is_bound;
    bool is_pinned;   /* its threads, by OpenMP */
    bool has_warning; /* from the planner */
};

/* Fails if the keys do not suit the job, or the job does not fit the hosts with them. */
int candidate_place(struct candidate *candidate, const struct tuning_site *site,
                    struct error *error);
void candidate_clear(struct candidate *candidate);

/* The job with those keys. Its hosts are not resolved. */
struct job *candidate_load(const struct candidate *candidate, const char *job_text,
                           struct error *error);

/* "8 ranks x 4 threads, bound to 1 numa". The caller frees it. */
char *candidate_describe(const struct candidate *candidate);

struct candidates {
    struct candidate *items;
    int count;
};

void candidates_clear(struct candidates *candidates);
