#include "watch/remote_pages.h"

#include <errno.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NODES "/sys/devices/system/node"

/* /proc/PID/numa_maps would visit every page, and meanwhile hold up the program's calls of mmap().
 * So only a sample of the pages is asked about. */
enum { SAMPLE_SIZE = 1024, LEAST_FOUND = 16 };

hwloc_bitmap_t remote_domains_of(hwloc_const_bitmap_t cpus)
{
    hwloc_bitmap_t remote = hwloc_bitmap_alloc();
    AUTO_BITMAP domains = bitmap_read(NODES "/has_cpu");
    if (!domains || hwloc_bitmap_weight(domains) < 2)
        return remote;
    FOR_EACH_BIT (domain, domains) {
        AUTO_FREE char *path = xasprintf(NODES "/node%d/cpulist", domain);
        AUTO_BITMAP its_cpus = bitmap_read(path);
        if (its_cpus && !hwloc_bitmap_intersects(its_cpus, cpus))
            hwloc_bitmap_set(remote, (unsigned)domain);
    }
    return remote;
}

/* The addresses are spread evenly. Each lies at another place within its stretch, since a program
 * may deal its pages to the domains in turn. */
static size_t choose_addresses(const struct address_map *map, uintptr_t *addresses)
{
    static const double GOLDEN_RATIO = 1.6180339887;
    uint64_t total = 0, passed = 0;
    FOR_EACH (range, map->data, map->data_count)
        total += range->end - range->start;
    size_t count = 0;
    FOR_EACH (range, map->data, map->data_count) {
        for (; count < SAMPLE_SIZE; count++) {
            double place = (double)count + fmod((double)count * GOLDEN_RATIO, 1);
            uint64_t address =
                range->start + (uint64_t)(place / SAMPLE_SIZE * (double)total) - passed;
            if (address >= range->end)
                break;
            addresses[count] = address;
        }
        passed += range->end - range->start;
    }
    return count;
}

void remote_pages_look(pid_t pid, const struct address_map *map,
                       hwloc_const_bitmap_t remote_domains, struct reading *reading)
{
    uintptr_t addresses[SAMPLE_SIZE];
    int domains[SAMPLE_SIZE];
    size_t count = choose_addresses(map, addresses);
    /* Given no targets, this call moves nothing, and only says where each page is. */
    if (syscall(SYS_move_pages, pid, count, addresses, NULL, domains, 0) < 0) {
        if (errno == EPERM || errno == ENOSYS)
            reading->traits |= TRAIT_LACKS_PAGE_PLACES;
        return;
    }
    int found = 0, remote = 0;
    for (size_t i = 0; i < count; i++) {
        found += domains[i] >= 0;
        remote += domains[i] >= 0 && hwloc_bitmap_isset(remote_domains, (unsigned)domains[i]);
    }
    if (found >= LEAST_FOUND)
        reading->figures[FIGURE_REMOTE_MEMORY] = (float)remote / (float)found;
}
