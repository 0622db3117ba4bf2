/* Where a launch line redirects or marks the ranks' output, the launcher must get that output. The
 * relay gets a copy, for the logs and for stall_timeout. */
#pragma once

#include "util/error.h"

/* Takes over `readers`, the ends of the program's stdout and stderr, and replaces them by ends for
 * the relay. Returns NULL, with errno, if it cannot. */
struct copies *copies_create(int readers[2]);

/* These two accept NULL. The second waits for the end of the output, and frees the copies. */
int copies_start(struct copies *copies, struct error *error);
int copies_finish(struct copies *copies, struct error *error);
