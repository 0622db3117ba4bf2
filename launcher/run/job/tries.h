/* Carries out what run/core/recovery.c decides, from the first try to the last. */
#pragma once

#include "run/hosts/host_pool.h"
#include "run/job/placing.h"

/* Starts as `{.pool = pool}`. */
struct tries {
    struct host_pool *pool;
    struct placed_launch *last; /* the latest launch of the job's programs, or NULL */
    struct outcome outcome;     /* of the launch that was judged last */
    bool has_explained_wait;    /* for the network */
};

/* `result` gets an exit code of 0 if the job has succeeded. */
void tries_run(struct tries *tries, struct error *result);
void tries_clear(struct tries *tries);
