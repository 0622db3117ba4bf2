/* Which files of a project are its code. The rest is data and results, which are not copied. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

/* Where the snapshots of a project are kept, in its top folder. */
#define SNAPSHOT_STORE ".dlaunch-snapshots"

/* Lists the code by its paths below `root`, in order: what git tracks, other sources and programs,
 * and those of the files in `named` that are not large. Nothing below `left_out` counts, which may
 * be NULL. All given paths are absolute. Fails if the code is past the limits. */
int code_list(const char *root, const struct strlist *named, const char *left_out,
              struct strlist *files, struct error *error);

/* What follows `folder` and a slash in `path`; "" for the folder itself, and NULL outside of it. */
const char *path_below(const char *folder, const char *path);
