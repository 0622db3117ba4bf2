/* Slurm's srun. What it would ask of the scheduler goes under `batch`. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "importers/srun.h"
#include "util/buffer.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

/* M, M:S, H:M:S, or D-H[:M[:S]]. */
void srun_set_time(struct import *import, char *const *arguments)
{
    SCOPED(buffer) time = {0};
    SCOPED(strlist) fields = strlist_of_pieces(arguments[0], "-:");
    const char *units = strchr(arguments[0], '-') ? "dhms" : fields.count == 3 ? "hms" : "ms";
    for (int i = 0; i < fields.count && units[i]; i++) {
        const char *number = fields.items[i] + strspn(fields.items[i], "0");
        if (*number)
            buffer_printf(&time, "%s%c", number, units[i]);
    }
    if (time.length == 0 || !isdigit((unsigned char)time.data[0]))
        return; /* no limit */
    import_set(import, "timeout", time.data);
    import_set(import, "batch.time", time.data);
}

static void set_memory(struct import *import, char *const *arguments)
{
    /* Zero is no size, but Slurm's word for all that a host has. */
    if (env_matches(arguments[0], NAMES("0", "0[KMGTkmgt]"))) {
        import_unset(import, "batch.memory");
        import_add_request(import, arguments);
        return;
    }
    bool has_unit = arguments[0][strspn(arguments[0], "0123456789")];
    import_setf(import, "batch.memory", "%s%s", arguments[0], has_unit ? "" : "M");
}

static void set_hosts(struct import *import, char *const *arguments)
{
    import_set(import, strchr(arguments[0], '/') ? "hostfile" : "hosts", arguments[0]);
}

/* N or TYPE:N, which becomes the mark. A type can only be asked of the scheduler. */
static void count_gpus(struct import *import, const char *mark, const char *text)
{
    const char *colon = strrchr(text, ':');
    const char *granted = import_mark(import, mark);
    if (import_mark(import, "allocated-nodes") && strcmp(mark, "gpus-per-task") != 0 &&
        !(granted && strcmp(granted, colon ? colon + 1 : text) == 0))
        import_doubt(import, "it may give the step fewer GPUs than the directives give the job");
    env_set(&import->marks, mark, colon ? colon + 1 : text);
    if (import_count(import, mark) == 0)
        import_doubt(import, "it gives no number of GPUs");
    else if (colon)
        env_setf(&import->marks, "gpu-type", "%.*s", (int)(colon - text) + 1, text);
}

static void set_gpus(struct import *import, char *const *arguments)
{
    count_gpus(import, import->variant, arguments[0]);
}

static void set_resources(struct import *import, char *const *arguments)
{
    if (strcmp(arguments[0], "gpu") == 0)
        count_gpus(import, "gpus-per-node", "1");
    else if (text_starts_with(arguments[0], "gpu:") && !strchr(arguments[0], ','))
        count_gpus(import, "gpus-per-node", arguments[0] + strlen("gpu:"));
    else
        import_add_request(import, arguments);
}

static void take_whole_hosts(struct import *import, char *const *arguments)
{
    import_add_request(import, arguments);
    if (!import_mark(import, "allocated-nodes"))
        env_set(&import->marks, "exclusive", "");
    /* Within an allocation, it means that the step shares no CPU, and has only what it needs. */
    if (import->dialect->finish && (import->script || getenv("SLURM_JOB_ID")))
        env_set(&import->marks, "exact", "");
}

static void take_hint(struct import *import, char *const *arguments)
{
    if (strcmp(arguments[0], "nomultithread") == 0)
        env_set(&import->marks, "nomultithread", "");
    else
        import_doubt(import, NOT_MODELLED);
}

/* ALL or NONE, names and NAME=VALUE. Without ALL, only what is named is passed on. With it, a
 * variable that is set already keeps its value. */
static void export_variables(struct import *import, char *const *arguments)
{
    SCOPED(strlist) names = {0};
    SCOPED(strlist) items = strlist_of_pieces(arguments[0], ",");
    bool all = false;
    FOR_EACH (item, items.items, items.count)
        all |= strcasecmp(*item, "ALL") == 0;
    for (int i = 0; i < items.count; i++) {
        char *item = items.items[i], *equals = strchr(item, '=');
        if (equals) {
            *equals = '\0';
            if (all && import->script)
                import_refuse(import, "srun uses this value only if the variable is unset when the "
                                      "script runs; export it before the launch");
            else if (all && (getenv(item) || import_variable(import, item)))
                strlist_addf(&import->remarks, "%s is set already, so --export leaves it as it is.",
                             item);
            else
                import_set_variable(import, true, item, equals + 1);
        } else if (strcasecmp(item, "NONE") != 0) {
            strlist_add(&names, item);
        }
    }
    AUTO_FREE char *forwarded = strlist_join(&names, ",");
    if (!all)
        import_set(import, "forward_env", names.count > 0 ? forwarded : "none");
}

/* The value is optional, and only 0 differs from what a job does. */
static void kill_on_bad_exit(struct import *import, char *const *arguments)
{
    if (arguments && text_to_int(arguments[0], 0, 0, &(int){0}))
        import_refuse(import, "a job stops its other ranks when one fails");
}

const struct import_option srun_options[] = {
    {"n ntasks", 1, .key = "ranks"},
    {"N nodes", 1, .key = "nodes"},
    {"ntasks-per-node tasks-per-node", 1, .key = "ranks_per_node"},
    {"c cpus-per-task", 1, .key = CPUS_PER_RANK},
    {"w nodelist", 1, .apply = set_hosts},
    {"F nodefile", 1, .key = "hostfile"},
    {"m distribution", 1, .mark = "distribution"},
    {"cpu-bind cpu_bind", 1, .mark = "cpu-bind"},
    {"hint", 1, .apply = take_hint},
    {"threads-per-core", 1, .mark = "threads-per-core"},
    {"exact", .mark = "exact"},
    {"exclusive", .apply = take_whole_hosts},
    {"O overcommit", .key = OVERSUBSCRIBE, .value = "true"},

    {"gres", 1, .apply = set_resources},
    {"G gpus", 1, .apply = set_gpus, .value = "gpus"},
    {"gpus-per-node", 1, .apply = set_gpus, .value = "gpus-per-node"},
    {"gpus-per-task", 1, .apply = set_gpus, .value = "gpus-per-task"},
    {"ntasks-per-gpu", 1, .mark = "tasks-per-gpu"},
    {"gpu-bind", 1, .mark = "gpu-bind"},

    {"J job-name", 1, .key = "name"},
    {"D chdir", 1, .key = "workdir"},
    {"export", 1, .apply = export_variables},
    {"l label", .key = "output.tag", .value = "true"},
    {"t time", 1, .apply = srun_set_time},
    {"p partition", 1, .key = "batch.queue"},
    {"A account", 1, .key = "batch.account"},
    {"mem", 1, .apply = set_memory},
    {"C constraint q qos reservation x exclude mem-per-cpu mem-per-gpu d dependency L licenses "
     "mail-type mail-user comment b begin deadline time-min tmp switches wckey M clusters network "
     "prefer mincpus gres-flags",
     1, .apply = import_add_request},
    {"s oversubscribe contiguous nice", .apply = import_add_request},

    {"K kill-on-bad-exit", .apply = kill_on_bad_exit},
    {"W wait", 1, .remark = "after a rank has succeeded, the others take as long as they need"},
    {.names = "u unbuffered Q quiet v verbose overlap"},
    {.names = "jobid", .arity = 1},
    {"mpi", 1, .mark = "mpi"},
    {"o output e error", 1, .refusal = USE_OUTPUT_DIR},
    {"multi-prog", .doubt = USE_ROLES, .lists_programs = true},
    {"ntasks-per-socket ntasks-per-core cpus-per-gpu gpus-per-socket sockets-per-node "
     "cores-per-socket B extra-node-info S core-spec thread-spec r relative het-group tres-*",
     1, .doubt = NOT_MODELLED},
    {"mem-bind", 1, .refusal = "see placement.bind_memory"},
    {"container container-image container-mounts container-workdir container-name", 1,
     .refusal = "see the keys under container"},
    {"i input signal cpu-freq gpu-freq task-prolog task-epilog", 1, .refusal = NO_EQUIVALENT},
    {"pty", .refusal = "see attach"},
    {0},
};

/* Slurm sets most of its own variables itself, for what an allocation or an enclosing step has. */
static const struct import_option variables[] = {
    {"SRUN_CPUS_PER_TASK", 1, .key = CPUS_PER_RANK},
    {"SLURM_CPU_BIND", 1, .mark = "cpu-bind"},
    {"SLURM_DISTRIBUTION", 1, .mark = "distribution"},
    {"SLURM_HINT", 1, .apply = take_hint},
    {"SLURM_HOSTFILE", 1, .key = "hostfile"},
    {"SLURM_GPU_BIND", 1, .mark = "gpu-bind"},
    {"SLURM_* SRUN_*", 1, .refusal = BEARS_ON_THE_LAUNCH},
    {0},
};

/* Whether a setting in the site's slurm.conf holds the word: 1, 0, or -1 if that is unknown. */
static int site_says(const char *setting, const char *word)
{
    const char *path = getenv("SLURM_CONF");
    SCOPED(buffer) file = {0};
    if (!path || file_read(path, 4 << 20, &file, &(struct error){0}) < 0)
        return -1;
    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&file), "\n");
    for (int i = 0; i < lines.count; i++)
        if (strncasecmp(lines.items[i], setting, strlen(setting)) == 0)
            return strcasestr(lines.items[i], word) != NULL;
    return -1;
}

const char *srun_binding(const struct import *import, const char *mark)
{
    const char *text = import_mark(import, mark);
    if (text && env_matches(text, NAMES("verbose", "quiet", "v", "q")))
        return NULL;
    return text && env_matches(text, NAMES("verbose,*", "quiet,*", "v,*", "q,*"))
               ? strchr(text, ',') + 1
               : text;
}

/* OBJECT_TYPE_COUNT if the binding names none. */
static enum object_type bound_level(const char *text)
{
    static const char *const names[OBJECT_TYPE_COUNT] = {[OBJECT_NODE] = "no*",
                                                         [OBJECT_PACKAGE] = "socket*",
                                                         [OBJECT_CORE] = "core*",
                                                         [OBJECT_HWTHREAD] = "thread*"};
    enum object_type type = OBJECT_NODE;
    while (type < OBJECT_TYPE_COUNT &&
           !(text && names[type] && env_matches(text, NAMES(names[type]))))
        type++;
    return type;
}

struct srun_request srun_read_request(const struct import *import)
{
    const char *stated = import_mark(import, "distribution"), *order = stated ? stated : "";
    const char *within = strchrnul(order, ':');
    struct srun_request request = {
        .plane = text_starts_with(order, "plane=") ? number_after(order, "=")
                                                   : text_starts_with(order, "cyclic"),
        .spread = SPREAD_TASKS,
        .binds = site_says("TaskPlugin=", "affinity") != 0,
        .level = bound_level(srun_binding(import, "cpu-bind")),
        .cpus = import_count(import, "cpus"),
        /* The hint gives way to --cpu-bind. */
        .one_thread = import_count(import, "threads-per-core") == 1 ||
                      (import_mark(import, "nomultithread") && !srun_binding(import, "cpu-bind")),
        .exact = import_mark(import, "exact"),
    };
    bool by_default = !*within || within[1] == '*';
    if (text_starts_with(within, ":fcyclic"))
        request.spread = SPREAD_THREADS;
    else if (text_starts_with(within, ":block") ||
             (by_default && site_says("SelectTypeParameters=", "DEFAULT_DIST_BLOCK") > 0))
        request.spread = SPREAD_NOTHING;
    request.picking = request.spread;
    if (text_starts_with(order, "plane"))
        request.spread = SPREAD_NOTHING;
    return request;
}

void srun_read_entries(const char *text, struct strlist *lists)
{
    SCOPED(strlist) entries = strlist_of_pieces(strchr(text, ':') + 1, ",");
    for (int i = 0; i < entries.count; i++) {
        char *entry = entries.items[i], *star = strchr(entry, '*');
        int times = 1;
        if (star && text_to_int(star + 1, 1, 1024, &times))
            *star = '\0';
        while (times-- > 0)
            strlist_add_owned(lists, text_starts_with(text, "mask") ? cpus_of_mask(entry)
                                                                    : xstrdup(entry));
    }
}

/* The nearest policies, which the forecast then has the last word on. */
static void place_cpus(struct import *import, const struct srun_request *request)
{
    const char *bind = srun_binding(import, "cpu-bind");
    bool has_granted_cpus = request->cpus == import_count(import, "allocated-cpus");
    import_consider(import, "--cpu-bind=%s", bind ? bind : "");
    if (!request->binds) {
        strlist_add(&import->remarks, "This site's Slurm binds no task.");
        import_set(import, BIND_TO, "none");
    } else if (bind && env_matches(bind, NAMES("map_cpu:*", "mask_cpu:*"))) {
        SCOPED(strlist) lists = {0};
        srun_read_entries(bind, &lists);
        import_unset(import, CPUS_PER_RANK);
        import_state_cpus(import, &lists, NULL);
    } else if (bind && request->level == OBJECT_TYPE_COUNT) {
        import_doubt(import, NOT_MODELLED);
    } else if (request->level == OBJECT_NODE || (!bind && request->cpus == 0)) {
        import_set(import, BIND_TO, "none");
    } else if (bind || !has_granted_cpus || import_mark(import, "distribution")) {
        /* Slurm's CPUs are hardware threads, unless the line says otherwise. */
        bool threads = request->cpus > 0 && !request->one_thread;
        import_setf(import, MAP_BY, "%s%s", request->spread == SPREAD_NOTHING ? "slot" : "package",
                    threads ? ":hwtcpus" : "");
        import_set(import, RANK_BY, request->plane == 1 ? "node" : "slot");
        if (bind || !threads)
            import_set(import, BIND_TO, object_name(bind ? request->level : OBJECT_CORE));
    }
    /* dlaunch finds a task's CPUs in the allocation, whether the site counts cores or threads. */
    if (has_granted_cpus && !import_get(import, MAP_BY))
        import_unset(import, CPUS_PER_RANK);
}

/* Whether Slurm is free to grant a script's hosts unequal numbers of tasks, as in 7 and 1. */
static bool may_be_uneven(const struct import *import)
{
    int nodes = import_count(import, "allocated-nodes");
    return import_count(import, "allocated-ranks") > (nodes > 0 ? nodes : 1) &&
           import_count(import, "allocated-ranks-per-node") == 0 &&
           !(nodes > 0 && import_mark(import, "exclusive"));
}

static void count_tasks(struct import *import)
{
    int tasks = import_rank_count(import), nodes = import_count(import, "nodes");
    int sharing = import_count(import, "tasks-per-gpu");
    int per_node = import_count(import, "ranks_per_node");
    import_consider(import, "the number of tasks on each host");
    if (import_count(import, "allocated-ranks") > 0 && tasks != (long long)nodes * per_node &&
        per_node != import_count(import, "allocated-ranks-per-node"))
        import_doubt(import, "srun may ignore --ntasks-per-node, as it does not fit the tasks");
    if (may_be_uneven(import) && tasks > (nodes > 0 ? nodes : 1) && per_node == 0) {
        env_set(&import->marks, "follows-allocation", "");
        if (tasks != import_count(import, "allocated-ranks") ||
            nodes != import_count(import, "allocated-nodes") || import_mark(import, "distribution"))
            import_doubt(import, "Slurm chooses it; add --ntasks-per-node to the directives");
    } else if (tasks == 0 && sharing > 0 && srun_gpus_per_host(import) > 0)
        import_setf(import, "ranks_per_node", "%lld",
                    (long long)sharing * srun_gpus_per_host(import));
    else if (tasks == 0)
        import_set_default(import, "ranks_per_node", "1");
    else if (nodes > tasks)
        import_setf(import, "nodes", "%d", tasks);
    else if (nodes > 0 && tasks % nodes == 0)
        import_setf(import, "ranks_per_node", "%d", tasks / nodes);
}

/* The line may leave -c to the script's directive. */
static void inherit_cpus(struct import *import)
{
    if (import_count(import, "allocated-cpus") > 0)
        import_set_default(import, CPUS_PER_RANK, import_mark(import, "allocated-cpus"));
}

static void finish(struct import *import)
{
    inherit_cpus(import);
    const char *order = import_mark(import, "distribution");
    env_setf(&import->marks, "cpus", "%d", import_count(import, CPUS_PER_RANK));
    struct srun_request request = srun_read_request(import);
    if (order && text_starts_with(order, "arbitrary")) {
        import_set(import, MAP_BY, "seq");
        env_set(&import->marks, "arbitrary", "");
    } else {
        count_tasks(import);
        import_consider(import, "--distribution=%s", order ? order : "");
        if (order &&
            (request.plane < 0 || strchr(order, ',') || strchr(order, ':') != strrchr(order, ':') ||
             !env_matches(order, NAMES("[*]*", "block*", "cyclic*", "plane"))))
            import_doubt(import, NOT_MODELLED);
    }
    place_cpus(import, &request);
    srun_place_gpus(import);
    if (strlist_find(&import->programs[0].command, ":") >= 0) {
        import_consider(import, "what follows the colon");
        import_doubt(import, "if it is another component of the step, " USE_ROLES);
    }
}

static void host_for(struct import *import)
{
    inherit_cpus(import);
    srun_share_gpus(import);
}

const struct dialect srun_dialect = {
    .name = "srun",
    .title = "srun",
    .flavour = "srun",
    .invocations = NAMES("srun"),
    .style = STYLE_GNU,
    .options = srun_options,
    .variables = variables,
    .finish = finish,
    .host_for = host_for,
    .forecast = srun_forecast,
};
