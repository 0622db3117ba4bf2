/* What `dlaunch status` shows of the ranks. */
#pragma once

#include "inspect/snapshot.h"

/* A row for each rank; or with `merged` for those that are alike, the odd ones first. */
void status_write_table(struct buffer *out, const struct snapshot *snapshot, bool merged);

/* A JSON array. */
void status_write_json(struct buffer *out, const struct snapshot *snapshot);
