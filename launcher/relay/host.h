/* What a relay finds out about its host, and does to it. */
#pragma once

#include "protocol/briefing.h"
#include "protocol/messages.h"

/* Adds a role's variables, as far as they are known without a rank. Their values may refer to the
 * variables in `own`, which may be NULL. */
void host_environment(struct strlist *env, const struct briefing *briefing, const struct role *role,
                      const struct strlist *own);

/* In a job with a container, the search paths in the job's `env` are meant for the image. This puts
 * the host's search paths back. */
void host_restore_paths(struct strlist *env, const struct briefing *briefing);

/* Readies this process to run something for the host as a whole: the first role's variables, its
 * folder if that exists yet, and the job's umask. */
void host_enter(struct strlist *env, const struct briefing *briefing, const struct strlist *own);
void host_enter_workdir(struct strlist *env, const struct briefing *briefing);

/* `control` is the connection to the front-end. The hardware is packed into `hardware`. */
void host_describe(struct host_report *host, struct buffer *hardware,
                   const struct briefing *briefing, int control);

/* Kills what the ranks of this host have left, once a shim has died and cannot do so itself. They
 * are known by the variables that they inherited. */
void host_sweep_strays(const char *scratch);
