/* A run that cannot write to the list of jobs still shows on its host, by the name of a local
 * socket. So `dlaunch stop NAME` does not take an older job for it. */
#pragma once

#include <stdbool.h>

/* Returns a descriptor to hold for as long as the run is unlisted, or -1. */
int unlisted_mark(const char *job_name, const char *job_id);

/* Whether this user has such a run on this host: one of that name, or with NULL any. */
bool unlisted_run_exists(const char *job_name);
