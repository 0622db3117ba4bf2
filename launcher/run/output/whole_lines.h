/* Puts the ranks' output together into whole lines, for those who must not see half of one. */
#pragma once

#include "protocol/messages.h"

/* Starts as `{0}`. */
struct whole_lines {
    struct buffer *open; /* for each rank and stream, the line that has not ended yet */
    int count;
};

/* Calls `take` with frames that end in \n or \r. A \n is added at the end of a rank's output, and
 * to a line that has grown too long to hold. */
void whole_lines_add(struct whole_lines *lines, const struct frame *frame,
                     void (*take)(void *owner, const struct frame *frame), void *owner);
void whole_lines_clear(struct whole_lines *lines);
