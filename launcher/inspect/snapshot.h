/* All the ranks at one moment, put together from the relays' samples. */
#pragma once

#include "protocol/samples.h"

struct snapshot {
    int rank_count;
    struct sample *ranks;
    const char **hosts; /* for each rank */
    uint64_t files;     /* changes when one of the job's progress_files does, on any host */
    struct strlist texts;
};

/* Every rank begins as STATE_UNKNOWN, on no host. */
struct snapshot *snapshot_create(int rank_count);
void snapshot_destroy(struct snapshot *snapshot);
DEFINE_AUTO(snapshot)

void snapshot_place(struct snapshot *snapshot, int rank, const char *host);

/* Takes what follows the header of a MESSAGE_SAMPLES. */
void snapshot_add(struct snapshot *snapshot, struct wire *samples);

/* Whether the rank has a process that was looked at. */
bool sample_is_live(const struct sample *sample);
const char *rank_state_name(enum rank_state state);
