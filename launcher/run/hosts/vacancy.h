/* Where a job goes beside the jobs that are there already: a pure function of their claims. */
#pragma once

#include "sharing/room.h"

struct vacancy_search {
    const struct job *job;
    const struct inventory *pool; /* with its hardware */
    bool may_change_hosts;
    bool waits_for_cpus; /* otherwise it shares them when too few are free */

    /* vacancy_search_begin() fills in the rest: what the job would have alone. */
    int *own_hosts; /* each as an index into the pool */
    int own_host_count;
    int *ranks_on; /* each host of the pool */
    int rank_count;
    struct claims claims;
};

/* `own` are those of the pool's hosts that the job would use alone. Fails if it cannot run there.
 */
int vacancy_search_begin(struct vacancy_search *search, const struct inventory *own,
                         struct error *error);
void vacancy_search_clear(struct vacancy_search *search);

struct vacancy {
    struct share *share; /* NULL if the job must wait */
    struct claims claims;
    bool shares_cpus;
    /* Why it must wait. */
    bool lacks_gpus;
    int cpus_wanted, gpus_wanted;
};

struct vacancy vacancy_find(const struct vacancy_search *search, const struct claims *held);
void vacancy_clear(struct vacancy *vacancy);
