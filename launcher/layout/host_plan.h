/* The processes of one host, and the stages that they pass through: map, bind, rank and seat.
 * A plan names no host, so all hosts that are alike and get the same processes share one. */
#pragma once

#include "layout/layout.h"
#include "layout/view.h"

/* Consecutive roles whose ranks need the same. Each group is mapped and ranked after the last. */
struct role_group {
    int first_rank;
    int ranks;
    int cpus_per_rank; /* 0 when unstated, or CPUS_AUTO */
    int gpus_per_rank;
    const struct role *confined; /* its one role, if that has hosts or ranks_per_node */
};

struct placed_process {
    const struct role_group *group;
    int placed;  /* how many came to the host before it */
    int object;  /* the one it is mapped to, as a position in the view's list */
    long step;   /* how far the mapping had come on its tour of the objects */
    int round;   /* hosts take turns, round after round: first to be dealt it, then to number it */
    int threads; /* a recorded thread count, or 0 */
    bool keeps_mask; /* the one that a record has for its GPUs */
    enum binding binding;
    hwloc_bitmap_t cpus; /* those that it uses up; each of these sets may be NULL */
    hwloc_bitmap_t pus;  /* those that it is bound to */
    hwloc_bitmap_t gpus;
};

struct host_plan {
    const struct view *view;          /* NULL while the hardware is unknown */
    struct placed_process *processes; /* in the order placed; once ranked, by local rank */
    int count;
    int first_seat;       /* once seated, where its seats start among the layout's */
    bool gpus_are_spread; /* gpus_spread() has chosen them, and no layout file */
    bool finished;
};

struct placed_process *host_plan_add(struct host_plan *plan, const struct role_group *group);

/* A copy of the first `count` processes of a plan that is mapped but not yet bound. */
struct host_plan host_plan_copy(const struct host_plan *plan, int count);
void host_plan_clear(struct host_plan *plan);

/* The PUs of the object that a process is mapped to. */
hwloc_const_bitmap_t mapped_pus(const struct host_plan *plan, const struct placed_process *process,
                                const struct placement *placement);

/* How many CPUs one rank of the group asks for: one, unless it says. */
int group_cpus(const struct role_group *group);

/* The same for all of a host's processes together. */
long host_plan_cpus_asked(const struct host_plan *plan);

/* False when ranks are unbound, or the job lists their CPUs. */
bool policies_bind(const struct placement *placement);

/* Whether its ranks get a share of the CPUs once all are mapped, and not the first free ones. */
bool group_takes_shares(const struct role_group *group, const struct placement *placement);

/* bind.c */
int bind_check(const struct view *view, const struct job *job, struct error *error);
void bind_host(struct host_plan *plan, const struct placement *placement);

/* share.c: sets `cpus` of the processes that take shares, where there are enough. */
void share_host(struct host_plan *plan, const struct placement *placement);

/* divide.c: both take `count` shares out of `pool`, which must be large enough, spread evenly over
 * packages and domains. The shares come in ascending order; the caller frees them. */

/* The largest, up to `most` CPUs each, that lie within one domain or are made of whole ones. */
void divide_equally(const struct view *view, hwloc_bitmap_t pool, int most, hwloc_bitmap_t *shares,
                    int count);

/* Of `size` CPUs each, cutting across domains and packages only where it must. */
void divide_by_size(const struct view *view, hwloc_bitmap_t pool, int size, hwloc_bitmap_t *shares,
                    int count);

/* gpus.c */
void gpus_spread(struct host_plan *plan, const struct placement *placement);
void gpus_take_nearest(struct host_plan *plan, const struct placement *placement);

/* Whether the runtime numbers the GPUs that it shows in its own order, whatever the mask's. */
bool gpus_have_fixed_order(const struct view *view);

/* gpu_lists.c: gives the seats of a host their own and their visible GPUs. */
void gpu_lists_write(const struct host_plan *plan, const struct placement *placement,
                     struct layout *layout);

/* rank.c */
struct rank_policy rank_policy_in_force(const struct placement *placement);
void rank_host(struct host_plan *plan, const struct placement *placement);

/* seat.c: adds a seat for each process to the layout, in order of local rank. */
void seat_host(struct host_plan *plan, const struct placement *placement, struct layout *layout);
