/* Open MPI 4 and 5: a rankfile where that can say it all, else a host for each rank. */
#include <string.h>

#include "exporters/exporter.h"
#include "launchers/rank_map.h"

/* Open MPI numbers only the CPUs that a cgroup allows, and a rankfile binds every rank. */
static bool can_use_rankfile(const struct layout *layout)
{
    for (int rank = 0; rank < layout->rank_count; rank++)
        if (!layout->ranks[rank].seat->pus || layout->ranks[rank].seat->restricted)
            return false;
    return true;
}

static void begin(struct bare_line *bare)
{
    const struct layout *layout = bare->layout;
    bare->binds = can_use_rankfile(layout);
    bare->local_rank_variable = "OMPI_COMM_WORLD_LOCAL_RANK";
    SCOPED(host_set) hosts = {0};
    for (int node = 0; node < layout->node_count; node++)
        host_set_add(&hosts, layout->nodes[node].host, layout->nodes[node].rank_count);
    char *hostfile = bare->binds ? rank_map_hostfile(&hosts, " slots=") : rank_map_sequence(layout);
    STRLIST_ADD(&bare->line, "mpirun", "-n");
    strlist_addf(&bare->line, "%d", layout->rank_count);
    STRLIST_ADD(&bare->line, "--hostfile", export_add_file(bare, "hostfile", hostfile));
}

static int build_4(struct bare_line *bare, struct error *error)
{
    (void)error;
    begin(bare);
    bool by_core = rank_map_has_whole_cores(bare->layout);
    if (bare->binds)
        STRLIST_ADD(&bare->line, "--rankfile",
                    export_add_file(bare, "rankfile", rank_map_rankfile(bare->layout)),
                    by_core ? NULL : "--use-hwthread-cpus");
    else
        STRLIST_ADD(&bare->line, "--mca", "rmaps", "seq", "--oversubscribe", "--bind-to", "none");
    return 0;
}

static int build_5(struct bare_line *bare, struct error *error)
{
    begin(bare);
    if (!bare->binds) {
        STRLIST_ADD(&bare->line, "--map-by", "seq:oversubscribe", "--bind-to", "none");
        return 0;
    }
    if (strpbrk(bare->stem, ":,="))
        return fail(error, EXIT_USAGE,
                    "Open MPI 5 cannot name a rankfile with a colon, a comma or = in its path, as "
                    "in %s\n  choose another --dir",
                    bare->stem);
    bool by_core = rank_map_has_whole_cores(bare->layout);
    strlist_add(&bare->line, "--map-by");
    strlist_addf(&bare->line, "rankfile:file=%s%s",
                 export_add_file(bare, "rankfile", rank_map_rankfile(bare->layout)),
                 by_core ? "" : ":hwtcpus");
    STRLIST_ADD(&bare->line, "--bind-to",
                by_core ? "core:overload-allowed" : "hwthread:overload-allowed");
    return 0;
}

const struct exporter openmpi4_exporter = {"openmpi4", "OMPI_COMM_WORLD_RANK", "-x", build_4};
const struct exporter openmpi5_exporter = {"openmpi5", "OMPI_COMM_WORLD_RANK", "-x", build_5};
