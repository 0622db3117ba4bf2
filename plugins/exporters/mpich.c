/* Hydra, with only those options that versions 4 and 5 both know. */
#include <string.h>

#include "exporters/exporter.h"
#include "hardware/bitmap.h"
#include "launchers/rank_map.h"

/* Under Slurm, Hydra starts its hosts in the allocation's order, which is usually sorted. */
static bool hosts_are_sorted(const struct layout *layout)
{
    for (int node = 1; node < layout->node_count; node++)
        if (strverscmp(layout->nodes[node - 1].host, layout->nodes[node].host) > 0)
            return false;
    return true;
}

/* "user:0+1,2+3", by local rank and in the operating system's numbers. */
static char *spell_binding(const struct strlist *cpus)
{
    struct buffer text = {0};
    for (int i = 0; i < cpus->count; i++) {
        AUTO_BITMAP set = bitmap_parse(cpus->items[i]);
        const char *separator = i ? "," : "user:";
        FOR_EACH_BIT (cpu, set) {
            buffer_printf(&text, "%s%d", separator, cpu);
            separator = "+";
        }
    }
    return buffer_take(&text);
}

static int build(struct bare_line *bare, struct error *error)
{
    (void)error;
    struct strlist *line = &bare->line;
    SCOPED(host_set) turns = {0};
    bool regular = rank_map_repeats_first_round(bare->layout, &turns);
    char *hosts = regular ? rank_map_hostfile(&turns, ":") : rank_map_sequence(bare->layout);
    STRLIST_ADD(line, "mpiexec", "-f", export_add_file(bare, "machinefile", hosts));
    /* Through Slurm, the ranks would silently land on the hosts in the allocation's order. */
    if (!regular || !hosts_are_sorted(bare->layout))
        STRLIST_ADD(line, "-launcher", "ssh");
    if (regular)
        bare->local_rank_variable = "MPI_LOCALRANKID";
    else
        bare->warning = "for this order of ranks, Hydra must list a host more than once, and MPI "
                        "then treats it as several hosts\n"
                        "  hosts and CPUs are right, but MPI uses no shared memory between those "
                        "ranks, and Hydra 4 may hang at their exit";
    SCOPED(strlist) cpus = {0};
    bare->binds = regular && export_list_local_cpus(bare, &cpus);
    strlist_add(line, "-bind-to");
    strlist_add_owned(line, bare->binds ? spell_binding(&cpus) : xstrdup("none"));
    strlist_add(line, "-n");
    strlist_addf(line, "%d", bare->layout->rank_count);
    return 0;
}

const struct exporter mpich_exporter = {"mpich", "PMI_RANK", "-genv", build};
