/* Finds a file that every rank of a command would write from its start, as in `solver >out`. */
#pragma once

#include "spec/job.h"

struct overwrite {
    char *word; /* the file as the command spells it; NULL if there is none */
    char *path; /* the same without quotes, and after any `cd` */
    bool is_stderr;
    /* It gets the stdout of the command's only program, and nothing could tell the ranks apart.
     * Otherwise it may be harmless, as in `nproc >cpus; solver`. */
    bool certain;
};

struct overwrite overwrite_find(const struct role *role);
void overwrite_clear(struct overwrite *found);
