/* What a job says outright, in place of a policy: each rank's host, CPUs and GPUs. */
#pragma once

#include "layout/deal.h"

/* The candidate that each of `hosts` stands for, or NULL if some host is none. `owner` is what
 * names them, for the message. The caller frees the result. */
int *stated_find_hosts(const struct deal *deal, const struct host_set *hosts, const char *owner,
                       struct error *error);

/* Fills in each candidate's `listed` ranks from placement.per_rank. */
int stated_list_ranks(struct deal *deal, struct error *error);

/* Give the processes of a candidate's plan, in their present order, what is stated for them. */
int stated_take_cpus(const struct candidate *candidate, const struct placement *placement,
                     struct error *error);
int stated_take_gpus(const struct candidate *candidate, const struct placement *placement,
                     struct error *error);
