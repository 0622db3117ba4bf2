/* What is free on a pool of hosts, and fitting a job into it: pure functions of the hosts and the
 * claims on them. The planner does the placing, on hosts that are cut down to what is free. */
#pragma once

#include "sharing/claims.h"

struct host_room {
    const struct machine *machine;
    hwloc_bitmap_t cpus; /* those of the cores of which no thread is held */
    hwloc_bitmap_t gpus;
    int cpu_count; /* free cores; or, if the host is only counted, what is left of that count */
    int slots;     /* the most ranks that one more job may have here */
    /* The host has more or fewer CPUs than the jobs may use, and nothing says which are theirs. So
     * they take turns by count, and their ranks are unbound. */
    bool is_only_counted;
    bool has_cpu_quota; /* jobs divide that, and only those that ask for binding are given cores */
    bool is_untouched;
};

struct room {
    struct host_room *hosts; /* in the order of the pool's machines */
    int count;
};

/* A machine whose hardware is unknown has no room. */
struct room room_of(const struct inventory *pool, const struct claims *held);
void room_clear(struct room *room);

/* How many CPUs the jobs on a host may have between them, within any CPU quota. */
int room_total_cpus(const struct machine *machine, bool *is_only_counted);

void room_take(struct host_room *host, const struct claim *claim);

/* Whether all that the claim holds is free. */
bool room_admits(const struct host_room *host, const struct claim *claim);

/* The part of a pool that one job is given. */
struct share {
    struct inventory *inventory; /* each host's slots are its ranks; the hardware is the pool's */
    int rank_count;
    bool is_unbound;
};

void share_destroy(struct share *share);
DEFINE_AUTO(share)

/* Changes the job's hosts to those of the share. */
void share_apply(const struct share *share, struct job *job);

/* What a job asks of a room. */
struct room_request {
    const struct job *job;
    int rank_count;
    enum {
        CPUS_OWN,
        CPUS_OWN_EVEN_IF_UNBOUND, /* ranks that want no binding are still kept to the job's CPUs */
        CPUS_SHARED,              /* the ranks run unbound, so only GPUs and slots count */
    } cpus;
};

/* At most this many of the job's ranks fit on the host. */
int room_capacity(const struct host_room *host, const struct room_request *request);

/* Plans the job with at most `most[i]` ranks on each host i. If it fits, this adds a claim for each
 * of the share's hosts to `claims`. Otherwise it returns NULL. */
struct share *room_fit(const struct room *room, const struct room_request *request, const int *most,
                       struct claims *claims);

/* The same on one host, and if it can, within one package of it. */
struct share *room_fit_compactly(const struct host_room *host, const struct room_request *request,
                                 struct claims *claims);

/* The same on the first `nodes` hosts that can each take an even part of the ranks. */
struct share *room_fit_evenly(const struct room *room, const struct room_request *request,
                              int nodes, struct claims *claims);
