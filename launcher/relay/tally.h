/* The latest readings of a host's ranks, and their use over time. */
#pragma once

#include "protocol/channel.h"
#include "protocol/figures.h"

/* `{0}` is empty. */
struct tally {
    struct tallied_rank *ranks;
    int count;
    struct timeline shared_memory; /* the most that any one rank has */
    struct cpu_ticks *cpus_before;
    int cpu_count;
};

/* Takes a MESSAGE_READING. */
void tally_note(struct tally *tally, int rank, struct wire *message);

/* Sends a MESSAGE_FIGURES, unless there has been no reading. */
void tally_send(const struct tally *tally, struct channel *front_end);
