/* The table of exporters, and what they all need. */
#include "exporters/exporter.h"

#include <stdlib.h>
#include <string.h>

extern const struct exporter openmpi4_exporter, openmpi5_exporter, mpich_exporter,
    intelmpi_exporter, srun_exporter;

const struct exporter *const exporters[] = {
    &openmpi4_exporter, &openmpi5_exporter, &mpich_exporter,
    &intelmpi_exporter, &srun_exporter,     NULL,
};

const char *export_add_file(struct bare_line *bare, const char *kind, char *content)
{
    strlist_addf(&bare->paths, "%s.%s", bare->stem, kind);
    strlist_add_owned(&bare->contents, content);
    return bare->paths.items[bare->paths.count - 1];
}

bool export_list_local_cpus(const struct bare_line *bare, struct strlist *cpus)
{
    const struct layout *layout = bare->layout;
    FOR_EACH (rank, layout->ranks, layout->rank_count) {
        if (!rank->seat->pus)
            return false;
        if (rank->local_rank == cpus->count)
            strlist_add(cpus, rank->seat->cpus);
        if (strcmp(cpus->items[rank->local_rank], rank->seat->cpus) != 0)
            return false;
    }
    return true;
}

/* No launcher's files can quote a name. */
static int check_host_names(const struct layout *layout, struct error *error)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    for (int node = 0; node < layout->node_count; node++) {
        const char *host = layout->nodes[node].host;
        if (host[strspn(host, plain)] || *host == '-')
            return fail(error, EXIT_USAGE,
                        "a launcher's host file cannot hold the host \"%.255s\"\n"
                        "  give other host names with --hosts",
                        host);
    }
    return 0;
}

static void forget_line(struct bare_line *bare)
{
    strlist_clear(&bare->line);
    strlist_clear(&bare->paths);
    strlist_clear(&bare->contents);
}

int export_build(struct bare_line *bare, struct error *error)
{
    forget_line(bare);
    if (check_host_names(bare->layout, error) < 0 || bare->exporter->build(bare, error) < 0)
        return -1;
    return export_add_programs(bare, error);
}

void bare_line_clear(struct bare_line *bare)
{
    for (int i = 0; i < bare->program_count; i++) {
        strlist_clear(&bare->programs[i].env);
        strlist_clear(&bare->programs[i].command);
        free(bare->programs[i].workdir);
    }
    free(bare->programs);
    free(bare->stem);
    forget_line(bare);
}
