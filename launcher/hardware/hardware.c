#include "hardware/hardware.h"

#include <limits.h>
#include <stdlib.h>

#include "hardware/bitmap.h"

enum { DEVICE_LIMIT = 1024 };

void hardware_destroy(struct hardware *hardware)
{
    if (!hardware)
        return;
    for (int i = 0; i < hardware->nic_count; i++)
        free(hardware->nics[i].name);
    free(hardware->nics);
    free(hardware->gpus);
    free(hardware->pus);
    free(hardware);
}

static void transfer_pu(struct wire *wire, struct pu *pu, int index)
{
    wire_int(wire, &pu->os_index, 0, BITMAP_LIMIT);
    wire_int(wire, &pu->numa_os_index, -1, BITMAP_LIMIT);
    for (int type = OBJECT_PACKAGE; type <= OBJECT_CORE; type++) {
        bool required = type == OBJECT_PACKAGE || type == OBJECT_CORE;
        wire_int(wire, &pu->object[type], required ? 0 : -1, BITMAP_LIMIT);
    }
    pu->object[OBJECT_HWTHREAD] = index;
}

static void transfer_locality(struct wire *wire, struct locality *locality, int pu_count)
{
    wire_int(wire, &locality->first, 0, pu_count - 1);
    wire_int(wire, &locality->last, locality->first, pu_count - 1);
}

static void transfer(struct wire *wire, struct hardware *hardware)
{
    wire_bool(wire, &hardware->restricted);
    wire_int(wire, &hardware->cpu_quota, 0, INT_MAX);
    WIRE_ARRAY(wire, hardware->pus, hardware->pu_count, BITMAP_LIMIT);
    wire->failed |= hardware->pu_count == 0;
    for (int i = 0; i < hardware->pu_count; i++)
        transfer_pu(wire, &hardware->pus[i], i);
    WIRE_ARRAY(wire, hardware->nics, hardware->nic_count, DEVICE_LIMIT);
    for (int i = 0; i < hardware->nic_count; i++) {
        transfer_locality(wire, &hardware->nics[i].locality, hardware->pu_count);
        wire_text(wire, &hardware->nics[i].name);
    }
    WIRE_ENUM(wire, &hardware->gpu_vendor, GPU_NONE, GPU_INTEL);
    WIRE_ARRAY(wire, hardware->gpus, hardware->gpu_count, DEVICE_LIMIT);
    for (int i = 0; i < hardware->gpu_count; i++) {
        transfer_locality(wire, &hardware->gpus[i].locality, hardware->pu_count);
        wire_int(wire, &hardware->gpus[i].nic, -1, hardware->nic_count - 1);
    }
}

void hardware_pack(const struct hardware *hardware, struct buffer *out)
{
    transfer(WIRE_TO(out), (struct hardware *)hardware);
}

struct hardware *hardware_unpack(struct wire *in)
{
    AUTO(hardware) *hardware = xcalloc(1, sizeof(*hardware));
    transfer(in, hardware);
    return in->failed ? NULL : TAKE(hardware);
}

hwloc_bitmap_t hardware_cpus_of(const struct hardware *hardware, hwloc_const_bitmap_t pus)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    FOR_EACH_BIT (pu, pus)
        hwloc_bitmap_set(cpus, (unsigned)hardware->pus[pu].os_index);
    return cpus;
}

hwloc_bitmap_t hardware_pus_of(const struct hardware *hardware, hwloc_const_bitmap_t cpus)
{
    hwloc_bitmap_t pus = hwloc_bitmap_alloc();
    for (int pu = 0; pu < hardware->pu_count; pu++)
        if (hwloc_bitmap_isset(cpus, (unsigned)hardware->pus[pu].os_index))
            hwloc_bitmap_set(pus, (unsigned)pu);
    return pus;
}

int hardware_quota_on(const struct hardware *hardware, hwloc_const_bitmap_t cpus)
{
    return hardware->cpu_quota < hwloc_bitmap_weight(cpus) ? hardware->cpu_quota : 0;
}

hwloc_bitmap_t hardware_objects_of(const struct hardware *hardware, hwloc_const_bitmap_t pus,
                                   enum object_type type)
{
    hwloc_bitmap_t objects = hwloc_bitmap_alloc();
    FOR_EACH_BIT (pu, pus)
        if (hardware->pus[pu].object[type] >= 0)
            hwloc_bitmap_set(objects, (unsigned)hardware->pus[pu].object[type]);
    return objects;
}

enum distance hardware_distance(const struct hardware *hardware, struct locality a,
                                struct locality b)
{
    if (a.first <= b.last && b.first <= a.last)
        return DISTANCE_LOCAL;
    /* Objects are runs of PUs, so one that touches both localities holds their facing ends. */
    const int *left = hardware->pus[a.last < b.last ? a.last : b.last].object;
    const int *right = hardware->pus[a.first > b.first ? a.first : b.first].object;
    if (left[OBJECT_PACKAGE] != right[OBJECT_PACKAGE])
        return DISTANCE_REMOTE;
    return left[OBJECT_NUMA] == right[OBJECT_NUMA] ? DISTANCE_SAME_NUMA : DISTANCE_SAME_PACKAGE;
}
