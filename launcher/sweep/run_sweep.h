/* A whole sweep, from its set-up to its table. */
#pragma once

#include "sweep/table.h"

struct sweep_options {
    const char *job_file; /* or NULL */
    enum table_format format;
    bool resumes;
    bool report_bindings;
};

/* Returns 0 only if every variant has succeeded. Once variants have been tried, a failure is
 * printed here and its exit code is returned. Before that, a failure returns -1. */
int run_sweep(const struct sweep *sweep, struct sweep_options options, struct error *error);

/* Whether `setup` runs once for the whole sweep, and not in each variant. */
bool sweep_has_one_setup(const struct sweep *sweep);

/* As snapshot_take(), with the files and folders that any variant names. */
char *sweep_take_snapshot(const struct sweep *sweep, const char *job_file, const char *id,
                          struct error *error);
