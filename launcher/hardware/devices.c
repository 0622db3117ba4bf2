/* GPUs and NICs, told by their PCI identity. That needs no vendor's library, and counts a GPU once
 * however many drivers know it. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/topology.h"
#include "util/file.h"

enum {
    CLASS_INFINIBAND = 0x0207,
    CLASS_FABRIC = 0x0208,
    CLASS_VGA = 0x0300,
    CLASS_3D = 0x0302,
    CLASS_OTHER_DISPLAY = 0x0380,
    CLASS_ACCELERATOR = 0x1200,
};

enum {
    VENDOR_AMD = 0x1002,
    VENDOR_NVIDIA = 0x10de,
    VENDOR_MELLANOX = 0x15b3,
    VENDOR_CRAY = 0x17db,
    VENDOR_INTEL = 0x8086
};

enum { DEVICE_CONNECTX_7 = 0x1021 };

/* The console of many older servers. */
enum { DEVICE_AMD_ES1000 = 0x515e };

static enum gpu_vendor gpu_vendor_of(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    bool graphics = pci->class_id == CLASS_VGA || pci->class_id == CLASS_3D ||
                    pci->class_id == CLASS_OTHER_DISPLAY;
    if (pci->vendor_id == VENDOR_NVIDIA && graphics)
        return GPU_NVIDIA;
    if (pci->vendor_id == VENDOR_AMD && pci->device_id != DEVICE_AMD_ES1000 &&
        (graphics || pci->class_id == CLASS_ACCELERATOR))
        return GPU_AMD;
    /* Intel's graphics on bus 0 are those built into the processor. */
    if (pci->vendor_id == VENDOR_INTEL && graphics && pci->bus != 0)
        return GPU_INTEL;
    return GPU_NONE;
}

static uint64_t pci_address(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    return (uint64_t)pci->domain << 24 | (uint64_t)(pci->bus << 16 | pci->dev << 8 | pci->func);
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t first = pci_address(*(const hwloc_obj_t *)a);
    uint64_t second = pci_address(*(const hwloc_obj_t *)b);
    return (first > second) - (first < second);
}

/* A program computes with one vendor's GPUs. Of several, NVIDIA's are the likeliest. */
struct gpu_devices gpu_devices_find(hwloc_topology_t topology)
{
    struct gpu_devices gpus = {0};
    enum hwloc_type_filter_e filter = HWLOC_TYPE_FILTER_KEEP_NONE;
    hwloc_topology_get_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, &filter);
    if (filter != HWLOC_TYPE_FILTER_KEEP_NONE)
        gpus.machine = hwloc_get_root_obj(topology);
    for (enum gpu_vendor vendor = GPU_NVIDIA; vendor <= GPU_INTEL && !gpus.items; vendor++) {
        for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));) {
            if (gpu_vendor_of(device) == vendor) {
                *ARRAY_ADD(gpus.items, gpus.count) = device;
                gpus.vendor = vendor;
            }
        }
    }
    if (gpus.items)
        qsort(gpus.items, (size_t)gpus.count, sizeof(hwloc_obj_t), compare_addresses);
    return gpus;
}

void gpu_devices_clear(struct gpu_devices *gpus)
{
    free(gpus->items);
    *gpus = (struct gpu_devices){0};
}

enum network_grade { NO_NETWORK, ETHERNET, SOFT_RDMA, RDMA, FABRIC };

/* What the system calls a NIC: its RDMA device if it has one, else its interface. */
static hwloc_obj_t network_device_of(hwloc_obj_t device)
{
    hwloc_obj_t interface = NULL;
    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling) {
        if (child->type != HWLOC_OBJ_OS_DEVICE || !child->name)
            continue;
        if (child->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
            return child;
        if (child->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK && !interface)
            interface = child;
    }
    return interface;
}

/* Soft RoCE makes an RDMA device of any interface. It has no PCI entry, so hwloc misses it. Returns
 * its name, which the caller frees, or NULL. */
static char *soft_rdma_device_on(hwloc_obj_t interface, const char *root)
{
    AUTO_FREE char *pattern = xasprintf("%s/sys/class/infiniband/*/parent", root);
    SCOPED(strlist) files = paths_matching(pattern);
    for (int i = 0; i < files.count; i++) {
        AUTO_FREE char *parent = file_read_start(files.items[i]);
        if (parent && strcmp(strsep(&(char *){parent}, "\n"), interface->name) == 0)
            return xstrdup(basename(dirname(files.items[i])));
    }
    return NULL;
}

static bool is_infiniband_connectx_7(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    return device->type == HWLOC_OBJ_PCI_DEVICE && pci->class_id == CLASS_INFINIBAND &&
           pci->vendor_id == VENDOR_MELLANOX && pci->device_id == DEVICE_CONNECTX_7;
}

/* HGX B200 and B300 boards manage their NVSwitches through a ConnectX-7, whose ports are up but
 * lead to no other host. Only root may read its label; but it has four functions, and an adapter
 * two. */
static bool manages_nvswitches(hwloc_obj_t device)
{
    for (hwloc_obj_t other = device; other && is_infiniband_connectx_7(device);
         other = other->next_sibling)
        if (is_infiniband_connectx_7(other) && pci_address(other) == (pci_address(device) | 3))
            return true;
    return false;
}

/* A device that does not tell is taken to be up. */
static bool link_is_down(hwloc_obj_t named, const char *root)
{
    static const char active[] = "4";
    const char *first = hwloc_obj_get_info_by_name(named, "Port1State");
    const char *second = hwloc_obj_get_info_by_name(named, "Port2State");
    if (first)
        return strcmp(first, active) != 0 && (!second || strcmp(second, active) != 0);
    AUTO_FREE char *path = xasprintf("%s/sys/class/net/%s/operstate", root, named->name);
    AUTO_FREE char *state = file_read_start(path);
    return state && strstr(state, "down");
}

static enum network_grade grade_of(hwloc_obj_t device, const char *root)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    hwloc_obj_t named = network_device_of(device);
    if (!named || link_is_down(named, root) || manages_nvswitches(device))
        return NO_NETWORK;
    if (pci->class_id == CLASS_INFINIBAND || pci->class_id == CLASS_FABRIC ||
        pci->vendor_id == VENDOR_CRAY)
        return FABRIC;
    if (named->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
        return RDMA;
    AUTO_FREE char *soft = soft_rdma_device_on(named, root);
    return soft ? SOFT_RDMA : ETHERNET;
}

struct nic_device {
    hwloc_obj_t device;
    int gpus_served;
};

/* A management port is never the NIC to use, however near it is. */
static int find_fastest_nics(hwloc_topology_t topology, const char *root, struct nic_device **nics)
{
    int count = 0;
    enum network_grade best = ETHERNET;
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));) {
        enum network_grade grade = grade_of(device, root);
        if (grade < best)
            continue;
        count = grade > best ? 0 : count;
        best = grade;
        ARRAY_ADD(*nics, count)->device = device;
    }
    return count;
}

static struct locality locality_of(hwloc_topology_t topology, hwloc_obj_t device)
{
    hwloc_obj_t parent = hwloc_get_non_io_ancestor_obj(topology, device);
    while (parent->parent && hwloc_bitmap_iszero(parent->cpuset))
        parent = parent->parent;
    hwloc_obj_t first =
        hwloc_get_obj_inside_cpuset_by_type(topology, parent->cpuset, HWLOC_OBJ_PU, 0);
    int start = first ? (int)first->logical_index : 0;
    int count = hwloc_get_nbobjs_inside_cpuset_by_type(topology, parent->cpuset, HWLOC_OBJ_PU);
    return (struct locality){start, count > 0 ? start + count - 1 : start};
}

/* More for two devices on one PCI switch than for two that share only a package. */
static int common_ancestors(hwloc_obj_t a, hwloc_obj_t b)
{
    int count = 0;
    for (; a; a = a->parent)
        for (hwloc_obj_t ancestor = b; ancestor; ancestor = ancestor->parent)
            count += ancestor == a;
    return count;
}

/* GPUs take turns among NICs that are equally near. */
static int assign_nic(hwloc_obj_t gpu, struct nic_device *nics, int count)
{
    if (count == 0)
        return -1;
    int best = 0;
    for (int i = 1; i < count; i++) {
        int nearer =
            common_ancestors(gpu, nics[i].device) - common_ancestors(gpu, nics[best].device);
        if (nearer > 0 || (nearer == 0 && nics[i].gpus_served < nics[best].gpus_served))
            best = i;
    }
    nics[best].gpus_served++;
    return best;
}

void hardware_add_devices(struct hardware *hardware, hwloc_topology_t topology,
                          const struct gpu_devices *gpus, const char *root)
{
    AUTO_FREE struct nic_device *nics = NULL;
    int nic_count = find_fastest_nics(topology, root, &nics);
    for (int i = 0; i < nic_count; i++) {
        struct nic *nic = ARRAY_ADD(hardware->nics, hardware->nic_count);
        nic->locality = locality_of(topology, nics[i].device);
        hwloc_obj_t named = network_device_of(nics[i].device);
        char *soft = soft_rdma_device_on(named, root);
        nic->name = soft ? soft : xstrdup(named->name);
    }
    hardware->gpu_vendor = gpus->vendor;
    for (int i = 0; i < gpus->count; i++) {
        struct gpu *gpu = ARRAY_ADD(hardware->gpus, hardware->gpu_count);
        gpu->locality = locality_of(topology, gpus->items[i]);
        gpu->nic = assign_nic(gpus->items[i], nics, nic_count);
    }
}
