#include "layout/view.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

int view_position(const struct view *view, int pu, enum object_type type)
{
    const struct object_list *list = &view->objects[type];
    int position = list->count - 1;
    while (position >= 0 && list->items[position].number != view->hardware->pus[pu].object[type])
        position--;
    return position;
}

hwloc_bitmap_t view_pus_of(const struct view *view, hwloc_const_bitmap_t numbers,
                           enum object_type type)
{
    hwloc_bitmap_t pus = hwloc_bitmap_alloc();
    const struct object_list *list = &view->objects[type];
    for (int i = 0; i < list->count; i++)
        if (hwloc_bitmap_isset(numbers, (unsigned)list->items[i].number))
            hwloc_bitmap_or(pus, pus, list->items[i].pus);
    return pus;
}

hwloc_bitmap_t view_cover(const struct view *view, hwloc_const_bitmap_t pus, enum object_type type)
{
    AUTO_BITMAP touched = hardware_objects_of(view->hardware, pus, type);
    AUTO_BITMAP allowed = bitmap_common(pus, view->pus);
    hwloc_bitmap_t cover = view_pus_of(view, touched, type);
    hwloc_bitmap_or(cover, cover, allowed);
    return cover;
}

int view_usable_cpus(const struct view *view)
{
    int cpus = MIN(view->granted_cpus, view->cpu_count);
    return view->cpu_quota ? MIN(cpus, view->cpu_quota) : cpus;
}

static void list_objects(struct view *view, enum object_type type)
{
    struct object_list *list = &view->objects[type];
    FOR_EACH_BIT (pu, view->pus) {
        int number = view->hardware->pus[pu].object[type];
        if (number < 0)
            continue;
        if (list->count == 0 || list->items[list->count - 1].number != number)
            *ARRAY_ADD(list->items, list->count) = (struct object){number, hwloc_bitmap_alloc()};
        hwloc_bitmap_set(list->items[list->count - 1].pus, (unsigned)pu);
    }
}

/* Leaves out what the job reserves, or does not list. Returns how many CPUs that costs. */
static int narrow(struct view *view, const struct view_cache *cache)
{
    AUTO_BITMAP allowed = hwloc_bitmap_dup(view->pus);
    AUTO_BITMAP reserved = bitmap_parse(cache->reserved_cpus);
    AUTO_BITMAP listed = bitmap_parse(cache->pe_list);
    FOR_EACH_BIT (number, allowed) {
        const struct pu *pu = &view->hardware->pus[number];
        if ((reserved && hwloc_bitmap_isset(reserved, (unsigned)pu->os_index)) ||
            (listed && !hwloc_bitmap_isset(listed, (unsigned)pu->object[view->cpu_type])))
            hwloc_bitmap_clr(view->pus, (unsigned)number);
    }
    view->narrowed = view->machine->given_cpus || !hwloc_bitmap_isequal(view->pus, allowed);
    AUTO_BITMAP before = hardware_objects_of(view->hardware, allowed, view->cpu_type);
    AUTO_BITMAP after = hardware_objects_of(view->hardware, view->pus, view->cpu_type);
    return hwloc_bitmap_weight(before) - hwloc_bitmap_weight(after);
}

static struct view *view_create(const struct machine *machine, const struct view_cache *cache)
{
    struct view *view = NEW(view, .machine = machine, .hardware = machine->hardware);
    view->pus = hardware_pus_of(machine->hardware, machine->allowed_cpus);
    view->cpu_type = cache->hwtcpus ? OBJECT_HWTHREAD : OBJECT_CORE;
    int forgone = narrow(view, cache);
    for (enum object_type type = OBJECT_NODE; type < OBJECT_TYPE_COUNT; type++)
        list_objects(view, type);

    const struct object_list *cpus = &view->objects[view->cpu_type];
    view->cpus = hwloc_bitmap_alloc();
    for (int i = 0; i < cpus->count; i++)
        hwloc_bitmap_set(view->cpus, (unsigned)hwloc_bitmap_first(cpus->items[i].pus));
    view->cpu_count = cpus->count;
    int granted = machine->given_cpus ? 0 : machine->host.granted_cpus;
    view->granted_cpus = granted ? MAX(1, granted - forgone) : cpus->count;
    view->cpu_quota = hardware_quota_on(machine->hardware, machine->allowed_cpus);
    view->largest_share = machine->host.cpus_per_slot ? machine->host.cpus_per_slot : cpus->count;

    view->gpus = hwloc_bitmap_dup(machine->allowed_gpus);
    hwloc_bitmap_clr_range(view->gpus, (unsigned)machine->hardware->gpu_count, -1);
    view->gpu_count = hwloc_bitmap_weight(view->gpus);
    return view;
}

static void view_destroy(void *subject)
{
    struct view *view = subject;
    for (int type = 0; type < OBJECT_TYPE_COUNT; type++) {
        for (int i = 0; i < view->objects[type].count; i++)
            hwloc_bitmap_free(view->objects[type].items[i].pus);
        free(view->objects[type].items);
    }
    hwloc_bitmap_free(view->pus);
    hwloc_bitmap_free(view->cpus);
    hwloc_bitmap_free(view->gpus);
    free(view);
}

static int compare_machines(const void *first, const void *second)
{
    const struct machine *a = ((const struct view *)first)->machine;
    const struct machine *b = ((const struct view *)second)->machine;
    if (a->hardware != b->hardware)
        return (uintptr_t)a->hardware < (uintptr_t)b->hardware ? -1 : 1;
    if (a->host.granted_cpus != b->host.granted_cpus)
        return a->host.granted_cpus - b->host.granted_cpus;
    if (a->host.cpus_per_slot != b->host.cpus_per_slot)
        return a->host.cpus_per_slot - b->host.cpus_per_slot;
    if (!a->given_cpus != !b->given_cpus)
        return a->given_cpus ? 1 : -1;
    int order = hwloc_bitmap_compare(a->allowed_cpus, b->allowed_cpus);
    return order ? order : hwloc_bitmap_compare(a->allowed_gpus, b->allowed_gpus);
}

struct view_cache view_cache_for(const struct placement *placement)
{
    return (struct view_cache){.hwtcpus = placement->map_by.hwtcpus,
                               .reserved_cpus = placement->reserved_cpus,
                               .pe_list = placement->layout ? NULL : placement->map_by.pe_list};
}

const struct view *view_of(struct view_cache *cache, const struct machine *machine)
{
    if (!machine->hardware)
        return NULL;
    struct view **known = tfind(&(struct view){.machine = machine}, &cache->tree, compare_machines);
    if (known)
        return *known;
    struct view *view = view_create(machine, cache);
    tsearch(view, &cache->tree, compare_machines);
    return view;
}

void view_cache_clear(struct view_cache *cache)
{
    tdestroy(TAKE(cache->tree), view_destroy);
}
