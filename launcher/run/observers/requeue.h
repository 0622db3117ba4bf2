/* Whether the batch script may queue a job again that was warned that time is short. A round that
 * saved nothing would only be repeated, for ever. */
#pragma once

#include "run/run.h"

/* Returns the reason against it, or NULL. The caller frees it. `max_rounds` is 0 for no limit. */
char *requeue_find_obstacle(const struct run *run, int max_rounds);

/* Writes that reason to the script's file, or with NULL leaves the file empty. */
void requeue_advise(const char *file, const char *obstacle);
