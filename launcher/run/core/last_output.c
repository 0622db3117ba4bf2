#include "run/core/last_output.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "hardware/bitmap.h"

enum { GROUPS_SHOWN = 3, GROUP_LIMIT = 64, LINES_SHOWN = 10, LINE_WIDTH = 200, RANKS_WIDTH = 60 };

/* What a rank wrote longer than this before the failure has nothing to do with it. */
static const double RECENT = 60;

struct group {
    const char *text;
    hwloc_bitmap_t ranks;
    double written_at;
    bool has_culprit;
};

void quote_lines(const char *heading, const char *text, int count, struct error *error)
{
    SCOPED(strlist) lines = strlist_of_pieces(text, "\r\n");
    for (int i = lines.count - 1; i >= 0; i--)
        if (!lines.items[i][strspn(lines.items[i], " \t-=")])
            strlist_remove(&lines, i);
    if (lines.count > 0)
        error_append(error, "\n  %s:", heading);
    int first = count < 0 && lines.count > -count ? lines.count + count : 0;
    for (int i = first; i < lines.count && (count < 0 || i < count); i++)
        error_append(error, "\n    %.*s", LINE_WIDTH, lines.items[i]);
}

/* Ranks that say the same differ in their numbers, addresses and times. */
static bool same_but_for_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (isdigit((unsigned char)*a))
            a++;
        while (isdigit((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

bool history_shares_failure(const struct history *history, int rank)
{
    const struct layout_rank *ranks = history->layout->ranks;
    AUTO_FREE int *statuses = xcalloc((size_t)history->layout->rank_count, sizeof(*statuses));
    AUTO_FREE const char **texts = xcalloc((size_t)history->layout->rank_count, sizeof(*texts));
    FOR_EACH (event, history->events, history->count)
        if (event->kind == EVENT_RANK_EXITED || event->kind == EVENT_RANK_STOPPED)
            statuses[event->rank] = event->number;
        else if (event->kind == EVENT_RANK_GONE)
            texts[event->rank] = event->text;
    for (int other = 0; other < history->layout->rank_count; other++)
        if (ranks[other].node != ranks[rank].node && statuses[other] == statuses[rank] &&
            same_but_for_numbers(texts[other] ? texts[other] : "", texts[rank] ? texts[rank] : ""))
            return true;
    return false;
}

static int gather(const struct history *history, int culprit, double since, struct group *groups)
{
    int count = 0;
    FOR_EACH (event, history->events, history->count) {
        double written_at = event->time - event->amount;
        if (event->kind != EVENT_RANK_GONE || !event->text ||
            (event->rank != culprit && written_at < since))
            continue;
        struct group *group = groups;
        while (group < groups + count && !same_but_for_numbers(group->text, event->text))
            group++;
        if (group == groups + count) {
            if (count >= GROUP_LIMIT - 1 && event->rank != culprit)
                continue;
            groups[count++] = (struct group){event->text, hwloc_bitmap_alloc(), written_at, false};
        }
        hwloc_bitmap_set(group->ranks, (unsigned)event->rank);
        group->written_at = fmin(group->written_at, written_at);
        group->has_culprit |= event->rank == culprit;
        group->text = event->rank == culprit ? event->text : group->text;
    }
    return count;
}

static int by_time(const void *a, const void *b)
{
    double lead = ((const struct group *)a)->written_at - ((const struct group *)b)->written_at;
    return (lead > 0) - (lead < 0);
}

/* An odd rank is likelier to hold the cause than a crowd is. */
static int by_interest(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    int larger = hwloc_bitmap_weight(a->ranks) - hwloc_bitmap_weight(b->ranks);
    if (a->has_culprit != b->has_culprit)
        return b->has_culprit - a->has_culprit;
    return larger ? larger : by_time(b, a);
}

static void quote_group(const struct group *group, struct error *error)
{
    int size = hwloc_bitmap_weight(group->ranks);
    AUTO_FREE char *ranks = bitmap_text(group->ranks);
    AUTO_FREE char *heading =
        xasprintf("the last output of rank%s %.*s%s", plural(size), RANKS_WIDTH, ranks,
                  strlen(ranks) > RANKS_WIDTH ? "..." : "");
    quote_lines(heading, group->text, -LINES_SHOWN, error);
}

void quote_last_outputs(const struct history *history, const struct cause *cause,
                        struct error *error)
{
    struct group groups[GROUP_LIMIT];
    int count = gather(history, cause->rank, cause->event.time - RECENT, groups);
    int shown = MIN(count, GROUPS_SHOWN);
    qsort(groups, (size_t)count, sizeof(*groups), by_interest);
    qsort(groups, (size_t)shown, sizeof(*groups), by_time);
    for (int i = 0; i < count; i++) {
        if (i < shown)
            quote_group(&groups[i], error);
        hwloc_bitmap_free(groups[i].ranks);
    }
}
