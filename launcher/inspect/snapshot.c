#include "inspect/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "util/hostlist.h"

struct snapshot *snapshot_create(int rank_count)
{
    struct snapshot *snapshot = NEW(snapshot, .rank_count = rank_count);
    snapshot->ranks = xcalloc((size_t)rank_count, sizeof(*snapshot->ranks));
    snapshot->hosts = xcalloc((size_t)rank_count, sizeof(*snapshot->hosts));
    for (int rank = 0; rank < rank_count; rank++) {
        snapshot->ranks[rank] = (struct sample){.rank = rank, .frames = "", .obstacle = ""};
        snapshot->hosts[rank] = "";
    }
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    free(snapshot->ranks);
    free(snapshot->hosts);
    strlist_clear(&snapshot->texts);
    free(snapshot);
}

/* Neighbours mostly have the same text, so one copy does. A program chooses its functions' names,
 * and must not steer the reader's terminal by them. */
static const char *keep(struct snapshot *snapshot, const char *text, const char *neighbours)
{
    if (!*text)
        return "";
    if (strcmp(text, neighbours) == 0)
        return neighbours;
    char *copy = xstrdup(text);
    for (char *letter = copy; *letter; letter++)
        if ((unsigned char)*letter < ' ' && *letter != '\n')
            *letter = '?';
    strlist_add_owned(&snapshot->texts, copy);
    return copy;
}

void snapshot_place(struct snapshot *snapshot, int rank, const char *host)
{
    snapshot->hosts[rank] = keep(snapshot, host, rank > 0 ? snapshot->hosts[rank - 1] : "");
}

void snapshot_add(struct snapshot *snapshot, struct wire *samples)
{
    struct sample previous = {.frames = "", .obstacle = ""};
    while (samples->length > 0) {
        struct sample sample;
        sample_transfer(samples, &sample, snapshot->rank_count);
        if (samples->failed)
            return;
        sample.frames = keep(snapshot, sample.frames, previous.frames);
        sample.obstacle = keep(snapshot, sample.obstacle, previous.obstacle);
        snapshot->ranks[sample.rank] = previous = sample;
    }
}

bool sample_is_live(const struct sample *sample)
{
    enum rank_state state = sample->state;
    return state != STATE_UNKNOWN && state != STATE_STARTING && state != STATE_EXITED;
}

const char *rank_state_name(enum rank_state state)
{
    static const char *const names[] = {
        [STATE_UNKNOWN] = "no answer",   [STATE_STARTING] = "starting",
        [STATE_RUNNING] = "running",     [STATE_SLEEPING] = "sleeping",
        [STATE_IN_KERNEL] = "in kernel", [STATE_STOPPED] = "stopped",
        [STATE_TRACED] = "in debugger",  [STATE_EXITED] = "exited"};
    return names[state];
}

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

/* Takes over `list`. */
static char *shorten(char *list, size_t width, int count)
{
    if (strlen(list) <= width)
        return list;
    AUTO_FREE char *whole = list;
    const char *comma = memrchr(list, ',', width);
    return xasprintf("%.*s,... (%d)", (int)(comma ? (size_t)(comma - list) : width), list, count);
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

char *group_hosts(struct group group, const struct snapshot *snapshot, size_t width)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < group.count; i++)
        if (i == 0 || snapshot->hosts[group.ranks[i - 1]] != snapshot->hosts[group.ranks[i]])
            strlist_add(&names, snapshot->hosts[group.ranks[i]]);
    strlist_sort(&names, strverscmp);
    SCOPED(strlist) hosts = {0};
    for (int i = 0; i < names.count; i++)
        if (i == 0 || strcmp(names.items[i - 1], names.items[i]) != 0)
            strlist_add(&hosts, names.items[i]);
    return shorten(hostlist_compress(&hosts), width, hosts.count);
}
