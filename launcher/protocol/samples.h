/* What a relay finds when it looks at its ranks. Unpacked texts point into the message. */
#pragma once

#include "util/wire.h"

enum sample_depth {
    SAMPLE_FIGURES,  /* no samples, but a MESSAGE_FIGURES comes first */
    SAMPLE_ACTIVITY, /* only the silences and the files */
    SAMPLE_USAGE,    /* also each program's state, CPU use and memory */
    SAMPLE_STACKS,   /* its stack in place of the CPU use */
};

struct sample_request {
    int id; /* comes back with the samples */
    enum sample_depth depth;
    double time_limit; /* stacks that have not been taken by then are given up */
};

void sample_request_transfer(struct wire *wire, struct sample_request *request);

enum rank_state {
    STATE_UNKNOWN, /* its host has not answered */
    STATE_STARTING,
    STATE_RUNNING,
    STATE_SLEEPING,
    STATE_IN_KERNEL, /* in a wait that no signal ends */
    STATE_STOPPED,
    STATE_TRACED,
    STATE_EXITED,
};

/* One rank's program. */
struct sample {
    int rank;
    int pid;
    enum rank_state state;
    int cpu;              /* percent of one CPU, for all of the rank's processes */
    uint64_t memory;      /* resident bytes, likewise */
    double silence;       /* seconds since its last output, or since its start */
    const char *frames;   /* a line each, the innermost first */
    int restless_frames;  /* so many of those lie inside a library that may be polling */
    const char *obstacle; /* why frames are missing, and what to do */
};

/* MESSAGE_SAMPLES has this, and then samples to its end. */
struct samples_header {
    int id;
    uint64_t files; /* changes when one of the job's progress_files does */
};

void samples_header_transfer(struct wire *wire, struct samples_header *header);

/* No text is NULL once unpacked. */
void sample_transfer(struct wire *wire, struct sample *sample, int rank_count);
