/* The memory that a rank's processes hold together. A page that several have counts once. */
#pragma once

#include "protocol/figures.h"
#include "util/proc.h"

/* `{0}` has seen nothing yet. */
struct footprint {
    struct known_copy *copies;
    int copy_count;
};

void footprint_look(struct footprint *footprint, const struct process *processes, int count,
                    struct reading *reading);
void footprint_clear(struct footprint *footprint);
