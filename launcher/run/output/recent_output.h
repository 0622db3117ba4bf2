/* The ranks' recent output, and what follows it, for `dlaunch logs` and `dlaunch attach`. The
 * output thread adds to it, and the main thread reads. */
#pragma once

#include <hwloc.h>

#include "protocol/messages.h"

struct recent_output *recent_output_create(void);
void recent_output_destroy(struct recent_output *recent);

/* The more ranks, the less is kept of each. */
void recent_output_add(struct recent_output *recent, const struct frame *frame, int rank_count);

/* When the last output came, by clock_now(). */
double recent_output_latest(struct recent_output *recent);

/* An eventfd, written to when a follower gets something. */
int recent_output_news(const struct recent_output *recent);

/* Takes over `ranks`. The follower begins with their recent output. */
struct follower *recent_output_follow(struct recent_output *recent, hwloc_bitmap_t ranks);
void recent_output_unfollow(struct recent_output *recent, struct follower *follower);

/* Moves its packed frames into `frames`, which must be empty. */
void recent_output_take(struct recent_output *recent, struct follower *follower,
                        struct buffer *frames);
