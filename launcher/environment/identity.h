/* Who a rank is, and the variables that say so to every program. */
#pragma once

#include "environment/world.h"

/* Lists, as NAME=VALUE between commas, the defaults that dlaunch chose for this rank and its host.
 * A job that the rank starts must not take them for the user's settings. */
#define CHOSEN_VARIABLE "DLAUNCH_CHOSEN"

/* Shell patterns for the variables that identity_export() sets. */
extern const char *const identity_variables[];

/* Derives the identity of `rank`, which points into `world`, and sets its variables in `env`. A
 * value too long for a variable is kept in a descriptor that stays open until this process ends. */
int identity_export(struct identity *identity, const struct world *world, int rank,
                    struct strlist *env, struct error *error);

/* Removes what dlaunch or any framework's launcher told some other rank. */
void identity_forget(struct strlist *env);
