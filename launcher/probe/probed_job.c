#include "probe/probed_job.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"

int probed_job_add(struct probed_job *job, struct probed_rank *probed, struct error *error)
{
    if (!job->size) {
        job->size = probed->size;
        job->by_rank = xcalloc((size_t)probed->size, sizeof(*probed));
    }
    const char *advice = "  the line must start one job, whose ranks each run the program once";
    if (probed->size != job->size)
        return fail(
            error, EXIT_INTERNAL,
            "rank %d on %s belongs to a job of %d ranks, but other ranks belong to a job of %d\n"
            "%s",
            probed->rank, probed->host, probed->size, job->size, advice);
    if (probed->rank >= job->size)
        return fail(error, EXIT_INTERNAL, "rank %d on %s is beyond the %d ranks of the job\n%s",
                    probed->rank, probed->host, job->size, advice);
    struct probed_rank *place = &job->by_rank[probed->rank];
    if (place->host)
        return fail(error, EXIT_INTERNAL, "processes on %s and %s are both rank %d\n%s",
                    place->host, probed->host, probed->rank, advice);
    *place = *probed;
    *probed = (struct probed_rank){0};
    job->count++;
    return 0;
}

bool probed_job_is_complete(const struct probed_job *job)
{
    return job->size && job->count == job->size;
}

static void number_nodes(struct layout *layout, const struct probed_rank *ranks)
{
    json_auto_t *known = json_object();
    for (int rank = 0; rank < layout->rank_count; rank++) {
        int node = layout_node_of_host(layout, known, ranks[rank].host);
        layout->ranks[rank] = (struct layout_rank){node, layout->nodes[node].rank_count++, NULL};
    }
}

/* dlaunch numbers only the GPUs that the job may use. The caller frees the result. */
static char *renumber(const char *places, hwloc_const_bitmap_t of_job)
{
    SCOPED(strlist) entries = strlist_of_pieces(places, ",");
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

static char *visible_gpus_of(const struct probed_rank *probed, hwloc_const_bitmap_t of_job)
{
    AUTO_BITMAP usable = bitmap_parse(probed->usable_gpus);
    if (!usable)
        return xstrdup_or_null(probed->visible_gpus);
    if (probed->visible_gpus)
        return renumber(probed->visible_gpus, of_job);
    AUTO_FREE char *places = bitmap_text_of_each(usable);
    return hwloc_bitmap_isequal(usable, of_job) ? NULL : renumber(places, of_job);
}

/* A rank owns its visible GPUs if it sees only some of the host's. But if all ranks of the host see
 * the same GPUs, none owns any. */
static void mark_own_gpus(struct seat **seats, int count, int gpu_count)
{
    bool alike = count > 1;
    for (int i = 0; i < count && alike; i++)
        alike =
            seats[i]->visible_gpus && strcmp(seats[i]->visible_gpus, seats[0]->visible_gpus) == 0;
    for (int i = 0; i < count && !alike; i++) {
        AUTO_BITMAP visible = bitmap_parse(seats[i]->visible_gpus);
        if (visible && hwloc_bitmap_weight(visible) < gpu_count)
            seats[i]->gpus = bitmap_text_of_each(visible);
    }
}

static void seat_node(struct layout *layout, const int *ranks, int count,
                      const struct probed_rank *by_rank)
{
    AUTO_BITMAP of_job = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++) {
        AUTO_BITMAP usable = bitmap_parse(by_rank[ranks[i]].usable_gpus);
        if (usable)
            hwloc_bitmap_or(of_job, of_job, usable);
    }
    for (int i = 0; i < count; i++) {
        const struct probed_rank *probed = &by_rank[ranks[i]];
        struct seat *seat = layout_add_seat(layout, &probed->seat);
        seat->probed = true;
        seat->visible_gpus = visible_gpus_of(probed, of_job);
        layout->ranks[ranks[i]].seat = seat;
        if (probed->strange_mask)
            layout_warn(layout,
                        "rank %d has %s, which names no whole GPUs of %s\n"
                        "  the recorded layout leaves that variable out",
                        ranks[i], probed->strange_mask, probed->host);
    }
    mark_own_gpus(layout->seats + layout->seat_count - count, count, hwloc_bitmap_weight(of_job));
}

struct layout *probed_job_layout(const struct probed_job *job)
{
    struct layout *layout = layout_create(job->size);
    number_nodes(layout, job->by_rank);
    AUTO_FREE int *ranks = layout_ranks_by_node(layout);
    for (int node = 0, done = 0; node < layout->node_count; node++) {
        seat_node(layout, ranks + done, layout->nodes[node].rank_count, job->by_rank);
        done += layout->nodes[node].rank_count;
    }
    return layout;
}

void probed_job_clear(struct probed_job *job)
{
    for (int rank = 0; rank < job->size; rank++)
        probed_rank_clear(&job->by_rank[rank]);
    free(job->by_rank);
}
