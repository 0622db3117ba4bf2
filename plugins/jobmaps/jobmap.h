/* A job map plugin asks the launcher where it has put every rank. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

struct jobmap {
    int rank;
    int size;
    int *node_of_rank; /* nodes are numbered by their lowest rank; NULL if the launcher is silent */
    int node_count;    /* 0 if it is silent on that too */
    char *job_id;      /* the launcher's name for this job */
    bool misleads_mpi; /* having been read, it gives this host's MPI library wrong local peers */
    bool always_finalizes; /* see jobmap_close() */
    /* One rank that all can find, for what the launcher does not say. */
    bool is_contact;
    char *contact_host; /* see jobmap_find_contact() */
    char *secret; /* known to this job alone, once that has been called; NULL if there is none */
    const struct jobmap_source *source;
};

struct jobmap_source {
    bool (*is_offered)(const struct strlist *env);
    /* Fills in the map. Nodes may be numbered in any order, below `size`. */
    int (*open)(struct jobmap *map, struct strlist *env, struct error *error);
    /* The rest is optional. This one is for a source that must ask the contact itself. */
    int (*find_contact_host)(struct jobmap *map, struct error *error);
    void (*abort)(int exit_code);
    void (*finalize)(void);
    bool suits_any_mpi; /* any kind of MPI library may have been built to start through it */
};

extern const struct jobmap_source pmi_source;
extern const struct jobmap_source pmix_source;
extern const struct jobmap_source slurm_source;

/* Whether any launcher has started this process, even one whose map cannot be read. */
bool jobmap_is_expected(const struct strlist *env);

/* Reads the map from the first source that `env` offers. The connection stays open until
 * jobmap_close(); what a child needs in order to share it is added to `env`. */
struct jobmap *jobmap_open(struct strlist *env, struct error *error);

/* Sets `contact_host` and `secret`. Every rank must call this, or none. */
int jobmap_find_contact(struct jobmap *map, struct error *error);

/* Sets the nodes of a map from the host name of every rank. */
void jobmap_place_by_host(struct jobmap *map, const struct strlist *host_of_rank);

/* Has the launcher end the job with this code, where a rank's own exit would not. */
void jobmap_abort(const struct jobmap *map, int exit_code);

/* Call this once the child has ended, and accepts NULL. `finalize` tells the launcher that all went
 * well: withhold it after an MPI program, which must say so itself. A map with
 * `always_finalizes` ignores that, because its launcher would crash. */
void jobmap_close(struct jobmap *map, bool finalize);
