#include "probe/probed_rank.h"

#include <stdlib.h>
#include <string.h>

#include "hardware/binding.h"
#include "hardware/bitmap.h"
#include "hardware/discovery.h"
#include "hardware/gpu_access.h"
#include "hardware/gpu_mask.h"
#include "util/address.h"
#include "util/env.h"
#include "util/text.h"

static int look_at_cpus(struct probed_rank *probed, hwloc_topology_t topology, struct error *error)
{
    AUTO(hardware) *hardware = hardware_from_topology(topology, error);
    if (!hardware)
        return -1;
    AUTO_FREE char *affinity = binding_current_cpus();
    AUTO_BITMAP mask = bitmap_parse(affinity);
    AUTO_BITMAP pus = mask ? hardware_pus_of(hardware, mask) : NULL;
    if (!pus || hwloc_bitmap_iszero(pus))
        return fail(error, EXIT_INTERNAL, "a rank on %s has CPUs \"%s\", which hwloc does not know",
                    probed->host, affinity);
    AUTO_BITMAP cpus = hardware_cpus_of(hardware, pus);
    probed->seat.cpus = bitmap_text(cpus);
    probed->seat.restricted = hardware->restricted;
    probed->seat.pus = hwloc_bitmap_weight(pus) < hardware->pu_count ? bitmap_text(pus) : NULL;
    return 0;
}

/* As in the runtimes, a number that is repeated or out of range ends the list. */
static char *list_numbers(const int *numbers, int count)
{
    AUTO_BITMAP listed = hwloc_bitmap_alloc();
    struct buffer list = {0};
    for (int i = 0; i < count && numbers[i] >= 0; i++) {
        if (hwloc_bitmap_isset(listed, (unsigned)numbers[i]))
            break;
        hwloc_bitmap_set(listed, (unsigned)numbers[i]);
        buffer_printf(&list, "%s%d", i ? "," : "", numbers[i]);
    }
    return buffer_take(&list);
}

/* Takes the mask at its word, for a host on which hwloc finds no GPU. Returns NULL unless the mask
 * is all numbers. */
static char *believe_mask(const char *mask)
{
    SCOPED(strlist) entries = strlist_of_pieces(strcmp(mask, "NoDevFiles") == 0 ? "" : mask, ", ");
    AUTO_FREE int *numbers = xcalloc((size_t)entries.count, sizeof(*numbers));
    for (int i = 0; i < entries.count; i++)
        if (!text_to_int(entries.items[i], -1, BITMAP_LIMIT, &numbers[i]))
            return NULL;
    return list_numbers(numbers, entries.count);
}

/* A card with several tiles is listed once for each. */
static int place_among(const struct gpu_devices *all, const struct gpu_devices *usable, int index)
{
    int place = 0;
    while (place < all->count && all->items[place] != usable->items[index])
        place++;
    for (int earlier = 0; earlier < index; earlier++)
        place += usable->items[earlier] == usable->items[index];
    return place;
}

static void look_at_gpus(struct probed_rank *probed, hwloc_topology_t topology,
                         const struct strlist *env)
{
    SCOPED(gpu_devices) all = gpu_devices_find(topology);
    SCOPED(gpu_devices) usable = gpu_devices_find(topology);
    const char *root = discovery_is_real() ? "" : "/dev/null";
    if (discovery_is_real())
        gpu_access_drop_withheld(&usable, root);
    gpu_access_follow_runtime(&all, env, root);
    gpu_access_follow_runtime(&usable, env, root);
    AUTO_BITMAP places = hwloc_bitmap_alloc();
    for (int i = 0; i < usable.count; i++)
        hwloc_bitmap_set(places, (unsigned)place_among(&all, &usable, i));
    probed->usable_gpus = usable.count ? bitmap_text(places) : NULL;

    probed->seat.gpu_vendor = usable.count ? usable.vendor : GPU_NONE;
    enum gpu_vendor vendor;
    const char *variable = gpu_mask_find(env, &vendor);
    if (!variable)
        return;
    if (!usable.count)
        probed->seat.gpu_vendor = vendor;
    const char *mask = env_get(env, variable);
    bool names_parts = strstr(mask, "MIG-") || strchr(mask, '.');
    if (usable.count && !names_parts) {
        int count;
        AUTO_FREE int *visible = gpu_access_in_order(&usable, env, root, &count);
        for (int i = 0; i < count; i++)
            visible[i] = place_among(&all, &usable, visible[i]);
        probed->visible_gpus = list_numbers(visible, count);
    } else if (!(probed->visible_gpus = believe_mask(mask))) {
        probed->strange_mask = xasprintf("%s=%.200s", variable, mask);
    }
}

int probed_rank_take(struct probed_rank *probed, const struct strlist *env, struct error *error)
{
    if (!probed->host)
        probed->host = xstrdup(this_host_name());
    const char *threads = env_get(env, "OMP_NUM_THREADS");
    /* Further numbers are for nested regions. */
    AUTO_FREE char *outermost = threads ? xstrndup(threads, strcspn(threads, ",")) : NULL;
    text_to_int(outermost, 1, BITMAP_LIMIT, &probed->seat.threads);
    hwloc_topology_t topology = discover_topology(true, error);
    if (!topology)
        return -1;
    look_at_gpus(probed, topology, env);
    int status = look_at_cpus(probed, topology, error);
    hwloc_topology_destroy(topology);
    return status;
}

/* These lists are copied into the layout file unquoted, so they may hold only numbers. */
static void transfer_numbers(struct wire *wire, char **list)
{
    wire_optional_text(wire, list);
    if (*list && (*list)[strspn(*list, "0123456789,-")])
        wire->failed = true;
}

void probed_rank_transfer(struct wire *wire, struct probed_rank *probed)
{
    wire_int(wire, &probed->size, 1, RANK_LIMIT);
    wire_int(wire, &probed->rank, 0, RANK_LIMIT - 1);
    wire_text(wire, &probed->host);
    transfer_numbers(wire, &probed->seat.pus);
    transfer_numbers(wire, &probed->seat.cpus);
    wire_int(wire, &probed->seat.threads, 0, BITMAP_LIMIT);
    transfer_numbers(wire, &probed->usable_gpus);
    transfer_numbers(wire, &probed->visible_gpus);
    wire_bool(wire, &probed->seat.restricted);
    WIRE_ENUM(wire, &probed->seat.gpu_vendor, GPU_NONE, GPU_INTEL);
    wire_optional_text(wire, &probed->strange_mask);
}

void probed_rank_clear(struct probed_rank *probed)
{
    free(probed->host);
    seat_clear(&probed->seat);
    free(probed->usable_gpus);
    free(probed->visible_gpus);
    free(probed->strange_mask);
    *probed = (struct probed_rank){0};
}
