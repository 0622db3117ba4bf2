/* From every rank's sighting to a layout. */
#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "layout/build.h"
#include "layout/file/file.h"
#include "recording/sighting.h"

int sightings_add(struct sightings *sightings, struct sighting *sighting, struct error *error)
{
    if (!sightings->size) {
        sightings->size = sighting->size;
        sightings->by_rank = xcalloc((size_t)sighting->size, sizeof(*sighting));
    }
    const char *advice = "  the line must start one job, whose ranks each run the program once";
    if (sighting->size != sightings->size)
        return fail(error, EXIT_INTERNAL,
                    "rank %d on %s belongs to a job of %d, but others to one of %d\n%s",
                    sighting->rank, sighting->host, sighting->size, sightings->size, advice);
    if (sighting->rank >= sightings->size)
        return fail(error, EXIT_INTERNAL, "rank %d on %s is beyond the %d ranks of the job\n%s",
                    sighting->rank, sighting->host, sightings->size, advice);
    struct sighting *place = &sightings->by_rank[sighting->rank];
    if (place->host)
        return fail(error, EXIT_INTERNAL, "processes on %s and %s are both rank %d\n%s",
                    place->host, sighting->host, sighting->rank, advice);
    *place = *sighting;
    *sighting = (struct sighting){0};
    sightings->count++;
    return 0;
}

bool sightings_are_complete(const struct sightings *sightings)
{
    return sightings->size && sightings->count == sightings->size;
}

static int compare_hosts(const void *a, const void *b, void *by_rank)
{
    const struct sighting *ranks = by_rank;
    int first = *(const int *)a;
    int second = *(const int *)b;
    int order = strcmp(ranks[first].host, ranks[second].host);
    return order ? order : first - second;
}

static void number_nodes(struct layout *layout, const struct sighting *ranks)
{
    AUTO_FREE int *sorted = xcalloc((size_t)layout->rank_count, sizeof(*sorted));
    for (int rank = 0; rank < layout->rank_count; rank++)
        sorted[rank] = rank;
    qsort_r(sorted, (size_t)layout->rank_count, sizeof(*sorted), compare_hosts, (void *)ranks);
    AUTO_FREE int *leader = xcalloc((size_t)layout->rank_count, sizeof(*leader));
    for (int i = 0, first = 0; i < layout->rank_count; i++) {
        if (strcmp(ranks[sorted[i]].host, ranks[sorted[first]].host) != 0)
            first = i;
        leader[sorted[i]] = sorted[first];
    }
    for (int rank = 0; rank < layout->rank_count; rank++) {
        int node = leader[rank] == rank ? layout->node_count : layout->ranks[leader[rank]].node;
        if (node == layout->node_count)
            *ARRAY_ADD(layout->nodes, layout->node_count) =
                (struct layout_node){.host = xstrdup(ranks[rank].host), .machine = -1};
        layout->ranks[rank] = (struct layout_rank){node, layout->nodes[node].rank_count++, NULL};
    }
}

/* dlaunch numbers only the GPUs that the job may use. The caller frees the result. */
static char *renumber(const char *places, hwloc_const_bitmap_t of_job)
{
    SCOPED(strlist) entries = {0};
    strlist_split(&entries, places, ",");
    struct buffer list = {0};
    for (int i = 0; i < entries.count; i++) {
        long place = strtol(entries.items[i], NULL, 10);
        int number = 0;
        FOR_EACH_BIT (gpu, of_job)
            number += gpu < place;
        buffer_printf(&list, "%s%d", i ? "," : "", number);
    }
    return buffer_take(&list);
}

static char *list_one_by_one(hwloc_const_bitmap_t set)
{
    struct buffer list = {0};
    FOR_EACH_BIT (gpu, set)
        buffer_printf(&list, "%s%d", list.length ? "," : "", gpu);
    return buffer_take(&list);
}

static char *copy_optional(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static char *visible_gpus_of(const struct sighting *sighting, hwloc_const_bitmap_t of_job)
{
    AUTO_BITMAP usable = sighting->usable_gpus ? bitmap_parse(sighting->usable_gpus) : NULL;
    if (!usable)
        return copy_optional(sighting->visible_gpus);
    if (sighting->visible_gpus)
        return renumber(sighting->visible_gpus, of_job);
    AUTO_FREE char *places = list_one_by_one(usable);
    return hwloc_bitmap_isequal(usable, of_job) ? NULL : renumber(places, of_job);
}

/* GPUs are a rank's own if it sees only some of the host's, and not just as all its neighbours do.
 */
static void mark_own_gpus(struct seat **seats, int count, int gpu_count)
{
    bool alike = count > 1;
    for (int i = 0; i < count && alike; i++)
        alike =
            seats[i]->visible_gpus && strcmp(seats[i]->visible_gpus, seats[0]->visible_gpus) == 0;
    for (int i = 0; i < count && !alike; i++) {
        AUTO_BITMAP visible = seats[i]->visible_gpus ? bitmap_parse(seats[i]->visible_gpus) : NULL;
        if (visible && hwloc_bitmap_weight(visible) < gpu_count)
            seats[i]->gpus = list_one_by_one(visible);
    }
}

static void seat_node(struct layout *layout, const int *ranks, int count,
                      const struct sighting *by_rank)
{
    AUTO_BITMAP of_job = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++) {
        const char *gpus = by_rank[ranks[i]].usable_gpus;
        AUTO_BITMAP usable = gpus ? bitmap_parse(gpus) : NULL;
        if (usable)
            hwloc_bitmap_or(of_job, of_job, usable);
    }
    for (int i = 0; i < count; i++) {
        const struct sighting *sighting = &by_rank[ranks[i]];
        struct seat *seat = layout_add_seat(layout);
        seat->pus = copy_optional(sighting->pus);
        seat->cpus = copy_optional(sighting->cpus);
        seat->restricted = sighting->restricted;
        seat->gpu_vendor = sighting->gpu_vendor;
        seat->probed = true;
        seat->threads = sighting->threads;
        seat->visible_gpus = visible_gpus_of(sighting, of_job);
        layout->ranks[ranks[i]].seat = seat;
        if (sighting->strange_mask)
            layout_warn(layout,
                        "rank %d has %s, which names no whole GPUs of %s\n"
                        "  the record leaves that mask out",
                        ranks[i], sighting->strange_mask, sighting->host);
    }
    mark_own_gpus(layout->seats + layout->seat_count - count, count, hwloc_bitmap_weight(of_job));
}

static int refuse_missing(const struct sightings *sightings, const char *path, struct error *error)
{
    if (!sightings->size)
        return fail(error, EXIT_INTERNAL, "no rank reported, so %s was not written", path);
    AUTO_BITMAP missing = hwloc_bitmap_alloc();
    for (int rank = 0; rank < sightings->size; rank++)
        if (!sightings->by_rank[rank].host)
            hwloc_bitmap_set(missing, (unsigned)rank);
    AUTO_FREE char *list = bitmap_text(missing);
    return fail(error, EXIT_INTERNAL,
                "only %d of %d ranks reported, so %s was not written; missing: %.200s",
                sightings->count, sightings->size, path, list);
}

int sightings_save(const struct sightings *sightings, const char *path, struct error *error)
{
    if (!sightings_are_complete(sightings))
        return refuse_missing(sightings, path, error);
    AUTO(layout) *layout = layout_create(sightings->size);
    number_nodes(layout, sightings->by_rank);
    AUTO_FREE int *ranks = layout_ranks_by_node(layout);
    for (int node = 0, done = 0; node < layout->node_count; node++) {
        seat_node(layout, ranks + done, layout->nodes[node].rank_count, sightings->by_rank);
        done += layout->nodes[node].rank_count;
    }
    if (layout->warning)
        warn_user("%s", layout->warning);
    return layout_save(path, layout, error);
}

void sightings_clear(struct sightings *sightings)
{
    for (int rank = 0; rank < sightings->size; rank++)
        sighting_clear(&sightings->by_rank[rank]);
    free(sightings->by_rank);
}
