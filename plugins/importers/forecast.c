#include "importers/forecast.h"

#include <stdlib.h>
#include <string.h>

#include "spec/host_reader.h"
#include "util/hostlist.h"

void forecast_clear(struct forecast *forecast)
{
    for (int i = 0; i < forecast->rank_count; i++)
        hwloc_bitmap_free(forecast->ranks[i].pus);
    free(forecast->ranks);
    free(forecast->mentions);
    host_set_clear(&forecast->hosts);
}

struct forecast_rank *forecast_add(struct forecast *forecast, int host)
{
    struct forecast_rank *rank = ARRAY_ADD(forecast->ranks, forecast->rank_count);
    rank->host = host;
    return rank;
}

void forecast_follow_mentions(struct forecast *forecast, int count)
{
    forecast->refused = count > forecast->mention_count;
    for (int i = 0; i < count && !forecast->refused; i++)
        forecast_add(forecast, forecast->mentions[i].host);
}

int *forecast_count_ranks(const struct forecast *forecast)
{
    int *counts = xcalloc((size_t)forecast->hosts.count, sizeof(*counts));
    for (int i = 0; i < forecast->rank_count; i++)
        counts[forecast->ranks[i].host]++;
    return counts;
}

/* One item of a list, or one line of a hostfile. */
static void add_mentions(struct forecast *forecast, char *entry)
{
    SCOPED(host_set) named = {0};
    host_set_read_source(&named, &(struct source){.name = entry, .text = entry},
                         &(struct error){0});
    for (int i = 0; i < named.count; i++) {
        /* Lists mostly run in the hosts' order, so the search starts from the last one found. */
        int last = forecast->mentions ? forecast->mentions[forecast->mention_count - 1].host : 0;
        int host = host_set_find(&forecast->hosts, named.items[i].name, last);
        if (host >= 0)
            *ARRAY_ADD(forecast->mentions, forecast->mention_count) =
                (struct mention){host, named.items[i].slots};
    }
}

void forecast_list_mentions(const struct import *import, struct forecast *forecast)
{
    const char *list = import_get(import, "hosts"), *path = import_get(import, "hostfile");
    SCOPED(strlist) entries = {0};
    struct error read_before;
    AUTO(source) *file =
        path && !list ? source_read(path, HOSTFILE_SIZE_LIMIT, &read_before) : NULL;
    if (file)
        strlist_split(&entries, file->text, "\n");
    for (char *item; list && (item = hostlist_next_item(&list));)
        strlist_add_owned(&entries, item);
    for (int i = 0; i < entries.count; i++)
        add_mentions(forecast, entries.items[i]);
    bool named = forecast->mention_count > 0;
    for (int host = 0; !named && host < forecast->hosts.count; host++)
        *ARRAY_ADD(forecast->mentions, forecast->mention_count) =
            (struct mention){host, forecast->hosts.items[host].slots};
}

char *cpus_of_mask(const char *mask)
{
    AUTO_BITMAP cpus = hwloc_bitmap_alloc();
    const char *digits = strncasecmp(mask, "0x", 2) == 0 ? mask + 2 : mask;
    AUTO_FREE char *prefixed = xasprintf("0x%s", digits);
    bool valid = !digits[strspn(digits, "0123456789abcdefABCDEF")] &&
                 hwloc_bitmap_taskset_sscanf(cpus, prefixed) == 0;
    return valid ? bitmap_text(cpus) : xstrdup(mask);
}

int forecast_objects(const struct forecast *forecast, enum object_type type)
{
    return forecast->hardware->pus[forecast->hardware->pu_count - 1].object[type] + 1;
}

bool forecast_can_bind(struct forecast *forecast)
{
    const struct hardware *hardware = forecast->hardware;
    for (enum object_type type = OBJECT_PACKAGE; type <= OBJECT_CORE; type++) {
        int objects = forecast_objects(forecast, type);
        bool even = objects > 0 ? hardware->pu_count % objects == 0 : type >= OBJECT_L3CACHE;
        for (int pu = 0; pu < hardware->pu_count && even; pu++)
            even = hardware->pus[pu].object[type] ==
                   (objects > 0 ? pu / (hardware->pu_count / objects) : -1);
        if (!even) {
            forecast->cpus_unknown = FORECAST_UNEVEN;
            return false;
        }
    }
    return true;
}

void forecast_bind(const struct forecast *forecast, struct forecast_rank *rank,
                   enum object_type type, int object)
{
    if (!rank->pus)
        rank->pus = hwloc_bitmap_alloc();
    for (int pu = 0; pu < forecast->hardware->pu_count; pu++)
        if (forecast->hardware->pus[pu].object[type] == object)
            hwloc_bitmap_set(rank->pus, (unsigned)pu);
}
