/* Small questions to a launch's events. */
#include "run/core/outcome.h"

#include "hardware/bitmap.h"
#include "util/address.h"
#include "util/hostlist.h"

const char *history_host_of(const struct history *history, int rank)
{
    const struct layout *layout = history->layout;
    for (int i = 0; !history->layout_is_final && i < history->count; i++)
        if (history->events[i].rank == rank && history->events[i].host)
            return history->events[i].host;
    return layout ? layout->nodes[layout->ranks[rank].node].host : "an unknown host";
}

const char *history_text(const struct history *history, enum event_kind kind)
{
    for (int i = history->count - 1; i >= 0; i--)
        if (history->events[i].kind == kind && history->events[i].text)
            return history->events[i].text;
    return "";
}

static bool is_heard_from(const struct history *history, const char *name)
{
    const char *tried = NULL;
    for (int i = 0; i < history->count; i++) {
        const char *host = history->events[i].host;
        if (host && host != tried && host_names_match(name, host))
            return true;
        tried = host;
    }
    return false;
}

/* Only the launcher knows where a line's missing ranks were to run. */
static char *describe_late_ranks(const struct progress *progress)
{
    AUTO_BITMAP late = hwloc_bitmap_alloc();
    for (int i = 0; i < progress->rank_count; i++)
        if (!progress->ranks[i].checked_in)
            hwloc_bitmap_set(late, (unsigned)i);
    AUTO_FREE char *list = bitmap_text(late);
    return *list ? xasprintf("the hosts of rank%s %.200s", plural(hwloc_bitmap_weight(late)), list)
                 : xstrdup("the line's hosts");
}

char *history_late_hosts(const struct history *history, const struct progress *progress,
                         const char *complaint)
{
    const struct layout *planned = history->layout;
    if (!planned)
        return describe_late_ranks(progress);
    bool all_checked_in = progress_all_checked_in(progress);
    AUTO_FREE bool *late = xcalloc((size_t)planned->node_count, sizeof(*late));
    for (int i = 0; i < planned->rank_count; i++) {
        const struct rank_progress *rank = &progress->ranks[i];
        late[planned->ranks[i].node] |= all_checked_in ? !rank->ready : !rank->checked_in;
    }
    /* A launcher that places the ranks itself need not follow the plan, so silence counts first. */
    SCOPED(strlist) silent = {0};
    SCOPED(strlist) slow = {0};
    SCOPED(strlist) accused = {0};
    SCOPED(strlist) words = strlist_of_pieces(complaint, " :@\r\n");
    for (int node = 0; node < planned->node_count; node++) {
        const char *name = planned->nodes[node].host;
        if (late[node])
            strlist_add(is_heard_from(history, name) ? &slow : &silent, name);
        if (late[node] && strlist_find(&words, name) >= 0)
            strlist_add(&accused, name);
    }
    return hostlist_compress(accused.count > 0 ? &accused : silent.count > 0 ? &silent : &slow);
}
