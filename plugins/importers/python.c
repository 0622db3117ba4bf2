#include "importers/python.h"

#include "importers/shell.h"

void python_complete_command(struct import *import, const char *local_rank_flag)
{
    struct strlist *command = &import->programs[0].command, full = {0};
    if (!import_mark(import, "no-python"))
        strlist_add(&full, import->interpreter ? import->interpreter : "python");
    if (import_mark(import, "module"))
        strlist_add(&full, "-m");
    strlist_add(&full, command->items[0]);
    if (local_rank_flag)
        strlist_addf(&full, "%s=" DEFERRED("$LOCAL_RANK"), local_rank_flag);
    strlist_extend(&full, command->items + 1);
    strlist_clear(command);
    *command = full;
}

void python_count_gpus(struct import *import)
{
    const char *visible = import_variable(import, "CUDA_VISIBLE_DEVICES");
    SCOPED(strlist) gpus = strlist_of_pieces(visible && visible[0] != '$' ? visible : "", ",");
    int count = gpus.count > 0 ? gpus.count : import_count(import, "gpus-per-node");
    if (count > 0)
        import_setf(import, "ranks_per_node", "%d", count);
    else
        import_set(import, GPUS_PER_RANK, "1");
}

void python_check_nodes(struct import *import, int told)
{
    int started = import_count(import, "outer-nodes");
    if (started == 0 || started == told || import->in_doubt)
        return;
    AUTO_FREE char *reason =
        xasprintf("it is started on %d hosts, but its options say %d; the job uses all %d", started,
                  told, started);
    import_consider(import, "%s", import->dialect->title);
    import_doubt(import, reason);
    import_setf(import, "nodes", "%d", started);
}

void python_place(struct import *import)
{
    int cpus = import_count(import, CPUS_PER_RANK), ranks = import_count(import, "ranks_per_node");
    import_unset(import, CPUS_PER_RANK);
    if (import_mark(import, "allocated-nodes")) {
        /* The script's request stays as it is, and these launchers never count its CPUs. */
        import_set(import, OVERSUBSCRIBE, "true");
    } else if (ranks > 0 && cpus >= ranks) {
        import_setf(import, CPUS_PER_RANK, "%d", cpus / ranks);
        /* Slurm's CPUs are hardware threads, unless the line says otherwise. */
        if (!import_mark(import, "nomultithread") && import_count(import, "threads-per-core") != 1)
            import_set_default(import, MAP_BY, "slot:hwtcpus");
    } else if (cpus > 0) {
        strlist_addf(&import->requests, "--mincpus=%d", cpus);
    }
    import_set(import, BIND_TO, "none");
}
