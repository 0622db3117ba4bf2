#include "importers/directives.h"

#include <string.h>

#include "importers/shell.h"
#include "importers/srun.h"
#include "util/env.h"
#include "util/text.h"

/* dlaunch would not fill in Slurm's placeholders in a file's name, so only the folder is kept. */
static void set_output(struct import *import, char *const *arguments)
{
    const char *path = arguments[0], *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path) + 1 : 0;
    if (!strpbrk(path, "%$"))
        import_set(import, "batch.output", path);
    else if (strcspn(path, "%$") < (size_t)folder_length)
        import_refuse(import, "batch.output takes no placeholders");
    else if (slash)
        import_setf(import, "batch.output", "%.*s", folder_length, path);
    if (strpbrk(path, "%$"))
        strlist_addf(&import->remarks, "%s: dlaunch names the file NAME-ID.out.", import->option);
}

/* [B:]SIGNAL[@SECONDS] */
static void set_warning(struct import *import, char *const *arguments)
{
    const char *colon = strchr(arguments[0], ':'), *name = colon ? colon + 1 : arguments[0];
    const char *at = strchrnul(name, '@');
    import_setf(import, "batch.warn.signal", "%.*s", (int)(at - name), name);
    if (import_get(import, "batch.warn.signal"))
        import_setf(import, "batch.warn.before", "%ss", *at ? at + 1 : "60");
}

static const struct import_option sbatch_options[] = {
    {"o output", 1, .apply = set_output},
    {"e error", 1, .refusal = "a submitted job has one file for all of its output"},
    {"signal", 1, .apply = set_warning},
    {"a array open-mode", 1, .apply = import_add_request},
    {"requeue no-requeue H hold get-user-env", .apply = import_add_request},
    {.names = "parsable W wait"},
    {0},
};

static void set_pbs_resource(struct import *import, const char *name, const char *value)
{
    static const char *const meanings[][2] = {
        {"select", "nodes"},        {"nodes", "nodes"},
        {"ppn", "ranks_per_node"},  {"mpiprocs", "ranks_per_node"},
        {"walltime", "batch.time"}, {"h_rt", "batch.time"},
    };
    for (size_t i = 0; i < LENGTH_OF(meanings); i++)
        if (strcmp(name, meanings[i][0]) == 0)
            import_set(import, meanings[i][1], value);
    if (strcmp(name, "ompthreads") == 0)
        import_put_variable(import, true, "OMP_NUM_THREADS", value);
}

/* As in -l select=2:ncpus=8:mpiprocs=4,walltime=01:00:00. Only the time is taken out of the
 * request: the rest goes on to the scheduler as it is. */
static void set_resources(struct import *import, char *const *arguments)
{
    SCOPED(strlist) resources = strlist_of_pieces(arguments[0], ",");
    for (int i = 0; i < resources.count; i++) {
        bool is_time = env_matches(resources.items[i], NAMES("walltime", "h_rt"));
        SCOPED(strlist) parts = strlist_of_pieces(resources.items[i], is_time ? "" : ":");
        for (int j = 0; j < parts.count; j++) {
            AUTO_FREE char *name = env_name(parts.items[j]);
            if (strchr(parts.items[j], '='))
                set_pbs_resource(import, name, parts.items[j] + strlen(name) + 1);
        }
        if (!is_time)
            STRLIST_ADD(&import->requests, "-l", resources.items[i]);
    }
}

static void set_parallel_environment(struct import *import, char *const *arguments)
{
    import_set(import, "ranks", arguments[1]);
    import_add_request(import, arguments);
}

static const struct import_option qsub_options[] = {
    {"N", 1, .key = "name"},
    {"q", 1, .key = "batch.queue"},
    {"A", 1, .key = "batch.account"},
    {"l", 1, .apply = set_resources},
    {"pe", 2, .apply = set_parallel_environment},
    {"o", 1, .apply = set_output},
    {"e", 1, .refusal = "a submitted job has one file for all of its output"},
    {.names = "V cwd"},
    {.names = "j S k", .arity = 1},
    {"m M W P J t r p v hold_jid", 1, .apply = import_add_request},
    {0},
};

/* [HOURS:]MINUTES */
static void set_lsf_time(struct import *import, char *const *arguments)
{
    import_setf(import, "batch.time", strchr(arguments[0], ':') ? "%s:00" : "%sm", arguments[0]);
}

static void set_requirement(struct import *import, char *const *arguments)
{
    int per_host = number_after(arguments[0], "ptile=");
    if (per_host != NO_NUMBER)
        import_setf(import, "ranks_per_node", "%d", per_host);
    import_add_request(import, arguments);
}

static const struct import_option bsub_options[] = {
    {"J", 1, .key = "name"},
    {"q", 1, .key = "batch.queue"},
    {"P", 1, .key = "batch.account"},
    {"n", 1, .key = "ranks"},
    {"nnodes", 1, .key = "nodes"},
    {"W", 1, .apply = set_lsf_time},
    {"R", 1, .apply = set_requirement},
    {"o oo", 1, .apply = set_output},
    {"e eo", 1, .refusal = "a submitted job has one file for all of its output"},
    {"gpu M u m w alloc_flags", 1, .apply = import_add_request},
    {"x B N", .apply = import_add_request},
    {0},
};

static const struct scheduler_dialect {
    const char *prefix;
    struct dialect dialect;
} schedulers[] = {
    {"#SBATCH",
     {"slurm", "sbatch", .style = STYLE_GNU, .options = sbatch_options,
      .more_options = srun_options}},
    {"#PBS", {"pbs", "qsub", .options = qsub_options}},
    {"#$ ", {"gridengine", "qsub", .options = qsub_options}},
    {"#BSUB", {"lsf", "bsub", .options = bsub_options}},
};

static int read_directive(struct import *request, const char *text, struct error *error)
{
    SCOPED(shell_command) command = {0};
    SCOPED(strlist) words = {0};
    if (shell_read_command(&text, &(struct strlist){0}, &command, error) < 0)
        return -1;
    /* No shell reads a directive, so a $ or a * in one is text. */
    for (int i = 0; i < command.words.count; i++)
        strlist_add_owned(&words, word_as_script(command.words.items[i]));
    for (int i = 0, taken; i < words.count; i += taken) {
        if (words.items[i][0] != '-') {
            import_consider(request, "%s in a directive", words.items[i]);
            import_doubt(request, "a job has one request to the scheduler");
            break;
        }
        if ((taken = import_read_option(request, request->dialect, &words.items[i], error)) < 0)
            return -1;
    }
    if (command.separator[0] || command.redirections.count > 0)
        import_refuse(request, "the rest of its line; quote it, and import again");
    return 0;
}

/* Schedulers read directives up to the first command. The first one found names the scheduler. */
static int read_request(const struct source *script, struct import *request, struct error *error)
{
    const struct scheduler_dialect *own = NULL;
    for (const char *next = script->text; *(next += strspn(next, " \t\n")) == '#';
         next = strchrnul(next, '\n')) {
        for (size_t i = 0; !own && i < LENGTH_OF(schedulers); i++)
            if (text_starts_with(next, schedulers[i].prefix))
                import_start(request, &(own = &schedulers[i])->dialect, NULL);
        if (!own || !text_starts_with(next, own->prefix) ||
            (next > script->text && next[-1] != '\n'))
            continue;
        AUTO_FREE char *line = xstrndup(next, strcspn(next, "\n"));
        if (read_directive(request, line + strlen(own->prefix), error) < 0)
            return error_locate(error, source_locate(script, (size_t)(next - script->text)));
    }
    return 0;
}

static void predict(struct strlist *variables, const char *const *names, long long value)
{
    for (; value > 0 && *names; names++)
        env_setf(variables, *names, "%lld", value);
}

void directives_predict_variables(const struct source *script, struct strlist *variables)
{
    SCOPED(import) request = {0};
    struct error reported_later;
    if (read_request(script, &request, &reported_later) < 0 || !request.dialect ||
        strcmp(request.dialect->name, "slurm") != 0)
        return;
    long long nodes = import_count(&request, "nodes"), ranks = import_count(&request, "ranks");
    int per_node = import_count(&request, "ranks_per_node");
    predict(variables, NAMES("SLURM_NNODES", "SLURM_JOB_NUM_NODES"), nodes);
    predict(variables, NAMES("SLURM_NTASKS", "SLURM_NPROCS"), ranks ? ranks : nodes * per_node);
    predict(variables, NAMES("SLURM_NTASKS_PER_NODE"), per_node);
    predict(variables, NAMES("SLURM_CPUS_PER_TASK"), import_count(&request, CPUS_PER_RANK));
    predict(variables, NAMES("SLURM_GPUS_ON_NODE"), import_count(&request, "gpus-per-node"));
}

/* To a launcher that is not the scheduler's, the counts are only the slots that it finds. */
static void import_counts(const struct import *request, struct import *import)
{
    int per_node = import_count(request, "ranks_per_node"), ranks = import_count(request, "ranks");
    int nodes = import_count(request, "nodes"), cpus = import_count(request, CPUS_PER_RANK);
    if (nodes == 0 && per_node > 0 && ranks > 0)
        nodes = (ranks + per_node - 1) / per_node;
    if (nodes == 1 && per_node == 0)
        per_node = ranks;
    env_setf(&import->marks, "allocated-nodes", "%d", nodes);
    env_setf(&import->marks, "allocated-ranks", "%d", ranks);
    env_setf(&import->marks, "allocated-ranks-per-node", "%d", per_node);
    int gpus = import_count(request, "gpus-per-node"), tasks = per_node > 0 ? per_node : 1;
    if (gpus == 0)
        gpus = import_count(request, "gpus-per-task") * tasks;
    if (gpus > 0) {
        const char *type = import_mark(request, "gpu-type");
        env_setf(&import->marks, "gpus-per-node", "%d", gpus);
        strlist_addf(&import->requests, "--gres=gpu:%s%d", type ? type : "", gpus);
    }
    if (cpus > 0 && import->dialect->runs_on_each_host)
        import_setf(import, CPUS_PER_RANK, "%lld", (long long)cpus * tasks);
    else if (cpus > 0)
        strlist_addf(&import->requests, "--cpus-per-task=%d", cpus);
}

int directives_import(const struct source *script, struct import *import, struct error *error)
{
    SCOPED(import) request = {0};
    if (read_request(script, &request, error) < 0)
        return -1;
    if (!request.dialect)
        return 0;
    import_set(import, "batch.system", request.dialect->name);
    bool inherits = import->dialect->options == srun_options;
    SCOPED(strlist) settings = strlist_copy(request.job.settings.items);
    strlist_extend(&settings, request.programs[0].settings.items);
    for (int i = 0; i < settings.count; i++) {
        const char *setting = settings.items[i];
        AUTO_FREE char *key = env_name(setting);
        if (env_matches(key, NAMES("name", "workdir", "batch.*")) ||
            (inherits && strcmp(key, "timeout") != 0))
            import_set(import, key, setting + strlen(key) + 1);
    }
    if (inherits) {
        strlist_extend(&import->marks, request.marks.items);
        env_setf(&import->marks, "allocated-cpus", "%d", import_count(&request, CPUS_PER_RANK));
        import_unset(import, CPUS_PER_RANK);
    } else {
        import_counts(&request, import);
    }
    strlist_extend(&import->job.env, request.job.env.items);
    strlist_extend(&import->requests, request.requests.items);
    strlist_extend(&import->notes, request.notes.items);
    strlist_extend(&import->remarks, request.remarks.items);
    import->in_doubt |= request.in_doubt;
    return 0;
}
