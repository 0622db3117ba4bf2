/* DeepSpeed's launcher. A host's slots are its GPUs, and it starts a rank for each chosen one. */
#include <string.h>
#include <unistd.h>

#include "importers/python.h"
#include "spec/host_reader.h"
#include "util/text.h"

#define USUAL_HOSTFILE "/job/hostfile"

static const struct import_option options[] = {
    {"H hostfile", 1, .mark = "hostfile"},
    {"i include", 1, .mark = "include"},
    {"e exclude", 1, .mark = "exclude"},
    {"num-nodes", 1, .mark = "num-nodes"},
    {"num-gpus num-accelerators", 1, .mark = "num-gpus"},
    {"module", .mark = "module"},
    {"force-multi", .mark = "force-multi"},
    {"no-python", .mark = "no-python"},
    {"no-local-rank", .mark = "no-local-rank"},
    {"enable-each-rank-log", 1, .key = "output.dir"},

    {.names = "no-ssh no-ssh-check q quiet"},
    {.names = "master-addr master-port node-rank launcher log-level", .arity = 1},
    {"bind-cores-to-rank", .doubt = "remove placement.bind_to to give each rank its own cores"},
    {"bind-core-list", 1, .doubt = "see placement.cpus"},
    {"min-elastic-nodes max-elastic-nodes", 1, .refusal = "see min_nodes and spares"},
    {"elastic-training", .refusal = "see restarts, min_nodes and spares"},
    {"launcher-args", 1, .doubt = FOR_THE_LAUNCHER},
    {"ssh-port", 1, .refusal = "set it in ~/.ssh/config"},
    {"venv-script", 1, .refusal = "source it under setup"},
    {"autotuning", 1, .doubt = NO_EQUIVALENT},
    {"save-pid", .refusal = NO_EQUIVALENT},
    {0},
};

/* What a filter such as a@b:0,2 says of a host: NULL, "" for all of its slots, or those named. */
static char *slots_in_filter(const char *filter, const char *host)
{
    SCOPED(strlist) items = strlist_of_pieces(filter ? filter : "", "@");
    for (int i = 0; i < items.count; i++) {
        const char *item = items.items[i], *colon = strchrnul(item, ':');
        if (text_starts_with(item, host) && item + strlen(host) == colon)
            return xstrdup(*colon ? colon + 1 : "");
    }
    return NULL;
}

static void choose_slots(const struct import *import, const struct host *host,
                         struct strlist *slots)
{
    const char *include = import_mark(import, "include");
    AUTO_FREE char *named =
        slots_in_filter(include ? include : import_mark(import, "exclude"), host->name);
    SCOPED(strlist) listed = strlist_of_pieces(named ? named : "", ",");
    if (include ? !named : named && !*named)
        return;
    if (include && listed.count > 0) {
        strlist_extend(slots, listed.items);
        return;
    }
    int count = import_count(import, "num-gpus") ? import_count(import, "num-gpus") : host->slots;
    for (int slot = 0; slot < count && slot < 1024; slot++) {
        AUTO_FREE char *number = xasprintf("%d", slot);
        if (strlist_find(&listed, number) < 0)
            strlist_add(slots, number);
    }
}

/* It shows a host's ranks the chosen GPUs, and each takes the one of its local rank. */
static void use_hosts(struct import *import, const struct host_set *listed, bool named)
{
    SCOPED(host_set) used = {0};
    AUTO_FREE char *common = NULL;
    int most = import_count(import, "num-nodes");
    bool alike = true;
    for (int i = 0; i < listed->count && (most == 0 || used.count < most); i++) {
        SCOPED(strlist) slots = {0};
        choose_slots(import, &listed->items[i], &slots);
        if (slots.count == 0)
            continue;
        AUTO_FREE char *gpus = strlist_join(&slots, ",");
        host_set_add(&used, listed->items[i].name, slots.count);
        alike = alike && (!common || strcmp(common, gpus) == 0);
        common = common ? common : TAKE(gpus);
    }
    if (!common) {
        if (import_mark(import, "include") || import_mark(import, "exclude"))
            import_doubt(import, "dlaunch cannot tell which GPUs the filter leaves");
        python_count_gpus(import);
        return;
    }
    AUTO_FREE char *hosts = host_set_format(&used);
    if (named && (used.count > 1 || import_mark(import, "force-multi"))) {
        import_set(import, "hosts", hosts);
    } else {
        /* For one host it starts the ranks here, whatever that host's name. */
        import_setf(import, "ranks_per_node", "%d", used.items[0].slots);
        if (!import->outer)
            import_set(import, "nodes", "1");
    }
    if (alike)
        import_put_variable(import, true, "CUDA_VISIBLE_DEVICES", common);
    else
        import_doubt(import, "the hosts use different GPUs; name them in placement.per_rank");
}

static void finish(struct import *import)
{
    python_complete_command(import, import_mark(import, "no-local-rank") ? NULL : "--local_rank");
    const char *file = import_mark(import, "hostfile");
    if (!file && access(USUAL_HOSTFILE, F_OK) == 0)
        file = USUAL_HOSTFILE;
    SCOPED(host_set) hosts = {0};
    struct error error;
    import_consider(import, "the hosts");
    if (file && host_set_read(&hosts, file, &error) < 0) {
        import_doubt(import, error.text);
        import_set(import, "hostfile", file);
    } else {
        if (!file)
            host_set_add(&hosts, "localhost", 0);
        if (!file && !import->outer)
            import_set(import, "nodes", "1");
        use_hosts(import, &hosts, file != NULL);
    }
    if (access(".deepspeed_env", F_OK) == 0) {
        import_consider(import, ".deepspeed_env");
        import_refuse(import, "copy its variables to env");
    }
    python_place(import);
}

const struct dialect deepspeed_dialect = {
    .name = "deepspeed",
    .title = "DeepSpeed",
    .invocations = NAMES("deepspeed"),
    .style = STYLE_ARGPARSE,
    .runs_on_each_host = true,
    .options = options,
    .finish = finish,
};
