/* A job's container image, as the host as a whole deals with it before and after the ranks. */
#pragma once

#include "protocol/briefing.h"
#include "relay/task.h"

/* Fails unless this host has the image and a runtime for it. Adds the runtime's command line to
 * `argv`, and makes `env` fit for the runtime. */
int image_find(const struct briefing *briefing, struct strlist *env, struct strlist *argv,
               struct error *error);

/* Starts the image once for the whole host, so that it is fetched once and a failure gives one
 * message. `task` has the variables and the time limit. `tmpdir` is an env.TMPDIR that the host
 * lacks and that the image must therefore have, or NULL. */
int image_try(const struct briefing *briefing, struct task task, const char *tmpdir, int cancel,
              struct error *error);

/* After the host's last rank: has the runtime forget the containers that were killed. */
void image_clean_up(const struct briefing *briefing, struct task task);
