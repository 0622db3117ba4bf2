/* Checks that every rank has turned up on the host that it was meant for. */
#pragma once

#include "run/launch/host_links.h"

/* Sets the `machine` of each relay. With `planned` NULL, a rank may be on any machine of
 * the inventory. A host matches by name, short name or an address that it owns; for a name that
 * does not resolve, such as an ssh alias, only the grouping of the ranks can be checked. */
int placement_check(struct host_links *links, const struct layout *planned, struct error *error);
