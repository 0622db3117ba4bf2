#include "hardware/discovery.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hardware/gpu_access.h"
#include "util/cgroup.h"

static void topology_destroy_on_return(hwloc_topology_t *topology)
{
    if (*topology)
        hwloc_topology_destroy(*topology);
}

#define AUTO_TOPOLOGY __attribute__((cleanup(topology_destroy_on_return))) hwloc_topology_t

/* hwloc's plugins take longer to load than discovery takes, and wake every GPU. Only a variable
 * keeps them out. */
static hwloc_topology_t create_without_plugins(void)
{
    static const char variable[] = "HWLOC_PLUGINS_PATH";
    AUTO_FREE char *saved = xstrdup_or_null(getenv(variable));
    hwloc_topology_t topology;
    setenv(variable, "", 1);
    if (hwloc_topology_init(&topology) < 0)
        abort(); /* it only allocates */
    if (saved)
        setenv(variable, saved, 1);
    else
        unsetenv(variable);
    return topology;
}

static hwloc_topology_t topology_create(bool with_devices)
{
    hwloc_topology_t topology = create_without_plugins();
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x20800
    /* Placement uses neither, and they take several files for each CPU. */
    flags |= HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS;
#endif
    hwloc_topology_set_flags(topology, flags);
    if (with_devices)
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    return topology;
}

static int read_topology(struct discovery *found, hwloc_topology_t topology, bool is_real,
                         const struct strlist *env, struct error *error)
{
    *found = (struct discovery){.hardware = hardware_from_topology(topology, error)};
    if (!found->hardware)
        return -1;
    found->hardware->cpu_quota = is_real ? cgroup_cpu_quota() : 0;
    SCOPED(gpu_devices) gpus = gpu_devices_find(topology);
    if (is_real)
        gpu_access_drop_withheld(&gpus, "");
    /* No driver's files lie under a file, so a described machine borrows none of this one's. */
    const char *root = is_real ? "" : "/dev/null";
    gpu_access_follow_runtime(&gpus, env, root);
    hardware_add_devices(found->hardware, topology, &gpus, root);
    found->allowed_cpus = hwloc_bitmap_dup(hwloc_topology_get_allowed_cpuset(topology));
    found->allowed_gpus = gpu_access_visible(&gpus, env, root);
    return 0;
}

hwloc_topology_t discover_topology(bool with_devices, struct error *error)
{
    hwloc_topology_t topology = topology_create(with_devices);
    /* On Linux it adds nothing that placement needs, and it visits every CPU to do so. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) == 0)
        return topology;
    fail(error, EXIT_INTERNAL, "hwloc cannot read this host's hardware: %s", strerror(errno));
    hwloc_topology_destroy(topology);
    return NULL;
}

bool discovery_is_real(void)
{
    return !getenv("HWLOC_XMLFILE") && !getenv("HWLOC_SYNTHETIC");
}

int discover_this_host(struct discovery *found, bool with_devices, const struct strlist *env,
                       struct error *error)
{
    AUTO_TOPOLOGY topology = discover_topology(with_devices, error);
    return topology ? read_topology(found, topology, discovery_is_real(), env, error) : -1;
}

/* hwloc would take hours over a description of millions of objects, so their product is checked. */
static double count_synthetic_pus(const char *description)
{
    double count = 1;
    int depth = 0;
    for (const char *c = description; *c; c++) {
        depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
        bool starts_count = c == description || c[-1] == ':' || c[-1] == ' ';
        if (depth == 0 && starts_count && *c >= '0' && *c <= '9')
            count *= (double)strtoul(c, NULL, 0);
    }
    return count;
}

static int load_synthetic(hwloc_topology_t topology, const char *description, struct error *error)
{
    enum { SYNTHETIC_PU_LIMIT = 8192 };
    if (count_synthetic_pus(description) > SYNTHETIC_PU_LIMIT)
        return fail(error, EXIT_USAGE,
                    "the topology \"%s\" has more hardware threads than the limit of %d",
                    description, SYNTHETIC_PU_LIMIT);
    if (hwloc_topology_set_synthetic(topology, description) == 0 &&
        hwloc_topology_load(topology) == 0)
        return 0;
    return fail(
        error, EXIT_USAGE,
        "the topology \"%s\" is neither a file nor a description that hwloc knows\n"
        "  give a file from `lstopo FILE.xml`, or levels down to pu: \"package:2 core:8 pu:2\"",
        description);
}

static int load_xml(hwloc_topology_t topology, const char *path, struct error *error)
{
    if (hwloc_topology_set_xml(topology, path) == 0 && hwloc_topology_load(topology) == 0)
        return 0;
    return fail(error, EXIT_USAGE,
                "%s is not an XML topology that this hwloc can read\n"
                "  write one on the machine with `lstopo FILE.xml`",
                path);
}

int discover_description(struct discovery *found, const char *description,
                         const struct strlist *env, struct error *error)
{
    AUTO_TOPOLOGY topology = topology_create(true);
    bool is_file = access(description, F_OK) == 0;
    if ((is_file ? load_xml : load_synthetic)(topology, description, error) < 0)
        return -1;
    return read_topology(found, topology, false, env, error);
}

void discovery_clear(struct discovery *found)
{
    hardware_destroy(found->hardware);
    hwloc_bitmap_free(found->allowed_cpus);
    hwloc_bitmap_free(found->allowed_gpus);
    *found = (struct discovery){0};
}
