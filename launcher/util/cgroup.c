#include "util/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/file.h"
#include "util/proc.h"
#include "util/strlist.h"
#include "util/text.h"

/* Gives the limit that is set in a group's folder, or 0. */
typedef double limit_reader(const char *folder);

/* The number at a place among the words of a file, or 0. "No limit" is spelt "max" or -1. */
static double number_in(const char *folder, const char *file, int place)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_FREE char *text = file_read_start(path);
    SCOPED(strlist) words = strlist_of_pieces(text ? text : "", " ");
    return place < words.count ? MAX(strtod(words.items[place], NULL), 0) : 0;
}

/* A container may see its own group as the root, and then only the last step finds a file. */
static double lowest_on_path(const char *root, char *group, limit_reader *read_limit)
{
    double lowest = INFINITY;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        AUTO_FREE char *folder = xasprintf("%s%s", root, group);
        double limit = read_limit(folder);
        lowest = limit > 0 ? MIN(limit, lowest) : lowest;
    }
    return lowest;
}

/* A line is "NUMBER:CONTROLLERS:GROUP". That of version 2 names no controllers, and comes last. */
static double lowest_limit(const char *controller, limit_reader *in_version_1,
                           limit_reader *in_version_2)
{
    SCOPED(buffer) text = proc_read_file(getpid(), "cgroup");
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *names = strsep(&line, ":");
        if (!line)
            continue;
        if (!*names)
            return lowest_on_path("/sys/fs/cgroup", line, in_version_2);
        SCOPED(strlist) controllers = strlist_of_pieces(names, ",");
        AUTO_FREE char *root = xasprintf("/sys/fs/cgroup/%s", controller);
        if (strlist_find(&controllers, controller) >= 0)
            return lowest_on_path(root, line, in_version_1);
    }
    return INFINITY;
}

static double memory_in_version_1(const char *folder)
{
    return number_in(folder, "memory.limit_in_bytes", 0);
}

static double memory_in_version_2(const char *folder)
{
    return number_in(folder, "memory.max", 0);
}

uint64_t cgroup_memory_limit(void)
{
    /* Version 1 writes a number near 2^63 where there is no limit. */
    const double unlimited = 0x1p60;
    double bytes = lowest_limit("memory", memory_in_version_1, memory_in_version_2);
    return bytes < unlimited ? (uint64_t)bytes : 0;
}

static double cpus_in_version_1(const char *folder)
{
    double time = number_in(folder, "cpu.cfs_quota_us", 0);
    return time > 0 ? time / number_in(folder, "cpu.cfs_period_us", 0) : 0;
}

static double cpus_in_version_2(const char *folder)
{
    double time = number_in(folder, "cpu.max", 0);
    return time > 0 ? time / number_in(folder, "cpu.max", 1) : 0;
}

int cgroup_cpu_quota(void)
{
    double cpus = lowest_limit("cpu", cpus_in_version_1, cpus_in_version_2);
    return cpus < INT_MAX ? MAX((int)cpus, 1) : 0;
}
