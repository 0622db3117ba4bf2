/* Sorting ranks into groups, and naming a group in short. */
#pragma once

#include <stddef.h>

/* Ranks that are alike, in rising order. */
struct group {
    const int *ranks;
    int count;
};

/* The smallest comes first. */
struct groups {
    struct group *items;
    int count;
    int *ranks;
};

/* `compare` orders two ranks as for qsort, and gives 0 for those that are alike. */
typedef int rank_comparison(int a, int b, const void *context);
struct groups groups_find(int rank_count, rank_comparison *compare, const void *context);
void groups_clear(struct groups *groups);

/* "0-36,38-63" and "gpu[01-08]", cut to about `width`. `hosts` has each rank's. The caller frees
 * them. */
char *group_ranks(struct group group, size_t width);
char *group_hosts(struct group group, const char *const *hosts, size_t width);

/* "ranks 3-5 (gpu05)", or without `hosts` "ranks 3-5". The caller frees it. */
char *group_name(struct group group, const char *const *hosts, size_t width);

/* The same cut for a list that has been written out. */
char *list_shortened(const char *list, size_t width);
