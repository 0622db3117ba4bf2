/* The ranks' stacks, merged into groups. */
#pragma once

#include "inspect/snapshot.h"

/* Every group with all its frames. */
void stacks_write_text(struct buffer *out, const struct snapshot *snapshot);

/* A JSON array of them. */
void stacks_write_json(struct buffer *out, const struct snapshot *snapshot);

/* Says which rank is odd, and under that gives an indented line to each of a few groups. It fits a
 * struct error at any size of job, and has no final line end. The caller frees it. */
char *stacks_digest(const struct snapshot *snapshot);
