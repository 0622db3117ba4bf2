/* PyTorch's torchrun, and torch.distributed.launch before it. */
#include <string.h>

#include "importers/python.h"
#include "util/env.h"
#include "util/text.h"

/* N, or MIN:MAX. */
static void set_nodes(struct import *import, char *const *arguments)
{
    const char *colon = strchr(arguments[0], ':');
    import_set(import, "nodes", colon ? colon + 1 : arguments[0]);
    env_set(&import->marks, "nnodes", "");
    AUTO_FREE char *least = xstrndup(arguments[0], strcspn(arguments[0], ":"));
    if (!colon || strcmp(least, colon + 1) == 0)
        return;
    import_set(import, "min_nodes", least);
    import_refuse(import, "the job starts on the largest number of hosts, and does not grow again "
                          "after it has lost some");
}

static void set_shown_ranks(struct import *import, char *const *arguments)
{
    import_set(import, "output.ranks", arguments[0]);
    env_set(&import->marks, "filtered", "");
}

static const struct import_option options[] = {
    {"nnodes", 1, .apply = set_nodes},
    {"nproc-per-node", 1, .mark = "nproc"},
    {"max-restarts", 1, .key = "restarts"},
    {"m module", .mark = "module"},
    {"no-python", .mark = "no-python"},
    {"use-env", .mark = "use-env"},
    {"log-dir", 1, .key = "output.dir"},
    {"t tee", 1, .key = "output.tag", .value = "true"},
    {"local-ranks-filter", 1, .apply = set_shown_ranks},

    {.names = "standalone run-path"},
    {.names = "node-rank master-addr master-port local-addr rdzv-backend rdzv-endpoint rdzv-conf "
              "rdzv-id monitor-interval start-method",
     .arity = 1},
    {"numa-binding", 1, .doubt = "set placement.gpus_per_rank, and remove bind_to"},
    {"virtual-local-rank", .doubt = "see placement.gpu_mask"},
    {"r redirects logs-specs", 1, .refusal = USE_OUTPUT_DIR},
    {"role", 1, .refusal = USE_ROLES},
    {"event-log-handler signals-to-handle duplicate-std*-filters", 1, .refusal = NO_EQUIVALENT},
    {0},
};

static void count_ranks(struct import *import)
{
    const char *count = import_mark(import, "nproc");
    import_consider(import, "--nproc-per-node %s", count ? count : "1");
    if (count && strcmp(count, "cpu") == 0) {
        import_set(import, MAP_BY, "ppr:1:hwthread");
    } else if (count && env_matches(count, NAMES("gpu", "xpu", "auto"))) {
        python_count_gpus(import);
        if (strcmp(count, "auto") == 0)
            strlist_add(&import->remarks, "--nproc-per-node auto is taken to count GPUs.");
    } else {
        import_set(import, "ranks_per_node", count ? count : "1");
    }
}

static void finish(struct import *import)
{
    bool is_torchrun = strcmp(import->dialect->name, "torchrun") == 0;
    python_complete_command(import,
                            is_torchrun || import_mark(import, "use-env") ? NULL : "--local-rank");
    if (!import->outer)
        import_set_default(import, "nodes", "1");
    if (!import_get(import, "min_nodes"))
        python_check_nodes(import,
                           import_mark(import, "nnodes") ? import_count(import, "nodes") : 1);
    count_ranks(import);
    if (import_count(import, "ranks_per_node") != 1)
        import_default_threads(import, "1");
    if (import_mark(import, "filtered") && import_count(import, "nodes") != 1) {
        import_consider(import, "--local-ranks-filter");
        import_refuse(
            import,
            "output.ranks counts ranks over all hosts, so only the first host's output is shown");
    }
    python_place(import);
}

const struct dialect torchrun_dialect = {
    .name = "torchrun",
    .title = "torchrun",
    .invocations = NAMES("torchrun", "-m torch.distributed.run"),
    .style = STYLE_ARGPARSE,
    .runs_on_each_host = true,
    .options = options,
    .finish = finish,
};

const struct dialect torch_launch_dialect = {
    .name = "torch.distributed.launch",
    .title = "torch.distributed.launch",
    .invocations = NAMES("-m torch.distributed.launch"),
    .style = STYLE_ARGPARSE,
    .runs_on_each_host = true,
    .options = options,
    .finish = finish,
};
