/* Collects what the probes of all ranks have seen, and makes a layout of it. */
#pragma once

#include "probe/probed_rank.h"

struct probed_job {
    struct probed_rank *by_rank; /* one with no host has not come yet */
    int size;                    /* 0 until the first comes */
    int count;
};

/* Takes over `probed`, unless it contradicts the others. */
int probed_job_add(struct probed_job *job, struct probed_rank *probed, struct error *error);
bool probed_job_is_complete(const struct probed_job *job);

/* For a job that is complete. */
struct layout *probed_job_layout(const struct probed_job *job);

void probed_job_clear(struct probed_job *job);
