/* The front-end's answer to the check-in: the final layout, and what each host is told of it. */
#pragma once

#include "run/launch/host_links.h"
#include "run/launch/spec.h"

/* Checks where the ranks are, and adds the hardware that the hosts report to the inventory. */
int assignment_learn(struct host_links *links, const struct launch_spec *launch,
                     struct error *error);

/* The layout that a launcher has chosen by its own policies. */
struct layout *assignment_observe(const struct host_links *links, struct error *error);

void assignment_send(const struct host_links *links, const struct layout *layout);
void assignment_send_checkup(const struct host_links *links, bool tries_connections);

/* An address of the host that has carried a control connection, and so is known to work. */
const char *assignment_address_of(const struct host_link *host);

/* Container bridges have the same address on every host, and hang an MPI that tries them. */
bool assignment_finds_shared_address(const struct host_links *links);
