/* What hwloc's bitmaps lack. */
#pragma once

#include <hwloc.h>

/* No set holds a larger number. */
enum { BITMAP_LIMIT = 1 << 16 };

void bitmap_free_on_return(hwloc_bitmap_t *set);
#define AUTO_BITMAP __attribute__((cleanup(bitmap_free_on_return))) hwloc_bitmap_t

#define FOR_EACH_BIT(bit, set)                                                                     \
    for (int bit = hwloc_bitmap_first(set); (bit) >= 0; (bit) = hwloc_bitmap_next((set), (bit)))

/* The caller frees the results of these. */
hwloc_bitmap_t bitmap_common(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b);
char *bitmap_text(hwloc_const_bitmap_t set);         /* "0-3,8" */
char *bitmap_text_of_each(hwloc_const_bitmap_t set); /* "0,1,2,3,8" */

/* NULL unless `text` is a list such as "0-3,8", with one number at least. `text` may be NULL. */
hwloc_bitmap_t bitmap_parse(const char *text);

/* The same for the first line of a file. */
hwloc_bitmap_t bitmap_read(const char *path);

int bitmap_count_common(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b);

/* Takes out of `from` its first `count` members that lie `within` a set, or all that do. */
hwloc_bitmap_t bitmap_take(hwloc_bitmap_t from, hwloc_const_bitmap_t within, int count);

/* Orders sets by their first member. */
void bitmaps_sort(hwloc_bitmap_t *sets, int count);
