/* Where relays reach the front-end. Only those that prove the secret get past it. */
#pragma once

#include "protocol/handshake.h"
#include "spec/job.h"
#include "util/loop.h"

/* Takes over `fd`. It is -1, with errno, the one time that no more can be accepted. */
typedef void listener_admit(void *owner, int fd, enum purpose purpose);

/* Open to this host only, at first. */
struct listener *listener_create(struct loop *loop, const struct secret *secret, int relay_count,
                                 listener_admit *admit, void *owner, struct error *error);

/* The errno value for which it has had to turn a peer away, perhaps a relay; or 0. */
int listener_shortage(const struct listener *listener);

void listener_destroy(struct listener *listener);

/* Listens on `address`, or on all with NULL. Returns the port. */
int listener_open_to_network(struct listener *listener, const char *address,
                             struct port_range range, struct error *error);
