#include "hardware/binding.h"

#include "hardware/bitmap.h"

#include <errno.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The sizes are the kernel's limits. This file makes the system calls itself, because hwloc's
 * functions would first read the whole machine. */
enum { CPU_WORDS = 8192 / LONG_WIDTH, NUMA_WORDS = 1024 / LONG_WIDTH };

static void list_to_mask(const char *list, unsigned long *mask, unsigned words)
{
    AUTO_BITMAP set = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(set, list);
    hwloc_bitmap_to_ulongs(set, words, mask);
}

hwloc_bitmap_t binding_cpus_of(pid_t thread)
{
    unsigned long mask[CPU_WORDS] = {0};
    sched_getaffinity(thread, sizeof(mask), (cpu_set_t *)mask);
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    hwloc_bitmap_from_ulongs(set, CPU_WORDS, mask);
    return set;
}

char *binding_current_cpus(void)
{
    AUTO_BITMAP set = binding_cpus_of(0);
    return bitmap_text(set);
}

int binding_set_cpus(const char *cpus, struct error *error)
{
    unsigned long mask[CPU_WORDS];
    list_to_mask(cpus, mask, CPU_WORDS);
    if (sched_setaffinity(0, sizeof(mask), (cpu_set_t *)mask) < 0)
        return fail(error, EXIT_INTERNAL, "cannot bind to CPUs %s: %s", cpus, strerror(errno));
    /* The kernel quietly leaves out those that a cgroup withholds. */
    AUTO_FREE char *granted = binding_current_cpus();
    if (strcmp(granted, cpus) != 0)
        return fail(error, EXIT_INTERNAL, "asked for CPUs %s, but the system gave %s", cpus,
                    granted);
    return 0;
}

int binding_set_memory(const char *numa_domains, struct error *error)
{
    unsigned long mask[NUMA_WORDS];
    list_to_mask(numa_domains, mask, NUMA_WORDS);
    if (syscall(SYS_set_mempolicy, MPOL_BIND, mask, NUMA_WORDS * LONG_WIDTH + 1) < 0)
        return fail(error, EXIT_INTERNAL,
                    "cannot bind memory to NUMA domains %s: %s\n  turn placement.bind_memory off",
                    numa_domains, strerror(errno));
    return 0;
}
