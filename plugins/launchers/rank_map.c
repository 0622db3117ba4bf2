#include "launchers/rank_map.h"

bool rank_map_is_bound(const struct layout *layout)
{
    for (int rank = 0; rank < layout->rank_count; rank++)
        if (!layout->ranks[rank].seat || !layout->ranks[rank].seat->pus)
            return false;
    return true;
}

bool rank_map_has_whole_cores(const struct layout *layout)
{
    for (int rank = 0; rank < layout->rank_count; rank++)
        if (!layout->ranks[rank].seat->cores)
            return false;
    return true;
}

bool rank_map_is_dealt(const struct layout *layout, int size)
{
    for (int rank = 0; rank < layout->rank_count; rank++)
        if (layout->ranks[rank].node != rank / size % layout->node_count)
            return false;
    return true;
}

bool rank_map_repeats_first_round(const struct layout *layout, struct host_set *turns)
{
    int round = 0;
    for (int node = 0; node < layout->node_count; node++) {
        int start = round;
        while (round < layout->rank_count && layout->ranks[round].node == node)
            round++;
        if (round == start)
            return false;
        host_set_add(turns, layout->nodes[node].host, round - start);
    }
    for (int rank = round; rank < layout->rank_count; rank++)
        if (layout->ranks[rank].node != layout->ranks[rank - round].node)
            return false;
    return true;
}

char *rank_map_sequence(const struct layout *layout)
{
    struct buffer lines = {0};
    for (int rank = 0; rank < layout->rank_count; rank++)
        buffer_printf(&lines, "%s\n", layout->nodes[layout->ranks[rank].node].host);
    return buffer_take(&lines);
}

char *rank_map_rankfile(const struct layout *layout)
{
    bool by_core = rank_map_has_whole_cores(layout);
    struct buffer lines = {0};
    for (int rank = 0; rank < layout->rank_count; rank++) {
        const struct layout_rank *placed = &layout->ranks[rank];
        buffer_printf(&lines, "rank %d=%s slot=%s\n", rank, layout->nodes[placed->node].host,
                      by_core ? placed->seat->cores : placed->seat->pus);
    }
    return buffer_take(&lines);
}

char *rank_map_hostfile(const struct host_set *hosts, const char *before_slots)
{
    struct buffer lines = {0};
    for (int i = 0; i < hosts->count; i++)
        buffer_printf(&lines, "%s%s%d\n", hosts->items[i].name, before_slots,
                      hosts->items[i].slots);
    return buffer_take(&lines);
}
