/* Which variant starts next, and where. Nothing here starts a process or reads a clock.
 *
 * The largest variants go first, and smaller ones fill the room that is left. So a large variant
 * mostly inherits the room of one that is at least as large. Where it is passed over all the same,
 * a host is kept for it. */
#pragma once

#include "sharing/room.h"
#include "spec/sweep.h"

struct placed_variant {
    int variant;
    struct share *share;
    struct claims claims;  /* one for each host of the share */
    int *hosts;            /* the place of each in the pool */
    bool is_first_cramped; /* it is the first of a shape with more ranks than there are slots */
};

void placed_variant_destroy(struct placed_variant *placed);

/* Both must outlive the queue, which starts empty. A machine takes part while its hardware is
 * known. With `spans_take_whole_hosts`, a variant on several hosts shares them with no other. */
struct queue *queue_create(const struct sweep *sweep, const struct inventory *pool,
                           bool spans_take_whole_hosts);
void queue_destroy(struct queue *queue);
DEFINE_AUTO(queue)

/* Call this after a host has joined or left the pool, and at first. While more hosts may come, no
 * variant is crowded onto those that are there. */
void queue_measure(struct queue *queue, bool pool_may_grow);

/* Where the hosts decide the number of ranks, all variants of a shape get as many as the first, or
 * their results could not be compared. This names one that has run in an earlier dlaunch. */
void queue_settle_ranks(struct queue *queue, int variant, int ranks);

void queue_add(struct queue *queue, int variant);
void queue_add_first(struct queue *queue, int variant);

/* Returns whether the variant was waiting. */
bool queue_remove(struct queue *queue, int variant);

int queue_count_waiting(const struct queue *queue);

/* Removes a variant that the whole pool cannot hold, and says why. Returns -1 if there is none. */
int queue_take_misfit(struct queue *queue, struct error *why);

/* One look at the pool, in which any number of variants may be placed. */
struct queue_round {
    struct queue *queue;
    struct room room;
    bool has_neighbours; /* other jobs hold some of the pool */
    bool shares_cpus;    /* with those, since they leave room for no variant */
    int next_shape;
    bool larger_ones_wait; /* than those of the next shape */
};

/* `others` are the claims of other jobs. Where CPUs are not waited for, they may be shared. */
struct queue_round queue_round_begin(struct queue *queue, const struct claims *others,
                                     bool waits_for_cpus);
void queue_round_clear(struct queue_round *round);

/* Removes the next variant that fits, and holds its share. Returns NULL if none fits. */
struct placed_variant *queue_round_place(struct queue_round *round);

/* Gives the share back. */
void queue_release(struct queue *queue, const struct placed_variant *placed);

/* Adds what all placed variants hold between them. */
void queue_list_claims(const struct queue *queue, const char *id, const char *name,
                       struct claims *claims);

/* What a variant of that shape takes on the pool as it is. The ranks are 0 if it does not fit. */
struct variant_size {
    int ranks, hosts, cpus, gpus;
};
struct variant_size queue_size_of(const struct queue *queue, int shape);
