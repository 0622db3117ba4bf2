/* `dlaunch-shim --record`: the shims write the layout file with no dlaunch. */
#pragma once

#include "jobmaps/jobmap.h"

/* Every rank must call this. Each probes itself, and one collects the results for the file. */
int standalone_record(struct jobmap *map, const struct strlist *env, const char *path,
                      double time_limit, struct error *error);
