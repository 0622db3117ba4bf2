/* The latest readings of a host's ranks, and their use over time. */
#pragma once

#include "protocol/channel.h"
#include "protocol/figures.h"

struct tally {
    struct tallied_rank *ranks;
    int count;
    struct timeline shared_memory;
    double shared_before;  /* the host's, when the relay began */
    double shared_seen_at; /* by the ranks' time */
    double loose_memory;
    struct cpu_ticks *cpus_before;
    int cpu_count;
};

/* Call this before host_setup, which may put files in memory. */
struct tally tally_begin(void);

/* Takes a MESSAGE_READING. */
void tally_note(struct tally *tally, int rank, struct wire *message);

/* Sends a MESSAGE_FIGURES, unless there has been no reading. */
void tally_send(const struct tally *tally, struct channel *front_end);
