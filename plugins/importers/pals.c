/* The mpiexec of HPE Cray's PALS, from its manual. */
#include <string.h>

#include "importers/hydra.h"
#include "util/text.h"

static const struct import_option options[] = {
    {"d depth", 1, .mark = "depth"},
    {"cpu-bind", 1, .mark = "bind"},
    {"label", .key = "output.tag", .value = "true"},
    {"timeout", 1, .key = "timeout"},
    {.names = "line-buffer abort-on-failure no-transfer"},
    {"mem-bind", 1, .refusal = "see placement.bind_memory"},
    {"gpu-bind", 1, .doubt = "see placement.gpus"},
    {"rankfile", 1, .doubt = "see placement.per_rank"},
    {"pmi rlimits umask", 1, .refusal = FOR_THE_LAUNCHER},
    {"no-vni single-node-vni transfer", .refusal = FOR_THE_LAUNCHER},
    {0},
};

static const struct import_option variables[] = {
    {"PALS_NRANKS", 1, .key = "ranks"},
    {"PALS_PPN", 1, .key = "ranks_per_node"},
    {"PALS_DEPTH", 1, .mark = "depth"},
    {"PALS_CPU_BIND", 1, .mark = "bind"},
    {"MPICH_RANK_REORDER_METHOD", 1, .doubt = NOT_MODELLED},
    {0},
};

/* list:1-8:9-16 and mask:0xf:0xf0 give each local rank its CPUs. */
static void bind_as_listed(struct import *import, const char *text)
{
    SCOPED(strlist) lists = {0};
    SCOPED(strlist) items = strlist_of_pieces(text, ":");
    for (int i = 1; i < items.count; i++)
        strlist_add_owned(&lists,
                          text[0] == 'm' ? cpus_of_mask(items.items[i]) : xstrdup(items.items[i]));
    import_state_cpus(import, &lists, NULL);
}

/* `depth` gives each rank so many CPUs in the operating system's order. */
static void bind_by_depth(struct import *import)
{
    int depth = import_count(import, "depth") ? import_count(import, "depth") : 1;
    SCOPED(strlist) lists = {0};
    for (int i = 0; i < import_count(import, "ranks_per_node") && i < BITMAP_LIMIT / depth; i++)
        strlist_addf(&lists, depth > 1 ? "%d-%d" : "%d", i * depth, (i + 1) * depth - 1);
    if (lists.count > 0)
        import_state_cpus(import, &lists, NULL);
    else
        import_doubt(import, "without --ppn, dlaunch cannot tell how many ranks a host gets");
}

static void finish(struct import *import)
{
    const char *bind = import_mark(import, "bind");
    import_consider(import, "--cpu-bind %s", bind ? bind : "by default");
    if (bind && text_starts_with(bind, "verbose,"))
        bind += strlen("verbose,");
    if (bind && (text_starts_with(bind, "list:") || text_starts_with(bind, "mask:")))
        bind_as_listed(import, bind);
    else if (bind && strcmp(bind, "depth") == 0)
        bind_by_depth(import);
    else if (bind && strcmp(bind, "none") == 0)
        import_set(import, BIND_TO, "none");
    else
        import_doubt(import,
                     "only none, depth, list and mask are known; the job divides the cores");
    if (import_get(import, "ranks_per_node"))
        import_set(import, MAP_BY, "slot");
    else if (import_rank_count(import) != 1)
        import_doubt(import, "without --ppn, the site decides which host a rank is on");
}

const struct dialect pals_dialect = {
    .name = "pals",
    .title = "Cray PALS",
    .flavour = "pals",
    .options = options,
    .more_options = hydra_options,
    .variables = variables,
    .finish = finish,
};
