/* Planning needs the hosts' hardware, and a launch just to learn it would double the time to start.
 * So it is guessed, and every host shows its own at check-in. */
#pragma once

#include "layout/inventory.h"
#include "run/prepare/context.h"

/* Describes every machine as this host is. */
int hardware_of_this_host(const struct job *job, struct inventory *inventory, struct error *error);

/* Describes every machine as it was last time, else as this host is. Returns whether it could. */
bool hardware_guess(const struct run_context *context, struct inventory *inventory);

/* Takes the guess back from the machines that `layout` leaves out; from all, if that is NULL. */
void hardware_forget(struct inventory *inventory, const struct layout *layout);

/* For the next run on these hosts. Fails silently. */
void hardware_remember(const struct run_context *context, const struct inventory *inventory);
