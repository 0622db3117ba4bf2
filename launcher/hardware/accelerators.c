/* Every rank asks this as it starts, so it reads a few small files, and does not load hwloc's I/O
 * devices, which takes many times as long. */
#include "hardware/accelerators.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/env.h"

/* These show accelerators that are not on the PCI bus, or whose bus a sandbox hides. */
static const char *const nvidia_files[] = {"nvidia*", "nvhost*", "nvgpu", NULL};
static const char *const other_files[] = {
    "kfd",        /* AMD */
    "dxg",        /* any GPU under WSL */
    "accel*",     /* Gaudi, TPU, and the kernel's class for accelerators */
    "hl[0-9]*",   /* Gaudi */
    "neuron*",    /* Trainium and Inferentia */
    "davinci*",   /* Ascend */
    "cambricon*", /* MLU */
    "mtgpu*",     /* MUSA */
    NULL,
};

enum {
    CLASS_UNCLASSIFIED = 0x00,
    CLASS_DISPLAY = 0x03,
    CLASS_SYSTEM = 0x08,
    CLASS_PROCESSOR = 0x0b,
    CLASS_ACCELERATOR = 0x12,
    CLASS_COPROCESSOR = 0x40,
    CLASS_OTHER = 0xff,
};

enum {
    VENDOR_NVIDIA = 0x10de,
    VENDOR_GOOGLE = 0x1ae0,
    VENDOR_AMAZON = 0x1d0f,
    VENDOR_INTEL = 0x8086
};

/* The screens of servers' management chips and of virtual machines. */
static bool makes_only_consoles(long vendor)
{
    static const long vendors[] = {
        0x1013, /* Cirrus */
        0x102b, /* Matrox */
        0x1234, /* QEMU */
        0x1414, /* Hyper-V */
        0x15ad, /* VMware */
        0x18ca, /* XGI */
        0x19e5, /* Huawei */
        0x1a03, /* ASPEED */
        0x1af4, /* virtio */
        0x1b36, /* QXL */
        0x80ee, /* VirtualBox */
        VENDOR_AMAZON,
    };
    for (size_t i = 0; i < LENGTH_OF(vendors); i++)
        if (vendors[i] == vendor)
            return true;
    return false;
}

/* -1 if it cannot be read. */
static long read_attribute(DIR *bus, const char *device, const char *attribute)
{
    AUTO_FREE char *path = xasprintf("%s/%s", device, attribute);
    AUTO_CLOSE int fd = openat(dirfd(bus), path, O_RDONLY | O_CLOEXEC);
    char text[16] = {0};
    return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtol(text, NULL, 16) : -1;
}

/* A driver may be loaded, and its files made, only at the first use. So the bus is read as well. */
static bool is_pci_accelerator(DIR *bus, const char *device, bool ignores_nvidia)
{
    if (ignores_nvidia && read_attribute(bus, device, "vendor") == VENDOR_NVIDIA)
        return false;
    long class = read_attribute(bus, device, "class");
    switch (class < 0 ? CLASS_ACCELERATOR : class >> 16) {
    case CLASS_ACCELERATOR:
    case CLASS_COPROCESSOR:
        return true;
    case CLASS_DISPLAY:
        return !makes_only_consoles(read_attribute(bus, device, "vendor"));
    case CLASS_PROCESSOR: /* Intel's are the encryption and queue engines of its Xeons. */
        return read_attribute(bus, device, "vendor") != VENDOR_INTEL;
    case CLASS_SYSTEM: /* Trainium */
        return read_attribute(bus, device, "vendor") == VENDOR_AMAZON;
    case CLASS_UNCLASSIFIED:
    case CLASS_OTHER: /* TPU */
        return read_attribute(bus, device, "vendor") == VENDOR_GOOGLE;
    default:
        return false;
    }
}

static bool is_device_file(DIR *folder, const char *name, bool ignores_nvidia)
{
    (void)folder;
    return env_matches(name, other_files) || (!ignores_nvidia && env_matches(name, nvidia_files));
}

/* A folder that is there but cannot be read may hold anything. */
static bool may_hold(const char *root, const char *name, bool ignores_nvidia,
                     bool (*is_wanted)(DIR *, const char *, bool))
{
    AUTO_FREE char *path = xasprintf("%s%s", root, name);
    DIR *folder = opendir(path);
    if (!folder)
        return errno != ENOENT;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.' && is_wanted(folder, entry->d_name, ignores_nvidia);
    closedir(folder);
    return found;
}

bool host_may_have_accelerator(const char *root, bool ignores_nvidia)
{
    return may_hold(root, "/dev", ignores_nvidia, is_device_file) ||
           may_hold(root, "/sys/bus/pci/devices", ignores_nvidia, is_pci_accelerator);
}
