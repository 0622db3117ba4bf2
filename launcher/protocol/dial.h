/* The way to the front-end. */
#pragma once

#include "protocol/briefing.h"

/* Returns a connection on which both ends have proved the secret. Blocks. If none of the
 * addresses leads there, the error has a `system_error`. */
int dial_front_end(const struct briefing *briefing, enum purpose purpose, struct error *error);
