#include "layout/inventory.h"

#include <stdlib.h>
#include <string.h>

struct machine *inventory_add_machine(struct inventory *inventory, const struct host *host)
{
    struct machine *machine = ARRAY_ADD(inventory->machines, inventory->machine_count);
    machine->host = *host;
    machine->host.name = xstrdup(host->name);
    return machine;
}

struct inventory *inventory_create(const struct host_set *hosts)
{
    struct inventory *inventory = xcalloc(1, sizeof(*inventory));
    for (int i = 0; i < hosts->count; i++)
        inventory_add_machine(inventory, &hosts->items[i]);
    return inventory;
}

void inventory_add_copy(struct inventory *inventory, const struct machine *model)
{
    struct machine *machine = inventory_add_machine(inventory, &model->host);
    machine->stands_for = xstrdup_or_null(model->stands_for);
    machine->given_cpus = hwloc_bitmap_dup(model->given_cpus);
    machine->given_gpus = hwloc_bitmap_dup(model->given_gpus);
    if (model->hardware)
        machine_describe(machine, model->hardware, model->allowed_cpus, model->allowed_gpus);
}

struct inventory *inventory_copy(const struct inventory *inventory)
{
    struct inventory *copy = xcalloc(1, sizeof(*copy));
    FOR_EACH (machine, inventory->machines, inventory->machine_count)
        inventory_add_copy(copy, machine);
    return copy;
}

int inventory_find(const struct inventory *inventory, const char *name)
{
    for (int i = 0; i < inventory->machine_count; i++)
        if (strcmp(inventory->machines[i].host.name, name) == 0)
            return i;
    return -1;
}

void inventory_destroy(struct inventory *inventory)
{
    if (!inventory)
        return;
    for (int i = 0; i < inventory->machine_count; i++) {
        free(inventory->machines[i].host.name);
        free(inventory->machines[i].stands_for);
        hwloc_bitmap_free(inventory->machines[i].given_cpus);
        hwloc_bitmap_free(inventory->machines[i].given_gpus);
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

static void replace(hwloc_bitmap_t *set, hwloc_const_bitmap_t with, hwloc_const_bitmap_t given)
{
    hwloc_bitmap_t copy = with ? hwloc_bitmap_dup(with) : hwloc_bitmap_alloc();
    if (given)
        hwloc_bitmap_and(copy, copy, given);
    hwloc_bitmap_free(*set);
    *set = copy;
}

void machine_describe(struct machine *machine, const struct hardware *hardware,
                      hwloc_const_bitmap_t allowed_cpus, hwloc_const_bitmap_t allowed_gpus)
{
    machine->hardware = hardware;
    replace(&machine->allowed_cpus, allowed_cpus, machine->given_cpus);
    replace(&machine->allowed_gpus, allowed_gpus, machine->given_gpus);
}
