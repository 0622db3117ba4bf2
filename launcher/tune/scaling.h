/* The winner on 1, 2, 4... hosts: its speed-up, and where more hosts stop paying. */
#pragma once

#include <jansson.h>

#include "tune/candidate.h"
#include "tune/samples.h"
#include "util/buffer.h"

struct scaling_point {
    int hosts, ranks;
    int candidate;
    struct samples samples;
    const char *cause; /* of a failure, or NULL; it is borrowed */
};

/* The points are in the order of their hosts. Speed-up counts from the first that has finished. */
struct scaling {
    enum judge judge;
    struct scaling_point *points;
    int count;
};

void scaling_clear(struct scaling *scaling);

/* Fails if the job's size cannot follow the number of hosts. */
int scaling_check_job(const struct job *job, struct error *error);

/* Adds a point and a candidate for each number of hosts below the winner's. Each host keeps the
 * winner's layout. The last point is the winner itself, with the samples that it has, unless its
 * ranks do not divide evenly among its hosts. */
void scaling_plan(struct scaling *scaling, struct candidates *candidates, int winner,
                  const struct samples *samples, const struct tuning_site *site);

/* The point to run next, or NULL. */
struct scaling_point *scaling_next(const struct scaling *scaling);

/* The table, and a sentence on where more hosts stop paying. */
void scaling_write_text(struct buffer *out, const struct scaling *scaling);
json_t *scaling_to_json(const struct scaling *scaling);

/* The picture, or NULL if fewer than two points have a speed-up. The caller frees it. */
char *scaling_draw(const struct scaling *scaling, const char *job_name);
