/* Whether the batch script may queue a job again that was warned that time is short. A round that
 * saved nothing would only be repeated, for ever. */
#pragma once

#include "run/run.h"

/* Writes the reason against it to the script's file, or leaves that empty. */
void requeue_advise(const char *file, const struct run *run, bool stopped_by_user);
