#include "inspect/groups.h"

#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"
#include "util/error.h"
#include "util/hostlist.h"

struct order {
    rank_comparison *compare;
    const void *context;
};

static int by_kind_then_rank(const void *a, const void *b, void *context)
{
    const struct order *order = context;
    int first = *(const int *)a, second = *(const int *)b;
    int result = order->compare(first, second, order->context);
    return result ? result : first - second;
}

static int by_size(const void *a, const void *b)
{
    const struct group *first = a, *second = b;
    return first->count != second->count ? first->count - second->count
                                         : first->ranks[0] - second->ranks[0];
}

struct groups groups_find(int rank_count, rank_comparison *compare, const void *context)
{
    struct groups groups = {.ranks = xcalloc((size_t)rank_count, sizeof(int))};
    for (int rank = 0; rank < rank_count; rank++)
        groups.ranks[rank] = rank;
    qsort_r(groups.ranks, (size_t)rank_count, sizeof(int), by_kind_then_rank,
            &(struct order){compare, context});
    for (int i = 0; i < rank_count; i++) {
        if (i == 0 || compare(groups.ranks[i - 1], groups.ranks[i], context) != 0)
            ARRAY_ADD(groups.items, groups.count)->ranks = &groups.ranks[i];
        groups.items[groups.count - 1].count++;
    }
    if (groups.count > 1)
        qsort(groups.items, (size_t)groups.count, sizeof(*groups.items), by_size);
    return groups;
}

void groups_clear(struct groups *groups)
{
    free(groups->items);
    free(groups->ranks);
}

char *list_shortened(const char *list, size_t width)
{
    if (strlen(list) <= width)
        return xstrdup(list);
    const char *comma = memrchr(list, ',', width);
    return xasprintf("%.*s,...", (int)(comma ? (size_t)(comma - list) : width), list);
}

/* Takes over `list`. */
static char *shorten(char *list, size_t width, int count)
{
    if (strlen(list) <= width)
        return list;
    AUTO_FREE char *whole = list;
    AUTO_FREE char *start = list_shortened(list, width);
    return xasprintf("%s (%d)", start, count);
}

char *group_ranks(struct group group, size_t width)
{
    struct buffer text = {0};
    for (int first = 0, last = 0; first < group.count; first = ++last) {
        while (last + 1 < group.count && group.ranks[last + 1] == group.ranks[last] + 1)
            last++;
        buffer_printf(&text, "%s%d", first ? "," : "", group.ranks[first]);
        if (last > first)
            buffer_printf(&text, "-%d", group.ranks[last]);
    }
    return shorten(buffer_take(&text), width, group.count);
}

char *group_hosts(struct group group, const char *const *hosts, size_t width)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < group.count; i++)
        if (i == 0 || hosts[group.ranks[i - 1]] != hosts[group.ranks[i]])
            strlist_add(&names, hosts[group.ranks[i]]);
    strlist_sort(&names, strverscmp);
    SCOPED(strlist) distinct = {0};
    for (int i = 0; i < names.count; i++)
        if (i == 0 || strcmp(names.items[i - 1], names.items[i]) != 0)
            strlist_add(&distinct, names.items[i]);
    return shorten(hostlist_compress(&distinct), width, distinct.count);
}

char *group_name(struct group group, const char *const *hosts, size_t width)
{
    AUTO_FREE char *ranks = group_ranks(group, width);
    AUTO_FREE char *list = hosts ? group_hosts(group, hosts, width) : NULL;
    return list ? xasprintf("rank%s %s (%s)", plural(group.count), ranks, list)
                : xasprintf("rank%s %s", plural(group.count), ranks);
}
