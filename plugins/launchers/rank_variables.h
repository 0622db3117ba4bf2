/* For a process that must not ask its launcher: the variables that say which rank it is. */
#pragma once

#include "util/strlist.h"

struct rank_variables {
    const char *mark; /* set by this launcher alone */
    const char *rank;
    const char *size; /* NULL if it does not tell */
    const char *host; /* NULL unless it has its own name for that */
};

/* Those of the launcher that started the process with this environment, or NULL. */
const struct rank_variables *rank_variables_in(const struct strlist *env);

/* For reading a user's script: parts of the names of launchers' variables that differ between
 * ranks, and the names of schedulers' variables that are the same in every rank. */
#define LAUNCHER_RANK_SIGNS "PROCID", "LOCALID", "NODEID", "NODENAME", "PMI_ID"
#define SCHEDULER_UNIFORM_VARIABLES "SLURM_JOB_ID", "SLURM_SUBMIT_DIR"
