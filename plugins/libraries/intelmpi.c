/* Intel MPI's library. */
#include <string.h>
#include <unistd.h>

#include "libraries/library.h"

/* It has MPICH's name; a neighbour that only Intel ships tells them apart. */
static int find(const struct strlist *files, int *major)
{
    (void)major;
    int index = library_named(files, NAMES("libmpi.so.12"));
    if (index < 0)
        return -1;
    const char *path = files->items[index];
    int folder_length = (int)(basename(path) - path);
    for (const char *const *up = NAMES("", "../"); *up; up++) {
        AUTO_FREE char *neighbour = xasprintf("%.*s%slibmpi_ilp64.so", folder_length, path, *up);
        if (access(neighbour, F_OK) == 0)
            return index;
    }
    return -1;
}

const struct mpi_kind intelmpi_library = {
    .name = "intelmpi",
    .title = "Intel MPI",
    .launcher = "intelmpi",
    .started_by = STARTED_BY_PMI,
    .find = find,
    .interface_variables = NAMES("FI_TCP_IFACE", "FI_SOCKETS_IFACE"),
};
