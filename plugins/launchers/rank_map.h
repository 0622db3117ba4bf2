/* A layout in the terms that launchers take, for both a launch and an exported line. */
#pragma once

#include "layout/layout.h"

/* Whether every rank is bound; and whether every rank is bound to whole cores. */
bool rank_map_is_bound(const struct layout *layout);
bool rank_map_has_whole_cores(const struct layout *layout);

/* Whether the ranks go to the hosts in turns of `size`, round after round. */
bool rank_map_is_dealt(const struct layout *layout, int size);

/* Hydra goes round a host list, giving each host its count, until the ranks run out. This fills
 * `turns` with the first round, and tells whether repeating that round gives the layout. */
bool rank_map_repeats_first_round(const struct layout *layout, struct host_set *turns);

/* The text of a file, which the caller frees. */
char *rank_map_sequence(const struct layout *layout); /* each rank's host */
char *rank_map_rankfile(const struct layout *layout); /* Open MPI's, in cores if all are whole */
char *rank_map_hostfile(const struct host_set *hosts, const char *before_slots);
