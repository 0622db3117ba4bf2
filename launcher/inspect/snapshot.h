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

/* Ranks that are alike, in rising order. */
struct group {
    const int *ranks;
    int count;
};

/* The smallest comes first. */
struct groups {
    struct group *items;
    int count;
    int *ranks;
};

/* `compare` orders two ranks as for qsort, and gives 0 for those that are alike. */
typedef int rank_comparison(int a, int b, const void *context);
struct groups groups_find(int rank_count, rank_comparison *compare, const void *context);
void groups_clear(struct groups *groups);

/* "0-36,38-63" and "gpu[01-08]", cut to about `width`. The caller frees them. */
char *group_ranks(struct group group, size_t width);
char *group_hosts(struct group group, const struct snapshot *snapshot, size_t width);
