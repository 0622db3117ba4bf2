/* The placement policies, parsed from mpirun's vocabulary. */
#pragma once

#include <stdbool.h>

#include "util/error.h"

enum { PE_LIST_SIZE = 1024 };

/* From the largest to the smallest. */
enum object_type {
    OBJECT_NODE,
    OBJECT_PACKAGE,
    OBJECT_NUMA,
    OBJECT_L3CACHE,
    OBJECT_L2CACHE,
    OBJECT_L1CACHE,
    OBJECT_CORE,
    OBJECT_HWTHREAD,
    OBJECT_TYPE_COUNT,
};

/* The modifiers `pe=N` and `oversubscribe` end up in the job's own fields for them, and so do the
 * kinds MAP_SEQ and MAP_PE_LIST. */
struct map_policy {
    enum { MAP_AUTO, MAP_SLOT, MAP_NODE, MAP_OBJECT, MAP_PPR, MAP_SEQ, MAP_PE_LIST } kind;
    enum object_type object; /* for MAP_OBJECT and MAP_PPR; otherwise OBJECT_NODE */
    int per_object;          /* the N of ppr:N:OBJECT */
    bool span;
    bool hwtcpus;               /* a CPU is a hardware thread; also set by mapping to hwthread */
    int plane;                  /* with MAP_NODE, how many a host takes at its turn; 0 is one */
    bool nolocal;               /* the host that dlaunch runs on gets no rank */
    bool ordered;               /* with MAP_PE_LIST */
    char pe_list[PE_LIST_SIZE]; /* the only CPUs to use, by logical number; or "" */
};

struct rank_policy {
    enum { RANK_DEFAULT, RANK_SLOT, RANK_NODE, RANK_FILL, RANK_SPAN, RANK_OBJECT } kind;
    enum object_type object; /* OBJECT_NODE when none is named, as in plain `fill` and `span` */
};

struct bind_policy {
    enum { BIND_DEFAULT, BIND_NONE, BIND_OBJECT } kind;
    enum object_type object;
    bool overload_allowed;
};

/* "node", "package", "numa", "l3cache" and so on. */
const char *object_name(enum object_type object);

/* The modifiers of map_by that the job has keys for. */
struct map_modifiers {
    int cpus_per_rank; /* pe=N, or 0 */
    bool oversubscribe;
    bool no_oversubscribe;
};

/* Letter case does not matter, and "auto" gives the default. */
int map_policy_parse(const char *text, struct map_policy *policy, struct map_modifiers *modifiers,
                     struct error *error);
int rank_policy_parse(const char *text, struct rank_policy *policy, struct error *error);
int bind_policy_parse(const char *text, struct bind_policy *policy, struct error *error);

/* The inverses, as in "ppr:2:package". The caller frees the result. */
char *map_policy_format(const struct map_policy *policy);
char *rank_policy_format(const struct rank_policy *policy);
char *bind_policy_format(const struct bind_policy *policy);
