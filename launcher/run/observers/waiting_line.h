/* One line on the terminal, which says what a slow start is waiting for. */
#pragma once

#include "run/launch/launch.h"

struct waiting_line {
    double due;
    bool shown;
};

struct waiting_line waiting_line_start(void);

/* Returns when to call it again. */
double waiting_line_update(struct waiting_line *line, const struct launch *launch);
