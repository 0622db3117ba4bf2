/* Changes the hosts that the job is planned on. Each change is an event, and a line on stderr.
 * run->recovery.hosts has the state of every host. */
#pragma once

#include "run/hosts/neighbours.h"

struct host_pool {
    struct job *job; /* its count of nodes follows the hosts in use */
    struct planning planning;
    struct neighbours neighbours;
};

/* `named` is for neighbours_init(). */
void host_pool_init(struct host_pool *pool, struct run *run, struct job *job,
                    const struct host_set *named);
void host_pool_clear(struct host_pool *pool);

/* `reason` is a clause, such as "it stopped answering", and may go on in indented lines. */
void host_pool_retire(struct host_pool *pool, const struct host_state *host, const char *reason);

/* Puts a spare in the place of a retired host. With no spare, the job goes on without the host. */
void host_pool_replace(struct host_pool *pool, const struct host_state *leaving,
                       const struct host_state *spare);

/* Gives a host its place back, since the program fails with `exit_code` on its spare too. */
void host_pool_restore(struct host_pool *pool, const struct host_state *host, int exit_code);

/* Fails, and names the retired hosts that the job cannot do without. */
int host_pool_explain_lack(const struct host_pool *pool, struct error *error);
