/* Where every rank goes: a pure function of the job and the inventory. */
#pragma once

#include <stdio.h>

#include "layout/inventory.h"
#include "spec/job.h"

/* The most ranks on one host. Each has a seat of its own, so this bounds a plan's memory. */
enum { LOCAL_RANK_LIMIT = 1 << 16 };

/* Why a rank has the PUs that it has. */
enum binding {
    BINDING_GIVEN, /* by a layout file or a launcher */
    BINDING_UNWANTED,
    BINDING_OUTNUMBERED, /* none, as the ranks outnumber the hardware threads */
    BINDING_NOT_GRANTED, /* none, as some of the CPUs in sight belong to other jobs */
    BINDING_UNDER_QUOTA, /* none, as a CPU quota is all that parts the job from others */
    BINDING_FIRST_FREE,
    BINDING_SHARE,
    BINDING_SHARED_CORE, /* the ranks outnumber the cores, but each has a hardware thread */
    BINDING_STATED,      /* by a list in the job */
};

/* What one rank has on its host. Sets are lists such as "0-3,8". Alike ranks share a seat. */
struct seat {
    char *pus;      /* logical hardware threads; NULL when unbound */
    char *cpus;     /* the same by the operating system's numbers */
    char *cores;    /* the same as logical cores; NULL unless they are whole cores */
    char *numa;     /* the operating system's numbers of their NUMA domains; NULL when unbound */
    int core_share; /* cores that the rank can count on having to itself; at least 1 */
    enum gpu_vendor gpu_vendor;
    char *gpus;         /* its own, in order, as "2,3"; NULL when it has none */
    char *visible_gpus; /* what it may see under the job's gpu_mask, in order; or NULL */
    char *nic;          /* the nearest network device, or NULL */
    bool restricted;    /* a cgroup withholds CPUs, so other tools number the PUs differently */
    bool probed; /* `threads` and `visible_gpus` are what a launch line really gave the rank */
    int threads; /* its OMP_NUM_THREADS; 0 when that was unset */
    /* How the policies arrived here. */
    enum binding binding;
    int placed; /* how many processes were mapped to the host before this one */
    int object; /* the logical number of the object that it was mapped to */

    int index; /* among the layout's seats */
};

struct layout_rank {
    int node; /* NODE_RANK */
    int local_rank;
    const struct seat *seat; /* NULL while the host's hardware is unknown */
};

struct layout_node {
    char *host;
    int machine; /* index into the inventory; -1 in a layout read from a file */
    int rank_count;
};

struct layout {
    struct layout_rank *ranks;
    int rank_count;
    struct layout_node *nodes; /* the hosts in use, by their lowest rank */
    int node_count;
    char *warning;       /* something that the user should be told, or NULL */
    struct seat **seats; /* owns what the ranks point to */
    int seat_count;
};

struct layout *layout_copy(const struct layout *layout);
void layout_destroy(struct layout *layout);
DEFINE_AUTO(layout)

/* Whether the job's rank count or rank-to-host map cannot be had without hardware that the
 * inventory does not know yet. A replay always needs it. */
bool layout_needs_survey(const struct job *job, const struct inventory *inventory);

/* Whether placing the job takes knowledge of the hosts' GPUs and NICs. */
bool layout_needs_devices(const struct job *job);

/* How many ranks the job has, whether or not the policies can place them; or -1. */
int layout_count_ranks(const struct job *job, const struct inventory *inventory,
                       struct error *error);

/* Applies the job's policies. Where a machine's hardware is unknown, its slots are trusted and its
 * ranks get no seats: plan again once it is known. */
struct layout *layout_plan(const struct job *job, const struct inventory *inventory,
                           struct error *error);

/* Fits a layout from a file onto the inventory. */
struct layout *layout_replay(const struct layout *recorded, const struct job *job,
                             const struct inventory *inventory, struct error *error);

/* The file that placement.layout names, which is read once and kept until the process ends. */
const struct layout *layout_recorded_for(const struct job *job, struct error *error);

/* Whether the planner binds some of the job's ranks on a host that has a CPU quota. */
bool layout_binds_under_quota(const struct job *job);

/* Replays the layout file if the job has one, and otherwise plans. */
struct layout *layout_for_job(const struct job *job, const struct inventory *inventory,
                              struct error *error);

/* The same layout, but with `node` on the spare `machine` of the inventory. While the spare's
 * hardware is unknown its ranks keep their seats unchecked: call this again once it is known. */
struct layout *layout_replace_host(const struct layout *old, int node, int machine,
                                   const struct job *job, const struct inventory *inventory,
                                   struct error *error);

/* Where a launcher put one rank. */
struct observation {
    int machine;
    const char *cpus; /* its affinity, as a list of the operating system's numbers */
};

/* The layout that a launcher chose, with GPUs added. With `bound` false, or where its affinity is
 * the whole machine, a rank counts as unbound. */
struct layout *layout_observe(const struct observation *ranks, int rank_count, bool bound,
                              const struct job *job, const struct inventory *inventory,
                              struct error *error);

/* Whether every rank is on the same machine in both. */
bool layout_same_hosts(const struct layout *a, const struct layout *b);

/* All ranks: first those of node 0 by local rank, then those of node 1. The caller frees it. */
int *layout_ranks_by_node(const struct layout *layout);

/* Adds the hosts in use, in order. */
void layout_list_hosts(const struct layout *layout, struct strlist *names);

/* The rest is for the files that make a layout. */

struct layout *layout_create(int rank_count);

/* Adds a seat with the values of `model`, and with copies of its texts. */
struct seat *layout_add_seat(struct layout *layout, const struct seat *model);
void seat_clear(struct seat *seat);

/* Keeps the first warning only. */
void layout_warn(struct layout *layout, const char *format, ...) PRINTF_LIKE(2);

/* Given ranks whose `node` is a machine of the inventory, lists the hosts in use, and numbers the
 * nodes and the local ranks. */
void layout_number_nodes(struct layout *layout, const struct inventory *inventory);

/* For a layout with no inventory: the node of `host`, which is added if it is new. `known` is a
 * JSON object that starts empty, and in which this function keeps the nodes by name. */
struct json_t;
int layout_node_of_host(struct layout *layout, struct json_t *known, const char *host);
