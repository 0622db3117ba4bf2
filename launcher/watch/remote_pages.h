/* How much of a program's memory lies in other NUMA domains than its CPUs. */
#pragma once

#include "hardware/bitmap.h"
#include "protocol/figures.h"
#include "watch/address_map.h"

/* The NUMA domains that have CPUs, but none of `cpus`. A domain without CPUs holds a special kind
 * of memory, which a program uses on purpose. The caller frees the result. */
hwloc_bitmap_t remote_domains_of(hwloc_const_bitmap_t cpus);

/* If the pages cannot be seen, the share in `reading` stays that of the last time that they could.
 */
void remote_pages_look(pid_t pid, const struct address_map *map,
                       hwloc_const_bitmap_t remote_domains, struct reading *reading);
