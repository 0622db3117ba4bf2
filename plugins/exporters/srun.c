/* srun: a host for each rank. Binding is left to taskset, since --cpu-bind=mask_cpu does nothing at
 * a site without task/affinity, and says nothing of it. */
#include <stdlib.h>

#include "exporters/exporter.h"
#include "hardware/bitmap.h"
#include "launchers/rank_map.h"

static bool outnumber_cpus(const struct layout *layout, const int *ranks, int count)
{
    AUTO_BITMAP used = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++) {
        AUTO_BITMAP set = bitmap_parse(layout->ranks[ranks[i]].seat->cpus);
        if (!set)
            return false;
        hwloc_bitmap_or(used, used, set);
    }
    return count > hwloc_bitmap_weight(used);
}

static bool is_oversubscribed(const struct layout *layout)
{
    AUTO_FREE int *ranks = layout_ranks_by_node(layout);
    for (int node = 0, done = 0; node < layout->node_count; node++) {
        if (outnumber_cpus(layout, ranks + done, layout->nodes[node].rank_count))
            return true;
        done += layout->nodes[node].rank_count;
    }
    return false;
}

static int build(struct bare_line *bare, struct error *error)
{
    (void)error;
    struct strlist *line = &bare->line;
    bare->local_rank_variable = "SLURM_LOCALID";
    /* Even --cpu-bind=none leaves a task on the CPUs of its step. */
    bare->confines = true;
    if (!getenv("SLURM_JOB_ID"))
        bare->warning =
            "by itself, srun asks for one CPU a rank, and may hold the ranks to that\n"
            "  run the line in an allocation of whole hosts: sbatch or salloc --exclusive";
    strlist_add(line, "srun");
    strlist_addf(line, "--ntasks=%d", bare->layout->rank_count);
    /* The slash in its path tells srun that this is a file. */
    strlist_addf(line, "--nodelist=%s",
                 export_add_file(bare, "hostfile", rank_map_sequence(bare->layout)));
    STRLIST_ADD(line, "--distribution=arbitrary", "--cpu-bind=none",
                is_oversubscribed(bare->layout) ? "--overcommit" : NULL);
    /* By itself, srun gives every rank a copy of its stdin. */
    if (bare->input)
        strlist_add(line, "--input=0");
    return 0;
}

const struct exporter srun_exporter = {"srun", "SLURM_PROCID", NULL, build};
