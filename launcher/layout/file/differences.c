/* How two layouts differ: in which respects, for how many ranks, and the first of them. */
#include <stdlib.h>
#include <string.h>

#include "layout/render/render.h"

enum { EXAMPLES = 8 };

enum aspect { NODE_RANK, HOST, PUS, GPUS, THREADS, VISIBLE_GPUS, ASPECT_COUNT };

static const char *const aspect_names[ASPECT_COUNT] = {"node_rank", "host",    "pus",
                                                       "gpus",      "threads", "visible_gpus"};

struct place {
    int node;
    const char *host;
    const struct seat *seat;
};

static struct place place_of(const struct layout *layout, int index)
{
    const struct layout_rank *rank = &layout->ranks[index];
    return (struct place){rank->node, layout->nodes[rank->node].host, rank->seat};
}

static const char *text_of(const struct place *place, enum aspect aspect)
{
    const struct seat *seat = place->seat;
    switch (aspect) {
    case HOST:
        return place->host;
    case PUS:
        return seat->pus ? seat->pus : "unbound";
    case GPUS:
        return seat->gpus ? seat->gpus : "none";
    default:
        return !seat->visible_gpus ? "all" : *seat->visible_gpus ? seat->visible_gpus : "none";
    }
}

static int compare_aspect(const struct place *a, const struct place *b, enum aspect aspect)
{
    if (aspect == NODE_RANK)
        return a->node - b->node;
    if (aspect == THREADS)
        return a->seat->threads - b->seat->threads;
    return strcmp(text_of(a, aspect), text_of(b, aspect));
}

static void add_value(struct buffer *text, const struct place *place, enum aspect aspect)
{
    if (aspect == THREADS && !place->seat->threads)
        buffer_add_text(text, "unset");
    else if (aspect == THREADS || aspect == NODE_RANK)
        buffer_printf(text, "%d", aspect == THREADS ? place->seat->threads : place->node);
    else
        buffer_add_text(text, text_of(place, aspect));
}

/* A probe cannot tell a rank that is unbound from one that is bound to all the CPUs there are. */
static bool have_whole_machine(const struct seat *a, const struct seat *b)
{
    return (!a->pus || !b->pus) && a->cpus && b->cpus && strcmp(a->cpus, b->cpus) == 0;
}

static bool differ_in(const struct place *a, const struct place *b, enum aspect aspect)
{
    if (aspect >= THREADS && !(a->seat->probed && b->seat->probed))
        return false;
    return compare_aspect(a, b, aspect) != 0 &&
           !(aspect == PUS && have_whole_machine(a->seat, b->seat));
}

struct tally {
    int ranks;
    int by_aspect[ASPECT_COUNT];
    struct buffer *examples;
};

static void tally_rank(struct tally *tally, int rank, struct place a, struct place b,
                       bool with_hosts)
{
    bool shown = tally->ranks < EXAMPLES;
    int differences = 0;
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
        if ((aspect == HOST && !with_hosts) || !differ_in(&a, &b, aspect))
            continue;
        tally->by_aspect[aspect]++;
        if (differences++ == 0 && shown)
            buffer_printf(tally->examples, "  rank %d:", rank);
        if (!shown)
            continue;
        buffer_printf(tally->examples, "  %s ", aspect_names[aspect]);
        add_value(tally->examples, &a, aspect);
        buffer_add_text(tally->examples, " -> ");
        add_value(tally->examples, &b, aspect);
    }
    if (differences && shown)
        buffer_add_text(tally->examples, "\n");
    tally->ranks += differences > 0;
}

static int compare_places(const void *a, const void *b)
{
    int order = compare_aspect(a, b, NODE_RANK);
    if (!order)
        order = compare_aspect(a, b, PUS);
    return order ? order : compare_aspect(a, b, GPUS);
}

static struct place *sorted_places(const struct layout *layout)
{
    struct place *places = xcalloc((size_t)layout->rank_count, sizeof(*places));
    for (int rank = 0; rank < layout->rank_count; rank++)
        places[rank] = place_of(layout, rank);
    qsort(places, (size_t)layout->rank_count, sizeof(*places), compare_places);
    return places;
}

static bool fill_same_places(const struct layout *a, const struct layout *b)
{
    AUTO_FREE struct place *first = sorted_places(a);
    AUTO_FREE struct place *second = sorted_places(b);
    for (int i = 0; i < a->rank_count; i++)
        if (compare_places(&first[i], &second[i]) != 0)
            return false;
    return true;
}

static void write_tally(FILE *out, const struct tally *tally, int compared)
{
    fprintf(out, "%d of %d rank%s differ%s:", tally->ranks, compared, plural(compared),
            tally->ranks == 1 ? "s" : "");
    const char *separator = " ";
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
        if (tally->by_aspect[aspect]) {
            fprintf(out, "%s%d in %s", separator, tally->by_aspect[aspect], aspect_names[aspect]);
            separator = ", ";
        }
    }
    fprintf(out, "\n%s", buffer_text(tally->examples));
    if (tally->ranks > EXAMPLES)
        fprintf(out, "  and %d more\n", tally->ranks - EXAMPLES);
}

bool layout_render_differences(FILE *out, const struct layout *a, const struct layout *b,
                               bool with_hosts)
{
    bool same_count = a->rank_count == b->rank_count;
    int compared = a->rank_count < b->rank_count ? a->rank_count : b->rank_count;
    SCOPED(buffer) examples = {0};
    struct tally tally = {.examples = &examples};
    for (int rank = 0; rank < compared; rank++)
        tally_rank(&tally, rank, place_of(a, rank), place_of(b, rank), with_hosts);
    if (!same_count)
        fprintf(out, "the first layout has %d rank%s, and the second has %d\n", a->rank_count,
                plural(a->rank_count), b->rank_count);
    if (tally.ranks == 0)
        return !same_count;
    write_tally(out, &tally, compared);
    bool elsewise =
        tally.by_aspect[HOST] || tally.by_aspect[THREADS] || tally.by_aspect[VISIBLE_GPUS];
    if (same_count && !elsewise && fill_same_places(a, b))
        fputs("both fill the same places, and only number them differently: see rank_by\n", out);
    return true;
}
