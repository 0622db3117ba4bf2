/* Cutting a pool of CPUs into equal shares that respect packages and NUMA domains. */
#include <stdlib.h>
#include <sys/param.h>

#include "layout/host_plan.h"

/* The pool's part of a package, or of a NUMA domain within one package. */
struct region {
    hwloc_bitmap_t cpus;
    int number;
    int package; /* its position among the packages */
    int shares;  /* how many it has given */
};

struct regions {
    struct region *items;
    int count;
};

struct division {
    hwloc_bitmap_t free;
    struct regions packages;
    struct regions domains;
    int size;
};

static void add_cpu(struct regions *regions, int cpu, int number, int package)
{
    struct region *last = regions->count ? &regions->items[regions->count - 1] : NULL;
    if (!last || last->number != number || last->package != package) {
        last = ARRAY_ADD(regions->items, regions->count);
        *last = (struct region){.cpus = hwloc_bitmap_alloc(), .number = number, .package = package};
    }
    hwloc_bitmap_set(last->cpus, (unsigned)cpu);
}

static struct division division_of(const struct view *view, hwloc_const_bitmap_t pool, int size)
{
    struct division division = {.free = hwloc_bitmap_dup(pool), .size = size};
    FOR_EACH_BIT (cpu, pool) {
        const int *object = view->hardware->pus[cpu].object;
        add_cpu(&division.packages, cpu, object[OBJECT_PACKAGE], 0);
        add_cpu(&division.domains, cpu, object[OBJECT_NUMA], division.packages.count - 1);
    }
    return division;
}

static void regions_clear(struct regions *regions)
{
    for (int i = 0; i < regions->count; i++)
        hwloc_bitmap_free(regions->items[i].cpus);
    free(regions->items);
}

static void division_clear(struct division *division)
{
    hwloc_bitmap_free(division->free);
    regions_clear(&division->packages);
    regions_clear(&division->domains);
}

/* Each of these finds CPUs for one more share in a package, or NULL. */
typedef hwloc_bitmap_t finder(struct division *division, int package);

static hwloc_bitmap_t within_one_domain(struct division *division, int package)
{
    struct region *best = NULL;
    FOR_EACH (domain, division->domains.items, division->domains.count)
        if (domain->package == package && (!best || domain->shares < best->shares) &&
            bitmap_count_common(division->free, domain->cpus) >= division->size)
            best = domain;
    if (!best)
        return NULL;
    best->shares++;
    return bitmap_take(division->free, best->cpus, division->size);
}

static hwloc_bitmap_t whole_regions(struct division *division, const struct regions *regions,
                                    int package)
{
    AUTO_BITMAP share = hwloc_bitmap_alloc();
    int missing = division->size;
    FOR_EACH (region, regions->items, regions->count) {
        if (region->package == package && hwloc_bitmap_weight(region->cpus) <= missing &&
            hwloc_bitmap_isincluded(region->cpus, division->free)) {
            hwloc_bitmap_or(share, share, region->cpus);
            missing -= hwloc_bitmap_weight(region->cpus);
        }
    }
    return missing ? NULL : bitmap_take(division->free, share, division->size);
}

static hwloc_bitmap_t neatly(struct division *division, int package)
{
    hwloc_bitmap_t share = within_one_domain(division, package);
    if (!share)
        share = whole_regions(division, &division->domains, package);
    if (!share && hwloc_bitmap_weight(division->packages.items[package].cpus) < division->size)
        share = whole_regions(division, &division->packages, 0);
    return share;
}

static hwloc_bitmap_t across_domains(struct division *division, int package)
{
    hwloc_const_bitmap_t cpus = division->packages.items[package].cpus;
    if (bitmap_count_common(division->free, cpus) < division->size)
        return NULL;
    return bitmap_take(division->free, cpus, division->size);
}

/* The packages take turns, until each has failed to give a share. */
static bool try_dividing(const struct view *view, hwloc_bitmap_t pool, int size, finder *find,
                         hwloc_bitmap_t *shares, int count)
{
    SCOPED(division) division = division_of(view, pool, size);
    int found = 0;
    for (int turn = 0, failures = 0; found < count && failures < division.packages.count; turn++) {
        shares[found] = find(&division, turn % division.packages.count);
        failures = shares[found] ? 0 : failures + 1;
        found += failures == 0;
    }
    if (found < count) {
        while (found > 0)
            hwloc_bitmap_free(shares[--found]);
        return false;
    }
    hwloc_bitmap_copy(pool, division.free);
    bitmaps_sort(shares, count);
    return true;
}

void divide_equally(const struct view *view, hwloc_bitmap_t pool, int most, hwloc_bitmap_t *shares,
                    int count)
{
    int size = MIN(hwloc_bitmap_weight(pool) / count, most);
    while (!try_dividing(view, pool, size, neatly, shares, count))
        size--;
}

void divide_by_size(const struct view *view, hwloc_bitmap_t pool, int size, hwloc_bitmap_t *shares,
                    int count)
{
    if (try_dividing(view, pool, size, neatly, shares, count) ||
        try_dividing(view, pool, size, across_domains, shares, count))
        return;
    for (int i = 0; i < count; i++)
        shares[i] = bitmap_take(pool, pool, size);
}
