#include "hardware/gpu_access.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "hardware/gpu_mask.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

enum { TILE_LIMIT = 16 };

/* `folder`/0000:3b:00.0/`file` */
static char *device_path(const char *root, const char *folder, hwloc_obj_t gpu, const char *file)
{
    const struct hwloc_pcidev_attr_s *pci = &gpu->attr->pcidev;
    return xasprintf("%s%s/%04x:%02x:%02x.%x/%s", root, folder, (unsigned)pci->domain, pci->bus,
                     pci->dev, pci->func, file);
}

/* The word after `label` in a driver's file, or NULL. */
static char *read_word(const char *path, const char *label)
{
    AUTO_FREE char *content = file_read_start(path);
    const char *word = content ? text_after(content, label) : NULL;
    return word ? xstrndup(word, strcspn(word, " \t\n")) : NULL;
}

static char *ask_nvidia_driver(const char *root, hwloc_obj_t gpu, const char *label)
{
    AUTO_FREE char *path = device_path(root, "/proc/driver/nvidia/gpus", gpu, "information");
    return read_word(path, label);
}

/* The file through which programs reach the GPU; NULL if no driver has taken it. */
static char *device_file_of(enum gpu_vendor vendor, hwloc_obj_t gpu, const char *root)
{
    if (vendor == GPU_NVIDIA) {
        AUTO_FREE char *minor = ask_nvidia_driver(root, gpu, "Device Minor:");
        return minor ? xasprintf("%s/dev/nvidia%s", root, minor) : NULL;
    }
    AUTO_FREE char *pattern = device_path(root, "/sys/bus/pci/devices", gpu, "drm/renderD*");
    SCOPED(strlist) nodes = paths_matching(pattern);
    return nodes.count ? xasprintf("%s/dev/dri%s", root, strrchr(nodes.items[0], '/')) : NULL;
}

/* access() answers for device cgroups too, and unlike open() it does not wake the GPU. */
static bool is_usable(const char *device_file)
{
    return device_file && faccessat(AT_FDCWD, device_file, R_OK | W_OK, AT_EACCESS) == 0;
}

static int kfd_property(const char *properties, const char *label)
{
    int number = number_after(properties, label);
    return number == NO_NUMBER ? 0 : number;
}

/* The card of one of ROCm's nodes, or NULL for a CPU or a node that the job cannot open. */
static hwloc_obj_t card_of_kfd_node(const struct gpu_devices *cards, const char *folder,
                                    const char *root)
{
    AUTO_FREE char *path = path_join(folder, "properties");
    AUTO_FREE char *properties = file_read_start(path);
    if (!properties)
        return NULL;
    AUTO_FREE char *file =
        xasprintf("%s/dev/dri/renderD%d", root, kfd_property(properties, "\ndrm_render_minor"));
    /* The lowest three bits are the PCI function, or a partition's number. */
    int slot = kfd_property(properties, "\nlocation_id") >> 3;
    for (int i = 0; is_usable(file) && i < cards->count; i++) {
        const struct hwloc_pcidev_attr_s *pci = &cards->items[i]->attr->pcidev;
        if ((pci->bus << 5 | pci->dev) == slot &&
            (int)pci->domain == kfd_property(properties, "\ndomain"))
            return cards->items[i];
    }
    return NULL;
}

static void list_kfd_nodes(const struct gpu_devices *cards, const char *root,
                           struct gpu_devices *counted)
{
    for (int node = 0;; node++) {
        AUTO_FREE char *folder = xasprintf("%s/sys/class/kfd/kfd/topology/nodes/%d", root, node);
        if (access(folder, F_OK) < 0)
            return;
        hwloc_obj_t card = card_of_kfd_node(cards, folder, root);
        if (card)
            *ARRAY_ADD(counted->items, counted->count) = card;
    }
}

static bool is_listed(const struct gpu_devices *gpus, hwloc_obj_t gpu)
{
    for (int i = 0; i < gpus->count; i++)
        if (gpus->items[i] == gpu)
            return true;
    return false;
}

static int count_nvidia_files(const char *root)
{
    AUTO_FREE char *pattern = xasprintf("%s/dev/nvidia[0-9]*", root);
    SCOPED(strlist) files = paths_matching(pattern);
    int count = 0;
    for (int i = 0; i < files.count; i++)
        count += is_usable(files.items[i]);
    return count;
}

/* A sandbox such as gVisor shows neither the PCI bus nor the driver's folders under /proc, but it
 * has a device file for each GPU. Such a GPU is taken to be equally near to every core. */
static void add_sandboxed_gpus(struct gpu_devices *gpus, const char *root)
{
    for (int count = count_nvidia_files(root); count > 0; count--) {
        *ARRAY_ADD(gpus->items, gpus->count) = gpus->machine;
        gpus->vendor = GPU_NVIDIA;
    }
}

void gpu_access_drop_withheld(struct gpu_devices *gpus, const char *root)
{
    /* Only the first partition of an AMD card has the card's own device file. */
    SCOPED(gpu_devices) partitions = {0};
    if (gpus->vendor == GPU_AMD)
        list_kfd_nodes(gpus, root, &partitions);
    struct gpu_devices kept = {.vendor = gpus->vendor, .machine = gpus->machine};
    for (int i = 0; i < gpus->count; i++) {
        AUTO_FREE char *file = device_file_of(gpus->vendor, gpus->items[i], root);
        if (is_usable(file) || is_listed(&partitions, gpus->items[i]))
            *ARRAY_ADD(kept.items, kept.count) = gpus->items[i];
    }
    if (kept.count == 0 && kept.machine)
        add_sandboxed_gpus(&kept, root);
    gpu_devices_clear(gpus);
    *gpus = kept;
}

/* An XML file that was written with ROCm's library has an "rsmi" device for each partition. */
static int count_described_partitions(hwloc_obj_t card)
{
    int count = 0;
    for (hwloc_obj_t child = card->io_first_child; child; child = child->next_sibling)
        count += child->name && text_starts_with(child->name, "rsmi");
    return count > 0 ? count : 1;
}

/* An XML file may hold Level Zero's count. Otherwise the xe or the i915 driver lists the tiles. */
static int count_tiles(hwloc_obj_t card, const char *root)
{
    int tiles = 1;
    for (hwloc_obj_t child = card->io_first_child; child; child = child->next_sibling)
        if (text_to_int(hwloc_obj_get_info_by_name(child, "LevelZeroSubdevices"), 1, TILE_LIMIT,
                        &tiles))
            return tiles;
    for (const char *const *name = NAMES("tile[0-9]", "drm/card*/gt/gt[0-9]"); *name; name++) {
        AUTO_FREE char *pattern = device_path(root, "/sys/bus/pci/devices", card, *name);
        SCOPED(strlist) folders = paths_matching(pattern);
        if (folders.count > 0)
            return folders.count;
    }
    return tiles;
}

static int count_parts(enum gpu_vendor vendor, hwloc_obj_t card, const struct strlist *env,
                       const char *root)
{
    if (vendor == GPU_AMD)
        return count_described_partitions(card);
    return vendor == GPU_INTEL && gpu_mask_counts_tiles(env) ? count_tiles(card, root) : 1;
}

void gpu_access_follow_runtime(struct gpu_devices *gpus, const struct strlist *env,
                               const char *root)
{
    struct gpu_devices counted = {.vendor = gpus->vendor, .machine = gpus->machine};
    if (gpus->vendor == GPU_AMD)
        list_kfd_nodes(gpus, root, &counted);
    bool kernel_has_counted = counted.count > 0;
    for (int i = 0; !kernel_has_counted && i < gpus->count; i++)
        for (int parts = count_parts(gpus->vendor, gpus->items[i], env, root); parts > 0; parts--)
            *ARRAY_ADD(counted.items, counted.count) = gpus->items[i];
    gpu_devices_clear(gpus);
    *gpus = counted;
}

/* The GPU's UUID as the vendor's variable spells it, or NULL. An XML file may hold the UUID. */
static char *uuid_of(enum gpu_vendor vendor, hwloc_obj_t gpu, const char *root)
{
    for (hwloc_obj_t child = gpu->io_first_child; child; child = child->next_sibling) {
        const char *nvidia = hwloc_obj_get_info_by_name(child, "NVIDIAUUID");
        const char *amd = hwloc_obj_get_info_by_name(child, "AMDUUID");
        if (nvidia || amd)
            return nvidia ? xstrdup(nvidia) : xasprintf("GPU-%s", amd);
    }
    if (gpu->type != HWLOC_OBJ_PCI_DEVICE)
        return NULL;
    if (vendor == GPU_NVIDIA)
        return ask_nvidia_driver(root, gpu, "GPU UUID:");
    AUTO_FREE char *path = device_path(root, "/sys/bus/pci/devices", gpu, "unique_id");
    AUTO_FREE char *id = read_word(path, "");
    return id ? xasprintf("GPU-%s", id) : NULL;
}

/* GPUs as a runtime numbers them: positions in `gpus`, after the lists applied so far. */
struct numbering {
    const struct gpu_devices *gpus;
    const char *root;
    int *positions;
    int count;
};

/* The position that an index, or the start of a UUID, names; -1 if it names none or several. */
static int find_entry(const struct numbering *numbering, const char *entry)
{
    int index;
    if (text_to_int(entry, 0, INT_MAX, &index))
        return index < numbering->count ? numbering->positions[index] : -1;
    int found = -1;
    for (int i = 0; i < numbering->count; i++) {
        const struct gpu_devices *gpus = numbering->gpus;
        AUTO_FREE char *uuid =
            uuid_of(gpus->vendor, gpus->items[numbering->positions[i]], numbering->root);
        if (!uuid || strncasecmp(uuid, entry, strlen(entry)) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = numbering->positions[i];
    }
    return found;
}

/* As in the runtimes, an entry that names no GPU ends the list. */
static void apply_list(struct numbering *numbering, const char *list)
{
    if (!list)
        return;
    SCOPED(strlist) entries = strlist_of_pieces(list, ", ");
    int *positions = xcalloc((size_t)entries.count, sizeof(*positions));
    int count = 0;
    while (count < entries.count &&
           (positions[count] = find_entry(numbering, entries.items[count])) >= 0)
        count++;
    free(numbering->positions);
    numbering->positions = positions;
    numbering->count = count;
}

/* The GPU that an entry of Level Zero's mask shows, or -1. "1.0" is tile 0 of card 1, and is valid
 * only where cards are counted. */
static int find_intel_entry(const struct numbering *numbering, const char *entry, bool by_tile)
{
    AUTO_FREE char *head = xstrndup(entry, strcspn(entry, "."));
    int index;
    if (!text_to_int(head, 0, numbering->count - 1, &index))
        return -1;
    const char *dot = strchr(entry, '.');
    if (!dot)
        return index;
    int tile;
    return !by_tile && text_to_int(dot + 1, 0, TILE_LIMIT - 1, &tile) ? index : -1;
}

/* Level Zero ignores the order of its mask, and skips an entry that names no GPU. */
static void apply_intel_mask(struct numbering *numbering, const struct strlist *env)
{
    const char *mask = env_get(env, gpu_mask_name(GPU_INTEL));
    if (!mask || !*mask || strcmp(mask, "default") == 0)
        return;
    SCOPED(strlist) entries = strlist_of_pieces(mask, ", ");
    AUTO_BITMAP shown = hwloc_bitmap_alloc();
    for (int i = 0; i < entries.count; i++) {
        int gpu = find_intel_entry(numbering, entries.items[i], gpu_mask_counts_tiles(env));
        if (gpu >= 0)
            hwloc_bitmap_set(shown, (unsigned)gpu);
    }
    numbering->count = 0;
    FOR_EACH_BIT (gpu, shown)
        numbering->positions[numbering->count++] = gpu;
}

static void apply_variables(struct numbering *numbering, const struct strlist *env)
{
    const char *cuda = env_get(env, "CUDA_VISIBLE_DEVICES");
    const char *rocr = env_get(env, "ROCR_VISIBLE_DEVICES");
    const char *hip = env_get(env, "HIP_VISIBLE_DEVICES");
    switch (numbering->gpus->vendor) {
    case GPU_AMD:
        /* HIP's list counts within ROCR's, and HIP heeds CUDA's too. But schedulers set several of
         * them to the same, and mean it once. */
        hip = hip ? hip : cuda;
        apply_list(numbering, rocr);
        if (!rocr || (hip && strcmp(hip, rocr) != 0))
            apply_list(numbering, hip);
        break;
    case GPU_INTEL:
        apply_intel_mask(numbering, env);
        break;
    default:
        apply_list(numbering, cuda);
    }
}

int *gpu_access_in_order(const struct gpu_devices *gpus, const struct strlist *env,
                         const char *root, int *count)
{
    struct numbering numbering = {gpus, root, xcalloc((size_t)gpus->count, sizeof(int)),
                                  gpus->count};
    for (int i = 0; i < gpus->count; i++)
        numbering.positions[i] = i;
    apply_variables(&numbering, env);
    *count = numbering.count;
    return numbering.positions;
}

hwloc_bitmap_t gpu_access_visible(const struct gpu_devices *gpus, const struct strlist *env,
                                  const char *root)
{
    int count;
    AUTO_FREE int *positions = gpu_access_in_order(gpus, env, root, &count);
    hwloc_bitmap_t visible = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++)
        hwloc_bitmap_set(visible, (unsigned)positions[i]);
    return visible;
}
