/* What `dlaunch status` says of the run as a whole: a rendering of its events. */
#pragma once

#include "run/run.h"

void overview_write_text(struct buffer *out, const struct run *run);

/* The members of a JSON object, without its braces. */
void overview_write_json(struct buffer *out, const struct run *run);
