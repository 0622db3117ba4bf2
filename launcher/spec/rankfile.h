/* Files that name a host for each rank: a hostfile that is followed line by line, and Open MPI's
 * rankfile. That has lines such as "rank 0=node1 slot=1:0-2", in any order. */
#pragma once

#include "spec/explicit.h"

/* A rank for each line of a hostfile, or as many as the line's slots. */
int rank_table_read_hostfile(struct rank_table *table, const char *path, struct error *error);

/* Whether this is a regular file with other text than JSON in it. */
bool looks_like_rankfile(const char *path);
int rank_table_read_rankfile(struct rank_table *table, const char *path, struct error *error);
