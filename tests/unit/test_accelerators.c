/* Which hosts count as having no accelerator, on made-up /dev and /sys folders. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/accelerators.h"
#include "util/file.h"
#include "util/strlist.h"

/* A bridge, a console, a network card, a disk, and the helper engines of a Xeon. */
#define SERVER "null 060000:8086 030000:1a03 020700:15b3 010802:144d 0b4000:8086 088000:8086 "

static void write_file(const char *folder, const char *name, const char *number)
{
    struct error error;
    assert_int_equal(make_folders(folder, &error), 0);
    AUTO_FREE char *path = path_join(folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "0x%s\n", number);
    fclose(file);
}

static int erase(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

/* `devices` holds CLASS:VENDOR for each on the PCI bus, and a name for each file in /dev. */
static bool examine(const char *devices, bool ignores_nvidia)
{
    char root[] = "/tmp/dlaunch-accelerators-XXXXXX";
    assert_non_null(mkdtemp(root));
    SCOPED(strlist) list = {0};
    strlist_split(&list, devices, " ");
    for (int i = 0; i < list.count; i++) {
        char *vendor = list.items[i];
        const char *first = strsep(&vendor, ":");
        AUTO_FREE char *folder =
            vendor ? xasprintf("%s/sys/bus/pci/devices/%d", root, i) : path_join(root, "dev");
        write_file(folder, vendor ? "class" : first, first);
        if (vendor)
            write_file(folder, "vendor", vendor);
    }
    bool found = host_may_have_accelerator(root, ignores_nvidia);
    nftw(root, erase, 8, FTW_PHYS | FTW_DEPTH);
    return found;
}

static bool may_have_accelerator(const char *devices)
{
    return examine(devices, false);
}

static void servers_and_virtual_machines_have_none(void **state)
{
    (void)state;
    assert_false(may_have_accelerator(SERVER));
    assert_false(may_have_accelerator("030000:1d0f 020000:1d0f 010802:1d0f")); /* Amazon's */
    assert_false(may_have_accelerator("020000:1ae0 000000:1af4 ffff00:1af4")); /* Google's */
    assert_false(may_have_accelerator("null"));                                /* with no bus */
}

static void any_makers_card_counts_even_with_no_driver(void **state)
{
    (void)state;
    assert_true(may_have_accelerator(SERVER "030200:10de")); /* NVIDIA */
    assert_true(may_have_accelerator(SERVER "038000:1002")); /* AMD */
    assert_true(may_have_accelerator(SERVER "030000:8086")); /* Intel */
    assert_true(may_have_accelerator(SERVER "120000:1da3")); /* Gaudi */
    assert_true(may_have_accelerator(SERVER "120000:19e5")); /* Ascend */
    assert_true(may_have_accelerator(SERVER "ff0000:1ae0")); /* TPU */
    assert_true(may_have_accelerator(SERVER "088000:1d0f")); /* Trainium */
    assert_true(may_have_accelerator(SERVER "030200:abcd"));
    assert_true(may_have_accelerator(SERVER "0b4000:abcd"));
}

static void a_device_file_counts_where_the_bus_shows_nothing(void **state)
{
    (void)state;
    assert_true(may_have_accelerator("null nvidia0"));
    assert_true(may_have_accelerator("null nvhost-gpu"));
    assert_true(may_have_accelerator(SERVER "dxg"));
    assert_true(may_have_accelerator("accel0"));
}

static void hiding_nvidias_cards_hides_no_other_makers(void **state)
{
    (void)state;
    assert_false(examine(SERVER "030200:10de nvidia0 nvidiactl", true));
    assert_true(examine(SERVER "030200:10de 038000:1002", true));
    assert_true(examine("nvidia0 kfd", true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(servers_and_virtual_machines_have_none),
        cmocka_unit_test(any_makers_card_counts_even_with_no_driver),
        cmocka_unit_test(a_device_file_counts_where_the_bus_shows_nothing),
        cmocka_unit_test(hiding_nvidias_cards_hides_no_other_makers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
