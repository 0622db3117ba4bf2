/* The environment of one rank. Later wins: the host's, the caller's, the launcher's, the job's
 * `env`, and the rank's identity. */
#pragma once

#include "environment/forwarding.h"
#include "environment/world.h"

/* Lays the caller's variables over `env`, which the launcher gave to the shim. */
void variables_add_callers(struct strlist *env, const struct forwarding *forwarding);

/* Then lays `job_env` (a role's `env`, expanded here) and the identity of `rank` over that. */
int variables_add_rank(struct strlist *env, const struct strlist *job_env,
                       const struct world *world, int rank, const struct seat *seat,
                       struct error *error);

/* For looking at a command ahead of a run: lays over `env` what of `job_env` needs no rank. */
void variables_add_guess(struct strlist *env, const struct strlist *job_env);

/* What can be refused before any launch: an unknown framework, or an `env` that sets identity. */
int variables_check_job(const struct job *job, struct error *error);
