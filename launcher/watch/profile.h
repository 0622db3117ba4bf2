/* Samples of where a thread is while it runs. A rank that waits in MPI spins, so only these tell
 * its waiting from its work. The kernel takes them without a signal, and without stopping the
 * thread. */
#pragma once

#include "util/alloc.h"
#include "watch/address_map.h"

struct profile;

/* Returns NULL, with errno set, where the kernel refuses. */
struct profile *profile_create(pid_t thread, double interval);
void profile_destroy(struct profile *profile);

struct profile_counts {
    int all, in_mpi;
    /* Of those, the ones inside the runtime, which is where system calls are made. */
    int in_runtime, in_runtime_for_mpi;
    double seconds_each;
};

/* Counts the samples since the last call. The next call is to come `interval` seconds from now. */
struct profile_counts profile_take(struct profile *profile, const struct address_map *map,
                                   double interval);
