#include "layout/file/destination.h"

#include <sys/stat.h>

#include "layout/file/file.h"

int layout_check_destination(const char *path, struct error *error)
{
    struct stat status;
    /* A pipe, a terminal and an empty file from mktemp hold nothing that could be lost. */
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    /* All of it is read, since a script or a job file may merely mention the format's name. */
    AUTO(layout) *earlier = layout_read(path, &(struct error){0});
    if (earlier)
        return 0;
    return fail(error, EXIT_USAGE,
                "%s is not a layout file, so dlaunch will not write the layout over it\n"
                "  name a new file for the layout, or remove that one first",
                path);
}
