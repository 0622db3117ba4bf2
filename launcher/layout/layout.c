#include "layout/layout.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/param.h>

#define SEAT_TEXTS(s)                                                                              \
    &(s)->pus, &(s)->cpus, &(s)->cores, &(s)->numa, &(s)->gpus, &(s)->visible_gpus, &(s)->nic

struct layout *layout_create(int rank_count)
{
    return NEW(layout, .ranks = xcalloc((size_t)rank_count, sizeof(struct layout_rank)),
               .rank_count = rank_count);
}

void seat_clear(struct seat *seat)
{
    char **texts[] = {SEAT_TEXTS(seat)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        free(*texts[i]);
}

void layout_destroy(struct layout *layout)
{
    if (!layout)
        return;
    for (int i = 0; i < layout->seat_count; i++) {
        seat_clear(layout->seats[i]);
        free(layout->seats[i]);
    }
    for (int i = 0; i < layout->node_count; i++)
        free(layout->nodes[i].host);
    free(layout->seats);
    free(layout->nodes);
    free(layout->ranks);
    free(layout->warning);
    free(layout);
}

struct seat *layout_add_seat(struct layout *layout, const struct seat *model)
{
    struct seat *seat = xmemdup(model, sizeof(*model));
    char **texts[] = {SEAT_TEXTS(seat)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = xstrdup_or_null(*texts[i]);
    seat->core_share = MAX(seat->core_share, 1);
    seat->index = layout->seat_count;
    *ARRAY_ADD(layout->seats, layout->seat_count) = seat;
    return seat;
}

struct layout *layout_copy(const struct layout *layout)
{
    struct layout *copy = layout_create(layout->rank_count);
    for (int i = 0; i < layout->node_count; i++) {
        *ARRAY_ADD(copy->nodes, copy->node_count) = layout->nodes[i];
        copy->nodes[i].host = xstrdup(layout->nodes[i].host);
    }
    /* Only the seats in use are copied, so those of a replaced host do not pile up. */
    AUTO_FREE struct seat **copies = xcalloc((size_t)layout->seat_count, sizeof(struct seat *));
    for (int i = 0; i < layout->rank_count; i++) {
        const struct seat *seat = layout->ranks[i].seat;
        if (seat && !copies[seat->index])
            copies[seat->index] = layout_add_seat(copy, seat);
        copy->ranks[i] = layout->ranks[i];
        copy->ranks[i].seat = seat ? copies[seat->index] : NULL;
    }
    copy->warning = xstrdup_or_null(layout->warning);
    return copy;
}

void layout_warn(struct layout *layout, const char *format, ...)
{
    if (layout->warning)
        return;
    va_list arguments;
    va_start(arguments, format);
    layout->warning = xvasprintf(format, arguments);
    va_end(arguments);
}

void layout_number_nodes(struct layout *layout, const struct inventory *inventory)
{
    AUTO_FREE int *nodes_up_to = xcalloc((size_t)inventory->machine_count, sizeof(*nodes_up_to));
    FOR_EACH (rank, layout->ranks, layout->rank_count) {
        int machine = rank->node;
        if (nodes_up_to[machine] == 0) {
            *ARRAY_ADD(layout->nodes, layout->node_count) = (struct layout_node){
                .host = xstrdup(inventory->machines[machine].host.name), .machine = machine};
            nodes_up_to[machine] = layout->node_count;
        }
        rank->node = nodes_up_to[machine] - 1;
        rank->local_rank = layout->nodes[rank->node].rank_count++;
    }
}

int layout_node_of_host(struct layout *layout, json_t *known, const char *host)
{
    const json_t *node = json_object_get(known, host);
    if (node)
        return (int)json_integer_value(node);
    json_object_set_new_nocheck(known, host, json_integer(layout->node_count));
    *ARRAY_ADD(layout->nodes, layout->node_count) =
        (struct layout_node){.host = xstrdup(host), .machine = -1};
    return layout->node_count - 1;
}

void layout_list_hosts(const struct layout *layout, struct strlist *names)
{
    for (int node = 0; node < layout->node_count; node++)
        strlist_add(names, layout->nodes[node].host);
}

int *layout_ranks_by_node(const struct layout *layout)
{
    AUTO_FREE int *start = xcalloc((size_t)layout->node_count, sizeof(*start));
    for (int node = 1; node < layout->node_count; node++)
        start[node] = start[node - 1] + layout->nodes[node - 1].rank_count;
    int *ranks = xcalloc((size_t)layout->rank_count, sizeof(*ranks));
    for (int rank = 0; rank < layout->rank_count; rank++)
        ranks[start[layout->ranks[rank].node] + layout->ranks[rank].local_rank] = rank;
    return ranks;
}

bool layout_same_hosts(const struct layout *a, const struct layout *b)
{
    if (a->rank_count != b->rank_count)
        return false;
    for (int rank = 0; rank < a->rank_count; rank++)
        if (a->nodes[a->ranks[rank].node].machine != b->nodes[b->ranks[rank].node].machine)
            return false;
    return true;
}
