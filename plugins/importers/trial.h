/* The line and the imported job side by side, on one kind of machine. */
#pragma once

#include "hardware/discovery.h"
#include "importers/forecast.h"
#include "spec/job.h"

struct trial {
    char *description; /* of the machine; NULL for this one */
    struct discovery found;
    struct forecast forecast;
    bool hosts_named;
    /* What trial_differs() last found. */
    bool hosts_differ;
    char *difference; /* the first, in words; NULL if there is none */
};

void trial_clear(struct trial *trial);

/* The job as it stands, without the CPU lists that the line itself states and without GPUs: they
 * say nothing of where ranks go, and may name what only the real hosts have. */
struct job *trial_load_job(const struct import *import, struct error *error);

/* Makes the forecast, from an import that has not been corrected yet. */
int trial_foresee(const struct import *import, const struct job *job, struct trial *trial,
                  struct error *error);

/* Plans the job as it now stands. False also where there is no forecast. */
bool trial_differs(const struct import *import, struct trial *trial);

/* Whether ranks' CPUs are compared, and not only their hosts. */
bool trial_knows_cpus(const struct forecast *forecast);

/* NULL for a rank that may use the whole machine. The caller frees it. */
char *trial_cpus_text(const struct hardware *hardware, hwloc_const_bitmap_t pus);
