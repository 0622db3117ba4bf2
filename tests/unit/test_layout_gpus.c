/* GPUs and NICs: finding them, what the job may use, and who gets which. */
#include <stdlib.h>

#include "hardware/discovery.h"
#include "hardware/gpu_access.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

#include "layout_fixture.h"

#define ONE_EACH "placement: {gpus_per_rank: 1}"
#define NVIDIA "0302 [10de:20b0]"
#define AMD "1200 [1002:74a1]"
#define INTEL "0380 [8086:0bd5]"

TEST(auto_puts_each_rank_next_to_its_gpus)
{
    assert_plan(four_gpus, ONE_EACH, "a:6-11/0 a:0-5/1 a:18-23/2 a:12-17/3");
    assert_plan(four_gpus, "ranks: 2, " ONE_EACH, "a:6-11/0 a:18-23/2");
    assert_plan(four_gpus, "placement: {gpus_per_rank: 2}", "a:0-11/0,1 a:12-23/2,3");
    assert_plan(four_gpus, "ranks: 2, placement: {gpus_per_rank: 1, cpus_per_rank: 8}",
                "a:0-7/0 a:12-19/2");
    assert_plan(four_gpus, "hosts: 'a:1,b:8', placement: {gpus_per_rank: 2}",
                "a:0-11/0,1 b:0-11/0,1 b:12-23/2,3");
}

TEST(gpus_next_to_allowed_cores_come_first)
{
    SCOPED(scene) scene = scene_of(four_gpus, "ranks: 2, " ONE_EACH);
    scene_allow(&scene, 0, "12-23");
    assert_string_equal(scene_plan(&scene), "a:18-23/2 a:12-17/3");
    scene_allow(&scene, 0, "0-3");
    assert_string_equal(scene_plan(&scene), "a:2-3/0 a:0-1/1");
}

TEST(explicit_policies_take_the_nearest_free_gpu)
{
    assert_plan(four_gpus, "placement: {map_by: numa, gpus_per_rank: 1}",
                "a:0-5/1 a:6-11/0 a:12-17/3 a:18-23/2");
    assert_plan(four_gpus, "ranks: 3, placement: {map_by: core, gpus_per_rank: 1}",
                "a:0/1 a:1/0 a:2/2");
    assert_plan(four_gpus, "ranks: 3, placement: {map_by: 'slot:pe=3', gpus_per_rank: 1}",
                "a:0-2/1 a:3-5/2 a:6-8/0");
}

TEST(the_mask_puts_a_ranks_gpus_where_local_rank_finds_them)
{
    SCOPED(scene) node = scene_of(four_gpus, "ranks: 2, " ONE_EACH);
    scene_plan(&node);
    assert_string_equal(node.layout->ranks[0].seat->visible_gpus, "0,2,1,3");
    assert_string_equal(node.layout->ranks[1].seat->visible_gpus, "0,2,1,3");
    assert_int_equal(node.layout->ranks[1].seat->gpu_vendor, GPU_NVIDIA);

    SCOPED(scene) own = scene_of(four_gpus, "placement: {gpus_per_rank: 2, gpu_mask: rank}");
    scene_plan(&own);
    assert_string_equal(own.layout->ranks[1].seat->visible_gpus, "2,3");
}

/* `expected` has each rank as OWN/VISIBLE. `warning` is a part of the warning, or NULL for none. */
static void assert_lists(enum gpu_vendor vendor, const char *yaml, const char *expected,
                         const char *warning)
{
    SCOPED(scene) scene = scene_of(four_gpus, yaml);
    ((struct hardware *)scene.inventory->machines[0].hardware)->gpu_vendor = vendor;
    scene_plan(&scene);
    SCOPED(buffer) lists = {0};
    FOR_EACH (rank, scene.layout->ranks, scene.layout->rank_count)
        buffer_printf(&lists, "%s%s/%s", lists.length ? " " : "", rank->seat->gpus,
                      rank->seat->visible_gpus);
    assert_string_equal(buffer_text(&lists), expected);
    assert_contains(scene.layout->warning ? scene.layout->warning : "all is well",
                    warning ? warning : "all is well");
}

TEST(several_gpus_can_start_at_the_local_rank)
{
    const char *yaml = "placement: {gpus_per_rank: 2, gpu_mask: local_rank}";
    assert_lists(GPU_NVIDIA, yaml, "0,1/0,1,2,3 2,3/0,2,3,1", NULL);
    assert_lists(GPU_INTEL, yaml, "0,1/0,1,2,3 2,3/0,2,3", NULL);
}

TEST(intel_gpus_ascend_with_the_local_rank)
{
    assert_lists(GPU_INTEL, "ranks: 2, " ONE_EACH, "0/0,2,3 2/0,2,3", NULL);
    assert_lists(GPU_INTEL, "placement: {gpus_per_rank: 2}", "0,1/0,1,2,3 2,3/0,1,2,3", NULL);
    const char *all = "0/0,1,2,3 1/0,1,2,3 2/0,1,2,3 3/0,1,2,3";
    assert_lists(GPU_INTEL, "placement: {map_by: numa, gpus_per_rank: 1}", all, NULL);
    assert_lists(GPU_INTEL, "placement: {rank_by: package, gpus_per_rank: 1}", all, NULL);
    assert_lists(GPU_INTEL, "placement: {map_by: numa, gpus_per_rank: 1, gpu_mask: rank}",
                 "1/1 0/0 3/3 2/2", NULL);
    assert_lists(GPU_INTEL, "ranks: 5, placement: {gpus_per_rank: 1, oversubscribe: true}",
                 "0/0,1,2,3 1/0,1,2,3 2/0,1,2,3 3/0,1,2,3 0/0,1,2,3", "modulo 4");
}

TEST(an_intel_gpu_that_is_listed_out_of_order_is_shown_alone)
{
    assert_lists(GPU_INTEL, "placement: {gpus: [1, 3]}", "1/1,3 3/1,3", NULL);
    assert_lists(GPU_INTEL, "placement: {gpus: [2, 0]}", "2/2,3 0/0",
                 "local rank 1 on a sees only its own GPUs");
}

TEST(a_role_without_gpus_gets_cores_too)
{
    SCOPED(scene)
    scene = scene_of(four_gpus, "roles: {ps: {ranks: 1}, worker: {ranks: 4, " ONE_EACH "}}");
    assert_string_equal(scene_plan(&scene), "a:4-5,10-11 a:6-9/0 a:0-3/1 a:18-21/2 a:12-15/3");
    assert_string_equal(scene.layout->ranks[1].seat->visible_gpus, "1,0,2,3");
    assert_contains(scene.layout->warning, "so local rank 4 cannot use LOCAL_RANK");
}

TEST(too_few_gpus_are_refused_unless_oversubscribed)
{
    assert_refused(four_gpus, "ranks: 3, placement: {gpus_per_rank: 2}",
                   "3 ranks of 2 GPUs need 6 GPUs, but a has 4");
    assert_refused("core:2 pu:1", ONE_EACH, "1 rank needs 1 GPU, but a has 0");
    assert_refused(four_gpus, "placement: {gpus_per_rank: 5, oversubscribe: true}",
                   "needs 5 GPUs, but a has 4");
    assert_plan(four_gpus, "ranks: 2, placement: {gpus_per_rank: 4, oversubscribe: true}",
                "a:0-11/0,1,2,3 a:12-23/0,1,2,3");
}

TEST(the_nearest_nic_is_of_the_fastest_network)
{
    SCOPED(scene) scene = scene_of(four_gpus, "ranks: 4");
    scene_plan(&scene);
    assert_string_equal(scene.layout->ranks[0].seat->nic, "mlx5_0");
    assert_string_equal(scene.layout->ranks[2].seat->nic, "mlx5_1");
}

/* The example machine, with devices of another PCI type in place of its GPUs. */
static hwloc_topology_t machine_with(const char *pci_type)
{
    SCOPED(buffer) xml = {0};
    assert_int_equal(file_read(four_gpus, 1 << 20, &xml, &(struct error){0}), 0);
    for (char *found = xml.data; (found = strstr(found, NVIDIA)); found++)
        memcpy(found, pci_type, sizeof(NVIDIA) - 1);
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    hwloc_topology_set_xmlbuffer(topology, xml.data, (int)xml.length + 1);
    assert_int_equal(hwloc_topology_load(topology), 0);
    return topology;
}

/* With a `root`, the drivers' files are looked for there. `variables` lie between blanks. */
static void assert_visible(const char *pci_type, const char *root, const char *variables,
                           const char *expected)
{
    hwloc_topology_t topology = machine_with(pci_type);
    SCOPED(gpu_devices) gpus = gpu_devices_find(topology);
    if (root)
        gpu_access_drop_withheld(&gpus, root);
    SCOPED(strlist) env = {0};
    strlist_split(&env, variables, " ");
    AUTO_BITMAP visible = gpu_access_visible(&gpus, &env, root ? root : "/nonexistent");
    AUTO_FREE char *text = bitmap_text(visible);
    assert_string_equal(text, expected);
    hwloc_topology_destroy(topology);
}

TEST(only_gpus_that_compute_are_counted)
{
    assert_visible(NVIDIA, NULL, "", "0-3");
    assert_visible("0300 [10de:2684]", NULL, "", "0-3");
    assert_visible(AMD, NULL, "", "0-3");
    assert_visible(INTEL, NULL, "", "0-3");
    assert_visible("0300 [102b:0522]", NULL, "", "");
    assert_visible("0300 [1002:515e]", NULL, "", "");
    assert_visible("0680 [10de:1af1]", NULL, "", "");
}

TEST(each_vendor_has_its_own_variables)
{
    assert_visible(NVIDIA, NULL, "CUDA_VISIBLE_DEVICES=3,1 ROCR_VISIBLE_DEVICES=0", "1,3");
    assert_visible(NVIDIA, NULL, "CUDA_VISIBLE_DEVICES=", "");
    assert_visible(NVIDIA, NULL, "CUDA_VISIBLE_DEVICES=2,-1,0", "2");
    assert_visible(NVIDIA, NULL, "CUDA_VISIBLE_DEVICES=NoDevFiles", "");
    assert_visible(AMD, NULL, "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1", "3");
    assert_visible(AMD, NULL, "ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3", "2-3");
    assert_visible(AMD, NULL, "CUDA_VISIBLE_DEVICES=1", "1");
    assert_visible(INTEL, NULL, "ZE_AFFINITY_MASK=0,2 CUDA_VISIBLE_DEVICES=1", "0,2");
}

static void put_file(const char *root, const char *folder, const char *name, const char *content)
{
    AUTO_FREE char *parent = path_join(root, folder);
    assert_int_equal(make_folders(parent, &(struct error){0}), 0);
    AUTO_FREE char *path = path_join(parent, name);
    FILE *out = fopen(path, "we");
    assert_non_null(out);
    fputs(content, out);
    fclose(out);
}

static void remove_tree(char *root)
{
    SCOPED(buffer) said = {0};
    struct program_call remove = {
        .argv = (char *[]){"rm", "-r", root, NULL}, .time_limit = 60, .out = &said, .err = &said};
    assert_int_equal(program_run(&remove, &(struct error){0}), 0);
}

/* The PCI bus of each GPU that the runtime shows, in its order. */
static void assert_counted(const char *pci_type, const char *root, const char *variables,
                           const char *expected)
{
    hwloc_topology_t topology = machine_with(pci_type);
    SCOPED(strlist) env = {0};
    strlist_split(&env, variables, " ");
    SCOPED(gpu_devices) gpus = gpu_devices_find(topology);
    gpu_access_follow_runtime(&gpus, &env, root);
    AUTO_BITMAP visible = gpu_access_visible(&gpus, &env, root);
    SCOPED(buffer) buses = {0};
    FOR_EACH_BIT (gpu, visible)
        buffer_printf(&buses, "%s%x", buses.length ? " " : "", gpus.items[gpu]->attr->pcidev.bus);
    assert_string_equal(buffer_text(&buses), expected);
    hwloc_topology_destroy(topology);
}

/* Node 0 is a CPU, the card on bus 11 has two partitions, and that on bus 81 is withheld. */
TEST(amd_gpus_are_numbered_as_the_kernels_compute_nodes)
{
    char root[] = "/tmp/dlaunch-gpus-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_counted(AMD, root, "", "11 41 81 c1");
    const int locations[] = {0, 0xc100, 0x8100, 0x1100, 0x1101, 0x4100};
    for (int node = 0; node < 6; node++) {
        AUTO_FREE char *folder = xasprintf("sys/class/kfd/kfd/topology/nodes/%d", node);
        AUTO_FREE char *facts =
            xasprintf("cpu_cores_count 0\nlocation_id %d\ndomain 0\ndrm_render_minor %d\n",
                      locations[node], node ? 127 + node : 0);
        put_file(root, folder, "properties", facts);
    }
    for (const char *const *file = NAMES("renderD128", "renderD130", "renderD131", "renderD132");
         *file; file++)
        put_file(root, "dev/dri", *file, "");
    assert_counted(AMD, root, "", "c1 11 11 41");
    assert_counted(AMD, root, "ROCR_VISIBLE_DEVICES=0,3", "c1 41");
    assert_counted(NVIDIA, root, "", "11 41 81 c1");
    /* No card's own device file is among those that can be opened. */
    assert_visible(AMD, root, "", "0-2");
    remove_tree(root);
}

TEST(each_intel_tile_is_a_gpu_unless_the_caller_counts_cards)
{
    char root[] = "/tmp/dlaunch-gpus-XXXXXX";
    assert_non_null(mkdtemp(root));
    put_file(root, "sys/bus/pci/devices/0000:11:00.0/drm/card0/gt", "gt0", "");
    put_file(root, "sys/bus/pci/devices/0000:11:00.0/drm/card0/gt", "gt1", "");
    put_file(root, "sys/bus/pci/devices/0000:81:00.0", "tile0", "");
    put_file(root, "sys/bus/pci/devices/0000:81:00.0", "tile1", "");
    assert_counted(INTEL, root, "", "11 11 41 81 81 c1");
    assert_counted(INTEL, root, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "11 41 81 c1");
    assert_counted(INTEL, root, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ZE_AFFINITY_MASK=0.0", "11");
    assert_counted(INTEL, root, "ZE_AFFINITY_MASK=2.1,0.0,0.1", "11 81");
    assert_counted(INTEL, root, "ZE_FLAT_DEVICE_HIERARCHY=FLAT ZE_AFFINITY_MASK=0.0,2", "41");
    assert_counted(INTEL, root, "ZE_FLAT_DEVICE_HIERARCHY=FLAT", "11 11 41 81 81 c1");
    assert_counted(INTEL, root, "ZE_FLAT_DEVICE_HIERARCHY=FLAT ZE_AFFINITY_MASK=1,4", "11 81");
    remove_tree(root);
}

TEST(level_zero_ignores_the_order_of_its_mask)
{
    hwloc_topology_t topology = machine_with(INTEL);
    SCOPED(gpu_devices) gpus = gpu_devices_find(topology);
    SCOPED(strlist) env = strlist_of_pieces("ZE_AFFINITY_MASK=3,9,1,3", " ");
    int count;
    AUTO_FREE int *order = gpu_access_in_order(&gpus, &env, "/nonexistent", &count);
    assert_int_equal(count, 2);
    assert_memory_equal(order, ((int[]){1, 3}), 2 * sizeof(int));
    hwloc_topology_destroy(topology);
}

#define NIC(address, type, name, kind, facts)                                                      \
    "<object type=\"PCIDev\" pci_busid=\"0000:" address "\" pci_type=\"" type " [0000:0000] 00\">" \
    "<object type=\"OSDev\" name=\"" name "\" osdev_type=\"" kind "\">" facts "</object></object>"
#define STATE(state) "<info name=\"Port1State\" value=\"" state "\"/>"
#define CONNECTX_7(address, name, state) NIC(address, "0207 [15b3:1021]", name, "3", STATE(state))
#define ETHERNET(address, name) NIC(address, "0200 [8086:1572]", name, "2", "")

static hwloc_topology_t machine_of(const char *devices)
{
#define SETS "cpuset=\"0x1\" complete_cpuset=\"0x1\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
    AUTO_FREE char *xml =
        xasprintf("<topology version=\"2.0\"><object type=\"Machine\" " SETS
                  " allowed_cpuset=\"0x1\" allowed_nodeset=\"0x1\">"
                  "<object type=\"NUMANode\" os_index=\"0\" " SETS
                  "/><object type=\"PU\" os_index=\"0\" " SETS "/>%s</object></topology>",
                  devices);
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1);
    assert_int_equal(hwloc_topology_load(topology), 0);
    return topology;
}

#define PARTITION(name) "<object type=\"OSDev\" name=\"" name "\" osdev_type=\"1\"/>"
#define AMD_CARD(address, devices)                                                                 \
    "<object type=\"PCIDev\" pci_busid=\"0000:" address "\" pci_type=\"" AMD                       \
    " [0000:0000] 00\">" devices "</object>"

TEST(a_description_counts_each_amd_partition)
{
    hwloc_topology_t topology = machine_of(
        AMD_CARD("05:00.0", PARTITION("rsmi0") PARTITION("rsmi1") PARTITION("renderD128"))
            AMD_CARD("06:00.0", PARTITION("renderD136")));
    SCOPED(gpu_devices) gpus = gpu_devices_find(topology);
    gpu_access_follow_runtime(&gpus, &(struct strlist){0}, "/nonexistent");
    assert_int_equal(gpus.count, 3);
    assert_ptr_equal(gpus.items[0], gpus.items[1]);
    hwloc_topology_destroy(topology);
}

TEST(a_sandbox_shows_nvidia_gpus_only_as_device_files)
{
    char root[] = "/tmp/dlaunch-gpus-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (const char *const *file = NAMES("nvidiactl", "nvidia-uvm", "nvidia3", "nvidia12"); *file;
         file++)
        put_file(root, "dev", *file, "");
    hwloc_topology_t topology = machine_of(ETHERNET("06:00.0", "eth0"));
    SCOPED(gpu_devices) gpus = gpu_devices_find(topology);
    gpu_access_drop_withheld(&gpus, root);
    gpu_access_follow_runtime(&gpus, &(struct strlist){0}, root);
    AUTO(hardware) *hardware = hardware_from_topology(topology, &(struct error){0});
    hardware_add_devices(hardware, topology, &gpus, root);
    assert_int_equal(hardware->gpu_vendor, GPU_NVIDIA);
    assert_int_equal(hardware->gpu_count, 2);
    hwloc_topology_destroy(topology);

    assert_visible(NVIDIA, root, "CUDA_VISIBLE_DEVICES=1", "1");
    assert_visible(NVIDIA, root, "CUDA_VISIBLE_DEVICES=GPU-5e", "");
    remove_tree(root);
}

static void assert_nics(const char *devices, const char *root, const char *expected)
{
    hwloc_topology_t topology = machine_of(devices);
    AUTO(hardware) *hardware = hardware_from_topology(topology, &(struct error){0});
    hardware_add_devices(hardware, topology, &(struct gpu_devices){0}, root);
    SCOPED(buffer) names = {0};
    for (int i = 0; i < hardware->nic_count; i++)
        buffer_printf(&names, "%s%s", i ? " " : "", hardware->nics[i].name);
    assert_string_equal(buffer_text(&names), expected);
    hwloc_topology_destroy(topology);
}

TEST(a_nic_is_up_and_leads_to_other_hosts)
{
    char root[] = "/tmp/dlaunch-nics-XXXXXX";
    assert_non_null(mkdtemp(root));
    put_file(root, "sys/class/net/eth0", "operstate", "down\n");
    put_file(root, "sys/class/net/eth1", "operstate", "up\n");
    assert_nics(CONNECTX_7("05:00.0", "a", "4") CONNECTX_7("05:00.1", "b", "1")
                    CONNECTX_7("06:00.0", "c", "4"),
                root, "a c");
    assert_nics(CONNECTX_7("05:00.0", "a", "1") ETHERNET("06:00.0", "eth0")
                    ETHERNET("06:00.1", "eth1"),
                root, "eth1");
    assert_nics(CONNECTX_7("05:00.0", "a", "4") CONNECTX_7("05:00.1", "b", "4")
                    CONNECTX_7("05:00.2", "c", "4") CONNECTX_7("05:00.3", "d", "4")
                        NIC("07:00.0", "0200 [15b3:1023]", "roce", "3", STATE("4")),
                root, "roce");
    remove_tree(root);
}

/* The drivers know all four GPUs, but the container has device files for the last two only. */
TEST(numbers_count_only_the_gpus_that_can_be_opened)
{
    char root[] = "/tmp/dlaunch-gpus-XXXXXX";
    assert_non_null(mkdtemp(root));
    const char *buses[] = {"11", "41", "81", "c1"};
    for (int i = 0; i < 4; i++) {
        AUTO_FREE char *nvidia = xasprintf("proc/driver/nvidia/gpus/0000:%s:00.0", buses[i]);
        AUTO_FREE char *facts =
            xasprintf("GPU UUID: \t GPU-5e%s-77\nDevice Minor: \t %d\n", buses[i], 3 - i);
        put_file(root, nvidia, "information", facts);
        AUTO_FREE char *drm = xasprintf("sys/bus/pci/devices/0000:%s:00.0/drm", buses[i]);
        AUTO_FREE char *node = xasprintf("renderD%d", 128 + i);
        put_file(root, drm, node, "");
    }
    put_file(root, "sys/bus/pci/devices/0000:c1:00.0", "unique_id", "8f2a\n");
    put_file(root, "dev", "nvidia0", "");
    put_file(root, "dev", "nvidia1", "");
    put_file(root, "dev/dri", "renderD130", "");
    put_file(root, "dev/dri", "renderD131", "");

    assert_visible(NVIDIA, root, "", "0-1");
    assert_visible(NVIDIA, root, "CUDA_VISIBLE_DEVICES=GPU-5ec1-77", "1");
    assert_visible(NVIDIA, root, "CUDA_VISIBLE_DEVICES=GPU-5e8,1", "0-1");
    assert_visible(NVIDIA, root, "CUDA_VISIBLE_DEVICES=GPU-5e", "");
    assert_visible(NVIDIA, root, "CUDA_VISIBLE_DEVICES=GPU-5e11-77", "");
    assert_visible(AMD, root, "ROCR_VISIBLE_DEVICES=GPU-8f2a", "1");

    remove_tree(root);
}

TEST(discovery_honours_pretend_hardware_and_restores_the_environment)
{
    setenv("HWLOC_XMLFILE", four_gpus, 1);
    setenv("HWLOC_PLUGINS_PATH", "/mine", 1);
    SCOPED(discovery) with = {0};
    SCOPED(discovery) without = {0};
    struct error error;
    assert_int_equal(discover_this_host(&with, true, &(struct strlist){0}, &error), 0);
    assert_string_equal(getenv("HWLOC_PLUGINS_PATH"), "/mine");
    unsetenv("HWLOC_PLUGINS_PATH");
    assert_int_equal(discover_this_host(&without, false, &(struct strlist){0}, &error), 0);
    assert_null(getenv("HWLOC_PLUGINS_PATH"));
    unsetenv("HWLOC_XMLFILE");
    assert_int_equal(with.hardware->gpu_count, 4);
    assert_int_equal(without.hardware->gpu_count, 0);
    assert_int_equal(without.hardware->pu_count, 24);
}

TEST(hardware_survives_the_wire_and_half_of_it_does_not)
{
    SCOPED(scene) scene = scene_of(four_gpus, ONE_EACH);
    AUTO_FREE char *before = xstrdup(scene_plan(&scene));
    struct machine *machine = &scene.inventory->machines[0];
    SCOPED(buffer) bytes = {0};
    hardware_pack(machine->hardware, &bytes);
    for (size_t length = 0; length < bytes.length; length++)
        assert_null(hardware_unpack(&(struct wire){.data = bytes.data, .length = length}));
    struct wire whole = {.data = bytes.data, .length = bytes.length};
    machine->hardware = inventory_add_kind(scene.inventory, hardware_unpack(&whole));
    assert_string_equal(scene_plan(&scene), before);
    assert_string_equal(scene.layout->ranks[3].seat->nic, "mlx5_1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_puts_each_rank_next_to_its_gpus),
        cmocka_unit_test(gpus_next_to_allowed_cores_come_first),
        cmocka_unit_test(explicit_policies_take_the_nearest_free_gpu),
        cmocka_unit_test(the_mask_puts_a_ranks_gpus_where_local_rank_finds_them),
        cmocka_unit_test(several_gpus_can_start_at_the_local_rank),
        cmocka_unit_test(intel_gpus_ascend_with_the_local_rank),
        cmocka_unit_test(an_intel_gpu_that_is_listed_out_of_order_is_shown_alone),
        cmocka_unit_test(a_role_without_gpus_gets_cores_too),
        cmocka_unit_test(too_few_gpus_are_refused_unless_oversubscribed),
        cmocka_unit_test(the_nearest_nic_is_of_the_fastest_network),
        cmocka_unit_test(only_gpus_that_compute_are_counted),
        cmocka_unit_test(each_vendor_has_its_own_variables),
        cmocka_unit_test(amd_gpus_are_numbered_as_the_kernels_compute_nodes),
        cmocka_unit_test(each_intel_tile_is_a_gpu_unless_the_caller_counts_cards),
        cmocka_unit_test(level_zero_ignores_the_order_of_its_mask),
        cmocka_unit_test(a_description_counts_each_amd_partition),
        cmocka_unit_test(a_sandbox_shows_nvidia_gpus_only_as_device_files),
        cmocka_unit_test(a_nic_is_up_and_leads_to_other_hosts),
        cmocka_unit_test(numbers_count_only_the_gpus_that_can_be_opened),
        cmocka_unit_test(discovery_honours_pretend_hardware_and_restores_the_environment),
        cmocka_unit_test(hardware_survives_the_wire_and_half_of_it_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
