#include "layout/inventory.h"

#include <stdlib.h>

struct inventory *inventory_create(const struct host_set *hosts)
{
    struct inventory *inventory = NEW(inventory, .machine_count = hosts->count);
    inventory->machines = xcalloc((size_t)hosts->count, sizeof(*inventory->machines));
    for (int i = 0; i < hosts->count; i++) {
        inventory->machines[i].host = hosts->items[i];
        inventory->machines[i].host.name = xstrdup(hosts->items[i].name);
    }
    return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
    if (!inventory)
        return;
    for (int i = 0; i < inventory->machine_count; i++) {
        free(inventory->machines[i].host.name);
        free(inventory->machines[i].stands_for);
        hwloc_bitmap_free(inventory->machines[i].allowed_cpus);
        hwloc_bitmap_free(inventory->machines[i].allowed_gpus);
    }
    for (int i = 0; i < inventory->kind_count; i++)
        hardware_destroy(inventory->kinds[i]);
    free(inventory->kinds);
    free(inventory->machines);
    free(inventory);
}

const struct hardware *inventory_add_kind(struct inventory *inventory, struct hardware *hardware)
{
    *ARRAY_ADD(inventory->kinds, inventory->kind_count) = hardware;
    return hardware;
}

static void replace(hwloc_bitmap_t *set, hwloc_const_bitmap_t with)
{
    hwloc_bitmap_t copy = with ? hwloc_bitmap_dup(with) : hwloc_bitmap_alloc();
    hwloc_bitmap_free(*set);
    *set = copy;
}

void machine_describe(struct machine *machine, const struct hardware *hardware,
                      hwloc_const_bitmap_t allowed_cpus, hwloc_const_bitmap_t allowed_gpus)
{
    machine->hardware = hardware;
    replace(&machine->allowed_cpus, allowed_cpus);
    replace(&machine->allowed_gpus, allowed_gpus);
}
