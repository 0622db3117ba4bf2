/* The file that --record or `record --output` names. */
#pragma once

#include "util/error.h"

/* Fails, as EXIT_USAGE, if writing a layout to `path` would destroy anything but an earlier layout.
 * `path` may be NULL, for no file. */
int layout_check_destination(const char *path, struct error *error);
