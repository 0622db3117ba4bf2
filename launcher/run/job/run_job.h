/* A whole job: its hosts, its first try, and the tries after it. */
#pragma once

#include "spec/job.h"

struct run_options {
    const char *job_file;    /* or NULL */
    const char *record;      /* where to write the layout, or NULL */
    struct listing *listing; /* NULL only in a dry run */
    bool report_bindings;
    bool dry_run;
    bool verbose;
};

/* Returns 0 only if every rank but the daemons was seen to exit 0. Once the job has been tried, a
 * failure is printed here and its exit code returned; before that, the result is -1. */
int run_job(struct job *job, const struct run_options *options, struct error *error);
