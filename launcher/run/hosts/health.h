/* Retires hosts, but only on evidence that the fault is theirs. The first two functions return how
 * many hosts in use were replaced or dropped, or -1 if the job cannot go on. */
#pragma once

#include "run/hosts/host_pool.h"
#include "run/launch/launch.h"

/* Checks every host in use and every spare. What fails everywhere is no host's fault: it retires
 * none, and is the error. */
int health_check_hosts(struct host_pool *pool, struct error *error);

/* After a launch that failed: retires the hosts that it lost, and checks all if the job asks for
 * that, or if the cause leaves them in doubt. */
int health_review(struct host_pool *pool, const struct launch *launch, struct error *error);

/* How many GPUs each host in use has, or 0 where that has not been seen. The caller frees it. */
int *health_count_gpus(const struct host_pool *pool);

/* After a check-in: retires each host that has fewer than it `had`, and then fails. */
int health_check_gpus(struct host_pool *pool, const int *had, struct error *error);
