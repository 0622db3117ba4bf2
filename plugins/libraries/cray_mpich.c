/* HPE Cray MPICH. */
#include "libraries/library.h"

/* The library is named for its compiler, as in libmpi_gnu_123.so.12. Its cray-mpich-abi form has
 * MPICH's file name, and is recognised by the client of PALS that it loads. */
static int find(const struct strlist *files, int *major)
{
    (void)major;
    int index = library_named(files, NAMES("libmpi_cray", "libmpi_gnu", "libmpi_intel",
                                           "libmpi_nvidia", "libmpi_amd", "libmpi_aocc"));
    if (index < 0 && library_named(files, NAMES("libpals.so")) >= 0 &&
        library_named(files, NAMES("libpmi.so")) >= 0)
        index = library_named(files, NAMES("libmpi.so.12"));
    return index;
}

/* It reports an MPI_Abort in MPICH's words. */
const struct mpi_kind cray_mpich_library = {
    .name = "cray-mpich",
    .title = "Cray MPICH",
    .launcher = "pals",
    .started_by = STARTED_BY_CRAY_PMI,
    .find = find,
};
