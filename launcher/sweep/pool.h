/* The hosts on which a sweep's variants run: the job's, else the allocation's, else this machine.
 */
#pragma once

#include "layout/inventory.h"
#include "schedulers/scheduler.h"
#include "spec/sweep.h"

/* A job of one rank that has all of the sweep's hosts, and the keys that say how to reach them. It
 * has no command yet. hosts_resolve() completes its hosts. */
struct job *pool_job_create(const struct sweep *sweep, struct error *error);

/* Once its hardware is known: settles how many CPUs a slot of the machine has. */
void pool_settle_machine(struct machine *machine, const struct sweep *sweep);
