/* A running sweep's answers to `dlaunch status`, `stop` and `signal`. */
#pragma once

#include "inspect/listing.h"
#include "inspect/request.h"
#include "sweep/conductor.h"

/* From now on the sweep's entry in the list of jobs leads here. */
struct questions *questions_create(struct conductor *conductor, struct listing *listing);
void questions_destroy(struct questions *questions);
DEFINE_AUTO(questions)

/* What `status` shows of a sweep, running or not. `variant` may be ALL_VARIANTS. */
void sweep_write_status(struct buffer *out, const struct sweep_record *record,
                        const struct job_entry *sweep, enum view view, int variant);
