/* Whether the batch script may queue a job again that was warned that time is short. A round that
 * saved nothing would only be repeated, for ever. */
#pragma once

#include "run/core/progress.h"

/* Returns why the ranks may have saved nothing, or NULL. The caller frees it. `progress` is that of
 * the latest launch, and `warning` is the signal that says that time is short, or 0. */
char *requeue_find_failure_to_save(const struct events *events, const struct progress *progress,
                                   int warning);
