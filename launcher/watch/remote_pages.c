#include "watch/remote_pages.h"
#include "util/proc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NODES "/sys/devices/system/node"

enum { SAMPLE_SIZE = 1024, LEAST_FOUND = 16, LARGEST_WALK = 1 << 30 };

struct page_count {
    double all, remote;
};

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
static size_t choose_addresses(const struct address_map *map, uint64_t total, uintptr_t *addresses)
{
    static const double GOLDEN_RATIO = 1.6180339887;
    uint64_t passed = 0;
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

/* Counts nothing if the pages that it finds stand for less than half of `resident`. That happens
 * where the kernel's NUMA balancing has marked pages, which hides them until they are next used. */
static struct page_count count_sample(pid_t pid, const struct address_map *map,
                                      hwloc_const_bitmap_t remote_domains, double resident)
{
    uint64_t total = 0;
    FOR_EACH (range, map->data, map->data_count)
        total += range->end - range->start;
    uintptr_t addresses[SAMPLE_SIZE];
    int domains[SAMPLE_SIZE];
    size_t count = choose_addresses(map, total, addresses);
    struct page_count pages = {0};
    /* Given no targets, this call moves nothing, and only says where each page is. */
    if (syscall(SYS_move_pages, pid, count, addresses, NULL, domains, 0) < 0)
        return pages;
    for (size_t i = 0; i < count; i++) {
        pages.all += domains[i] >= 0;
        pages.remote += domains[i] >= 0 && hwloc_bitmap_isset(remote_domains, (unsigned)domains[i]);
    }
    bool is_fair =
        pages.all >= LEAST_FOUND && pages.all / SAMPLE_SIZE * (double)total >= resident / 2;
    return is_fair ? pages : (struct page_count){0};
}

/* A line is "ADDRESS POLICY anon=PAGES ... N0=PAGES N1=PAGES". */
static struct page_count count_all(pid_t pid, hwloc_const_bitmap_t remote_domains)
{
    SCOPED(buffer) text = proc_read_file(pid, "numa_maps");
    struct page_count pages = {0};
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        char *field = strstr(line, " file=") ? NULL : strstr(line, " anon=");
        while (field && (field = strstr(field, " N"))) {
            unsigned domain = (unsigned)strtoul(field + strlen(" N"), &field, 10);
            double count = *field == '=' ? strtod(field + 1, &field) : 0;
            pages.all += count;
            pages.remote += hwloc_bitmap_isset(remote_domains, domain) ? count : 0;
        }
    }
    return pages;
}

/* To visit every page, the kernel holds up the program's calls of mmap(). So that is left for a
 * small program whose sample has failed. */
void remote_pages_look(pid_t pid, const struct address_map *map,
                       hwloc_const_bitmap_t remote_domains, struct reading *reading)
{
    double resident = (double)proc_read(pid).resident_pages * (double)sysconf(_SC_PAGESIZE);
    double private = fmin(resident, reading->figures[FIGURE_PRIVATE_MEMORY]);
    struct page_count pages = count_sample(pid, map, remote_domains, private);
    if (pages.all == 0 && resident <= LARGEST_WALK)
        pages = count_all(pid, remote_domains);
    if (pages.all > 0)
        reading->figures[FIGURE_REMOTE_MEMORY] = (float)(pages.remote / pages.all);
    if (pages.all == 0 && resident > LARGEST_WALK)
        reading->traits |= TRAIT_LACKS_PAGE_PLACES;
    else if (pages.all > 0)
        reading->traits &= ~TRAIT_LACKS_PAGE_PLACES;
}
