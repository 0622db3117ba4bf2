/* What a shim finds when the launcher starts it: the briefing, and which rank it stands beside. */
#pragma once

#include "protocol/briefing.h"

/* Returns the rank, or -1. In a launcher's own line, `program` is the rank's command, and the
 * briefing is completed with what only the launcher knew. Otherwise `program` is NULL. */
int arrival_read_briefing(struct briefing *briefing, char *const *program, struct error *error);
