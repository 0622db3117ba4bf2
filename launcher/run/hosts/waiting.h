/* Finds a job its room beside other jobs, and waits for that if need be. */
#pragma once

#include "run/hosts/neighbours.h"

/* Before the first launch, and after neighbours_hold() has failed. Leaves the hosts to plan on. */
int wait_for_vacancy(struct neighbours *neighbours, struct error *error);
