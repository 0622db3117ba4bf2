/* Asks every relay for samples, and gathers the answers while the run goes on. */
#pragma once

#include "inspect/snapshot.h"
#include "run/launch/host_links.h"

struct sampling *sampling_create(struct run *run);
void sampling_destroy(struct sampling *sampling);

/* Called from the loop once every host has answered, or the rest have had their time. */
typedef void snapshot_taken(void *owner, const struct snapshot *snapshot);

/* The hosts may spend `time_limit` seconds on it. */
void sampling_begin(struct sampling *sampling, enum sample_depth depth, double time_limit,
                    snapshot_taken *taken, void *owner);

/* No more calls are made for `owner`. */
void sampling_cancel(struct sampling *sampling, const void *owner);

/* Takes a MESSAGE_SAMPLES. */
void sampling_receive(struct sampling *sampling, const struct host_link *host, struct wire *body);
void sampling_notice(struct sampling *sampling, const struct event *event);

/* Time limits. The first leaves room for a debugger that reads a large program. */
enum { STACKS_SECONDS = 30, USAGE_SECONDS = 3 };
