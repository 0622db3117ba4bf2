/* Asks every relay for samples, and gathers the answers while the run goes on. */
#pragma once

#include "inspect/snapshot.h"
#include "run/run.h"

/* A run must have this observer for the functions below. */
extern const struct observer sampling_observer;

/* Called from the loop once every host has answered, or the rest have had their time. */
typedef void snapshot_taken(void *owner, const struct snapshot *snapshot);

/* The hosts may spend `time_limit` seconds on it. */
void sampling_begin(struct run *run, enum sample_depth depth, double time_limit,
                    snapshot_taken *taken, void *owner);

/* No more calls are made for `owner`. */
void sampling_cancel(struct run *run, const void *owner);

/* Time limits. The first leaves room for a debugger that reads a large program. */
enum { STACKS_SECONDS = 30, USAGE_SECONDS = 3 };
