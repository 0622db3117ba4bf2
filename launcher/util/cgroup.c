#include "util/cgroup.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/proc.h"
#include "util/text.h"

/* Version 1 writes a number near 2^63 where there is no limit. */
static const uint64_t UNLIMITED = UINT64_C(1) << 60;

/* A container may see its own group as the root, and then only the last step finds a file. */
static uint64_t lowest_on_path(const char *root, char *group, const char *file)
{
    uint64_t lowest = UNLIMITED;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        AUTO_FREE char *path = xasprintf("%s%s/%s", root, group, file);
        AUTO_FREE char *text = file_read_start(path);
        uint64_t limit = text ? strtoull(text, NULL, 10) : 0;
        lowest = limit > 0 && limit < lowest ? limit : lowest;
    }
    return lowest < UNLIMITED ? lowest : 0;
}

/* A line is "NUMBER:CONTROLLERS:GROUP". That of version 2 names no controllers, and comes last. */
uint64_t cgroup_memory_limit(void)
{
    SCOPED(buffer) text = proc_read_file(getpid(), "cgroup");
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        if (text_matches_any(line, NAMES("*:memory:/*")))
            return lowest_on_path("/sys/fs/cgroup/memory", strchr(line, '/'),
                                  "memory.limit_in_bytes");
        if (text_starts_with(line, "0::/"))
            return lowest_on_path("/sys/fs/cgroup", strchr(line, '/'), "memory.max");
    }
    return 0;
}
