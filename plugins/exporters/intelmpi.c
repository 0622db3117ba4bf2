/* Intel MPI: a host for each rank, and a mask for each of a host's ranks. */

#include "exporters/exporter.h"
#include "hardware/bitmap.h"
#include "launchers/rank_map.h"

/* "I_MPI_PIN_DOMAIN=[0x3,0xc]"; or NULL, since domains may not overlap. */
static char *spell_domains(const struct strlist *cpus)
{
    AUTO_BITMAP taken = hwloc_bitmap_alloc();
    SCOPED(buffer) masks = {0};
    for (int i = 0; i < cpus->count; i++) {
        AUTO_BITMAP set = bitmap_parse(cpus->items[i]);
        if (hwloc_bitmap_intersects(set, taken))
            return NULL;
        hwloc_bitmap_or(taken, taken, set);
        AUTO_FREE char *mask = NULL;
        hwloc_bitmap_taskset_asprintf(&mask, set);
        buffer_printf(&masks, "%s%s", i ? "," : "", mask);
    }
    return xasprintf("I_MPI_PIN_DOMAIN=[%s]", buffer_text(&masks));
}

/* Given more domains than it has ranks, a host binds none. */
static bool hosts_have_equal_counts(const struct layout *layout)
{
    for (int node = 1; node < layout->node_count; node++)
        if (layout->nodes[node].rank_count != layout->nodes[0].rank_count)
            return false;
    return true;
}

static int build(struct bare_line *bare, struct error *error)
{
    (void)error;
    struct strlist *line = &bare->line;
    SCOPED(strlist) cpus = {0};
    bool alike = hosts_have_equal_counts(bare->layout) && export_list_local_cpus(bare, &cpus);
    AUTO_FREE char *domains = alike ? spell_domains(&cpus) : NULL;
    bare->binds = domains != NULL;
    bare->local_rank_variable = "MPI_LOCALRANKID";
    STRLIST_ADD(line, "mpiexec", "-machinefile",
                export_add_file(bare, "machinefile", rank_map_sequence(bare->layout)));
    /* Otherwise a scheduler's count of ranks for each host would win over the machine file. */
    STRLIST_ADD(line, "-genv", "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=0");
    STRLIST_ADD(line, "-genv", domains ? domains : "I_MPI_PIN=off", "-n");
    strlist_addf(line, "%d", bare->layout->rank_count);
    return 0;
}

const struct exporter intelmpi_exporter = {"intelmpi", "PMI_RANK", "-genv", build};
