/* The folder that a job with a snapshot runs in. It looks like the project, but its code is the
 * snapshot's, and all else in it is a link to the real thing. */
#pragma once

#include <time.h>

#include "util/error.h"
#include "util/strlist.h"

/* Keeps the mode and the time. Missing folders above `to` are made. A link to a folder stays a
 * link. */
int mirror_copy_file(const char *from, const char *to, struct error *error);

/* Makes `mirror` of the files in `code`, and of links to whatever else `original` has now. Those
 * links are noted in `linked`. */
int mirror_build(const char *mirror, const char *code, const char *original, struct strlist *linked,
                 struct error *error);

/* Adds to `mirror` a link for each entry of `original` that it lacks, unless there are more than
 * `most`. */
void mirror_link_neighbours(const char *mirror, const char *original, int most,
                            struct strlist *linked);

/* Moves what the job has made or changed in `mirror` to the same place in `original`, and removes
 * the rest. A file stays if the one that it would replace has changed since `began`, or since the
 * snapshot. If any stays, this fails and names the first. */
int mirror_take_down(const char *mirror, const char *code, const char *original,
                     struct timespec began, struct error *error);
