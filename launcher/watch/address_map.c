#include "watch/address_map.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/figures.h"
#include "util/text.h"

/* clang-format off */
static const struct library {
    const char *const *names;
    enum code_owner owner;
    int traits;
} libraries[] = {
    {NAMES("libmpi.so*", "libmpi_*", "libmpich*", "libmpifort*"), CODE_MPI, TRAIT_USES_MPI},
    {NAMES("libopen-pal*", "libopen-rte*", "mca_*", "libmca_common*", "libpmi*", "libuc[cpst][._]*", "libfabric*", "lib*-fi.so*",
           "libpsm*", "libibverbs*", "libmlx[45]*", "libefa*", "libcxi*", "libhcoll*", "libxpmem*"), CODE_MPI, 0},
    {NAMES("libtorch_cpu.so*", "libgloo*"), CODE_FRAMEWORK, TRAIT_USES_COLLECTIVES},
    {NAMES("libc.so*", "libc-2*", "libpthread*", "librt[.-]*", "libstdc++*", "libevent*", "ld-*", "\\[vdso]"), CODE_RUNTIME, 0},
};
/* clang-format on */

static void add_code(struct address_map *map, struct address_range range, const char *name)
{
    range.owner = CODE_PROGRAM;
    FOR_EACH (library, libraries, LENGTH_OF(libraries)) {
        if (text_matches_any(name, library->names)) {
            range.owner = library->owner;
            map->traits |= library->traits;
            break;
        }
    }
    *ARRAY_ADD(map->code, map->code_count) = range;
}

/* A line is "START-END rwxp OFFSET DEVICE INODE  PATH". Anonymous memory has no path. */
static void add_line(struct address_map *map, char *line)
{
    struct address_range range = {.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return;
    range.end = strtoull(line + 1, &line, 16);
    if (strlen(line) < strlen(" rwxp"))
        return;
    const char *path = line + strcspn(line, "/[");
    if (line[3] == 'x')
        add_code(map, range, basename(path));
    else if (text_starts_with(line, " rw-p") && *path != '/')
        *ARRAY_ADD(map->data, map->data_count) = range;
    else if (text_starts_with(path, "/dev/") &&
             text_matches_any(path, NAMES("/dev/nvidia*", "/dev/kfd", "/dev/dri/*")))
        map->traits |= TRAIT_USES_GPU;
}

struct address_map address_map_parse(char *text)
{
    struct address_map map = {0};
    while (text)
        add_line(&map, strsep(&text, "\n"));
    return map;
}

void address_map_clear(struct address_map *map)
{
    free(map->code);
    free(map->data);
    *map = (struct address_map){0};
}

static int against_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct address_range *range = item;
    return (address >= range->end) - (address < range->start);
}

enum code_owner address_map_owner(const struct address_map *map, uint64_t address)
{
    if (!map->code)
        return CODE_NONE;
    const struct address_range *range =
        bsearch(&address, map->code, (size_t)map->code_count, sizeof(*range), against_range);
    return range ? range->owner : CODE_NONE;
}

enum code_owner address_map_caller(const struct address_map *map, const uint64_t *stack,
                                   size_t count)
{
    /* Arm's pointer authentication puts a signature above the 48 bits of a return address. */
    const uint64_t address_bits = (UINT64_C(1) << 48) - 1;
    for (size_t i = 0; i < count; i++) {
        enum code_owner owner = address_map_owner(map, stack[i] & address_bits);
        if (owner != CODE_NONE && owner != CODE_RUNTIME)
            return owner;
    }
    return CODE_NONE;
}
