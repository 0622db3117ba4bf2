#include "hardware/bitmap.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"
#include "util/file.h"

void bitmap_free_on_return(hwloc_bitmap_t *set)
{
    hwloc_bitmap_free(*set);
}

hwloc_bitmap_t bitmap_common(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b)
{
    hwloc_bitmap_t common = hwloc_bitmap_alloc();
    hwloc_bitmap_and(common, a, b);
    return common;
}

char *bitmap_text(hwloc_const_bitmap_t set)
{
    size_t size = (size_t)hwloc_bitmap_list_snprintf(NULL, 0, set) + 1;
    char *text = xcalloc(size, 1);
    hwloc_bitmap_list_snprintf(text, size, set);
    return text;
}

char *bitmap_text_of_each(hwloc_const_bitmap_t set)
{
    struct buffer list = {0};
    FOR_EACH_BIT (number, set)
        buffer_printf(&list, "%s%d", list.length ? "," : "", number);
    return buffer_take(&list);
}

static long read_number(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end;
    long number = strtol(*text, &end, 10);
    *text = end;
    return number <= BITMAP_LIMIT ? number : -1;
}

/* hwloc's own parser takes "3-" for an endless set, and allocates for any number. */
hwloc_bitmap_t bitmap_parse(const char *text)
{
    if (!text)
        return NULL;
    AUTO_BITMAP set = hwloc_bitmap_alloc();
    do {
        long first = read_number(&text);
        long last = first;
        if (*text == '-') {
            text++;
            last = read_number(&text);
        }
        if (first < 0 || last < first)
            return NULL;
        hwloc_bitmap_set_range(set, (unsigned)first, (int)last);
    } while (*text++ == ',');
    return text[-1] == '\0' ? TAKE(set) : NULL;
}

hwloc_bitmap_t bitmap_read(const char *path)
{
    SCOPED(buffer) text = {0};
    file_read(path, 1 << 20, &text, &(struct error){0});
    return bitmap_parse(strsep(&(char *){text.data}, "\n"));
}

int bitmap_count_common(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b)
{
    AUTO_BITMAP common = bitmap_common(a, b);
    return hwloc_bitmap_weight(common);
}

hwloc_bitmap_t bitmap_take(hwloc_bitmap_t from, hwloc_const_bitmap_t within, int count)
{
    hwloc_bitmap_t taken = bitmap_common(from, within);
    int last = -1;
    for (; count > 0 && hwloc_bitmap_next(taken, last) >= 0; count--)
        last = hwloc_bitmap_next(taken, last);
    hwloc_bitmap_clr_range(taken, (unsigned)(last + 1), -1);
    hwloc_bitmap_andnot(from, from, taken);
    return taken;
}

static int compare_first(const void *a, const void *b)
{
    return hwloc_bitmap_first(*(const hwloc_bitmap_t *)a) -
           hwloc_bitmap_first(*(const hwloc_bitmap_t *)b);
}

void bitmaps_sort(hwloc_bitmap_t *sets, int count)
{
    qsort(sets, (size_t)count, sizeof(hwloc_bitmap_t), compare_first);
}
