/* A framework plugin tells one training framework who a rank is, in the variables that it reads. */
#pragma once

#include "layout/layout.h"

/* Past this many ranks, a list of everyone's endpoint cannot fit in a variable. */
enum { ENDPOINT_LIMIT = 8192 };

struct world_role {
    char *name;
    int ranks;
    bool states_own_threads; /* its command does, so OMP_NUM_THREADS gets no default */
};

/* A rank's position in some group of ranks. */
struct position {
    int index;
    int count;
};

/* Who one rank is. It owns nothing. */
struct identity {
    const char *job_id;
    struct position world;
    struct position local; /* among the ranks on its host */
    struct position node;  /* of its host among the hosts */
    struct position cross; /* among the ranks with its local rank */
    struct position in_role;
    const struct world_role *role;
    const struct world_role *roles;
    int role_count;
    const char *master_addr;
    int master_port;
    const struct strlist *endpoints; /* "address:port" of every rank; empty if there are too many */
    int restart_count;
    int max_restarts;
    const struct seat *seat; /* NULL when dlaunch has not placed the rank */
    bool is_preview;         /* this process is not on the rank's host */
};

struct framework {
    const char *name; /* as in the job file */
    /* Shell patterns for the variables that say who a rank is. Inherited ones are always dropped,
     * and `env` may not set them while the framework is on. */
    const char *const *identity_variables;
    bool is_default;
    bool wants_endpoints;
    /* A failure ends the job only if the job asked for this framework by name. */
    int (*describe)(const struct identity *identity, struct strlist *env, struct error *error);
    /* Optional: sets defaults that depend on the job's `env`, once that has been applied. */
    void (*add_defaults)(const struct identity *identity, struct strlist *env);

    /* Optional: a variable whose default is fitted to the rank's host. A job that the rank starts
     * must choose it anew. */
    const char *fitted_variable;
};

extern const struct framework torch_framework;
extern const struct framework tensorflow_framework;
extern const struct framework jax_framework;
extern const struct framework accelerate_cpu_framework;

/* Every framework, ending in NULL. */
extern const struct framework *const frameworks[];

/* Letter case does not matter. An unknown name is EXIT_USAGE. */
const struct framework *framework_find(const char *name, struct error *error);

/* Whether each rank should reserve a port of its own for any of the named frameworks. */
bool frameworks_want_endpoints(const struct strlist *names, int rank_count);

/* Tells Accelerate to use the CPU where the rank's host has nothing else. */
void accelerate_choose_device(const struct identity *identity, struct strlist *env);

/* Holds the frameworks' communication libraries to the interface that the job asks for. */
void collectives_use_interface(struct strlist *env, const char *interface);

/* For a host whose name leads to loopback, as on Debian, which is where Gloo would listen. */
void collectives_avoid_host_name(struct strlist *env, const char *interface);
