/* The relay: one process a host that stands between its shims and the front-end, so that
 * connections grow with hosts and not with ranks. */
#pragma once

#include "protocol/briefing.h"

/* Connects to this host's relay, which the first shim to get here starts. Returns the socket. Call
 * it before this process has threads or is a subreaper. */
int relay_join(const struct briefing *briefing, struct error *error);
