/* The job's hosts from one try to the next: those in use, the spares, and the retired. Each change
 * is an event, and a line on stderr. */
#pragma once

#include "run/hosts/planning.h"

struct host_pool {
    struct job *job; /* its count of nodes follows the hosts in use */
    struct planning planning;
    struct host_set spares;
    struct retired_host {
        struct host host;
        char *reason;
        bool in_use;     /* still, since no other has taken its place yet */
        char *successor; /* NULL if the job went on without one */
    } * retired;
    int retired_count;
    double quiet_at; /* until then, a lost host may still be running something of an earlier try */
};

/* The spares are the last of the job's hosts. */
void host_pool_init(struct host_pool *pool, struct run *run, struct job *job);
void host_pool_clear(struct host_pool *pool);

/* Whether the job could go on without one more host. */
bool host_pool_has_slack(const struct host_pool *pool);

/* Whether a retired host still holds a place. */
bool host_pool_lacks_hosts(const struct host_pool *pool);

/* `reason` is a clause, such as "it stopped answering", and may go on in indented lines. */
void host_pool_retire(struct host_pool *pool, const char *name, const char *reason);

/* Puts a spare in the place of each retired host, or else goes on without it. Returns how many
 * there were; or -1, naming those that the job cannot do without. */
int host_pool_mend(struct host_pool *pool, struct error *error);

/* Gives a host its place back, since the program fails with `exit_code` on its spare too. */
void host_pool_restore(struct host_pool *pool, const char *name, int exit_code);
