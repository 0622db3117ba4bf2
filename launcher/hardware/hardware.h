/* One kind of machine, reduced to what placement needs. Hosts that are alike share one. */
#pragma once

#include <hwloc.h>

#include "spec/policy.h"
#include "util/error.h"
#include "util/wire.h"

enum gpu_vendor { GPU_NONE, GPU_NVIDIA, GPU_AMD, GPU_INTEL };

/* A hardware thread. "PU" is hwloc's word for one, and sets of them hold its logical numbers. */
struct pu {
    int os_index;
    int numa_os_index;             /* -1 when it lies in no NUMA domain */
    int object[OBJECT_TYPE_COUNT]; /* the logical number of each object around it, or -1 */
};

/* The PUs that a device hangs off. */
struct locality {
    int first, last;
};

struct gpu {
    struct locality locality;
    int nic; /* the nearest, or -1 */
};

struct nic {
    struct locality locality;
    char *name;
};

struct hardware {
    struct pu *pus; /* of the whole machine, disallowed ones included */
    int pu_count;
    bool restricted; /* a cgroup withholds some, so other tools number the rest differently */
    int cpu_quota;   /* how many CPUs a cgroup lets the job keep busy; 0 for all */
    enum gpu_vendor gpu_vendor;
    struct gpu *gpus; /* as their runtime numbers them: in PCI order, but for ROCm */
    int gpu_count;
    struct nic *nics;
    int nic_count;
};

void hardware_destroy(struct hardware *hardware);
DEFINE_AUTO(hardware)

/* The bytes hold nothing that tells two alike hosts apart. Unpacking distrusts them. */
void hardware_pack(const struct hardware *hardware, struct buffer *out);
struct hardware *hardware_unpack(struct wire *in);

/* Between logical PUs and the operating system's numbers. The caller frees the results. */
hwloc_bitmap_t hardware_cpus_of(const struct hardware *hardware, hwloc_const_bitmap_t pus);
hwloc_bitmap_t hardware_pus_of(const struct hardware *hardware, hwloc_const_bitmap_t cpus);

/* The CPU quota, if it is less than these CPUs could do, and else 0. The job is then most likely
 * one of several that run on them. */
int hardware_quota_on(const struct hardware *hardware, hwloc_const_bitmap_t cpus);

/* The logical numbers of the objects that `pus` touch. The caller frees the result. */
hwloc_bitmap_t hardware_objects_of(const struct hardware *hardware, hwloc_const_bitmap_t pus,
                                   enum object_type type);

enum distance { DISTANCE_LOCAL, DISTANCE_SAME_NUMA, DISTANCE_SAME_PACKAGE, DISTANCE_REMOTE };

enum distance hardware_distance(const struct hardware *hardware, struct locality a,
                                struct locality b);
