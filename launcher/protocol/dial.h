/* The way to the front-end. */
#pragma once

#include "protocol/handshake.h"
#include "util/error.h"

struct front_end_address {
    struct secret secret;
    struct strlist addresses; /* best first; empty if the front-end is on the only host */
    int port;
    double host_timeout; /* for a keepalive connection; not transferred */
};

void front_end_address_transfer(struct wire *wire, struct front_end_address *address);

/* Returns a connection on which both ends have proved the secret. Blocks. If none of the
 * addresses leads there, the error has a `system_error`. */
int dial_front_end(const struct front_end_address *front_end, enum purpose purpose,
                   struct error *error);
