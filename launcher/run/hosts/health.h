/* Gathers evidence against hosts, as EVENT_HOST_FAULTY. run/core/recovery.c weighs the evidence. */
#pragma once

#include "run/hosts/planning.h"
#include "run/launch/launch.h"

/* Checks every host in use and every spare. Fails only if the run is to end meanwhile. */
int health_check_hosts(struct run *run, struct error *error);

/* Fails with the message for a check that no host has passed. */
int health_explain_broken_check(const struct run *run, struct error *error);

/* For a launch that is over. */
void health_note_lost_hosts(const struct launch *launch);

/* How many GPUs each host in use has, or 0 where that has not been seen. The caller frees it. */
int *health_count_gpus(const struct planning *planning);

/* After a check-in: fails if some host has fewer GPUs than it `had`, which may be NULL. */
int health_check_gpus(const struct planning *planning, const int *had, struct error *error);
