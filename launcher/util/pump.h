/* Copies from one descriptor to another while a loop turns, no faster than the other end reads. */
#pragma once

#include <stdbool.h>

#include "util/loop.h"

/* Takes over both, and closes them when either ends. `from` may be a file or a terminal that other
 * processes share; `to` may be -1, for none yet. SIGPIPE and SIGTTIN must be blocked. */
struct pump *pump_create(struct loop *loop, int from, int to);

/* Before the loop turns: one more that gets it all. The slowest that is open sets the pace. */
void pump_add(struct pump *pump, int to);
void pump_destroy(struct pump *pump);

bool pump_has_read(const struct pump *pump);

/* The errno value in which reading has ended, or 0. */
int pump_failure(const struct pump *pump);

/* Tries again if a terminal was not ours to read; returns when to call it again. Accepts NULL. */
double pump_tick(struct pump *pump);
