#include "importers/directives.h"

#include <string.h>

#include "importers/srun.h"
#include "spec/explicit.h"
#include "util/buffer.h"
#include "util/env.h"
#include "util/text.h"

/* dlaunch would not fill in the scheduler's placeholders in a file's name, so only the folder is
 * kept. */
static void set_output(struct import *import, char *const *arguments)
{
    const char *path = arguments[0], *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path) + 1 : 0;
    if (!strpbrk(path, "%$"))
        import_set(import, "batch.output", path);
    else if (strcspn(path, "%$") < (size_t)folder_length)
        import_refuse(import, "the folder of batch.output takes no placeholders");
    else if (slash)
        import_setf(import, "batch.output", "%.*s", folder_length, path);
    if (strpbrk(path, "%$"))
        strlist_addf(&import->remarks, "%s: dlaunch names the file NAME-ID.out.", import->option);
}

static void merge_errors(struct import *import, char *const *arguments)
{
    strlist_addf(&import->remarks, "-e %s: errors go to the job's one output file.", *arguments);
}

/* SIGNAL[@SECONDS] */
static void set_warning(struct import *import, char *const *arguments)
{
    const char *at = strchrnul(arguments[0], '@');
    if (strchr(arguments[0], ':'))
        import_refuse(import, "the signal is for the script's shell, which a job does not have");
    import_setf(import, "batch.warn.signal", "%.*s", (int)(at - arguments[0]), arguments[0]);
    import_setf(import, "batch.warn.before", "%ss", *at ? at + 1 : "60");
}

static void set_folder(struct import *import, char *const *arguments)
{
    env_set(&import->job.settings, "workdir", arguments[0]);
    env_set(&import->marks, "starts-here", "");
}

static void check_export(struct import *import, char *const *arguments)
{
    if (strcasecmp(arguments[0], "ALL") != 0)
        import_refuse(import, "a submitted job gets all of your variables");
}

/* The options that sbatch shares with srun are read by srun's table, and passed on as well. */
static const struct import_option sbatch_options[] = {
    {"J job-name", 1, .key = "name"},
    {"p partition", 1, .key = "batch.queue"},
    {"A account", 1, .key = "batch.account"},
    {"t time", 1, .apply = srun_set_time},
    {"o output", 1, .apply = set_output},
    {"D chdir", 1, .apply = set_folder},
    {"signal", 1, .apply = set_warning},
    {"export", 1, .apply = check_export},
    {"a array e error open-mode mem w nodelist ntasks-per-core cpus-per-gpu sockets-per-node "
     "cores-per-socket wait-all-nodes",
     1, .apply = import_add_request},
    {"requeue no-requeue H hold k no-kill", .apply = import_add_request},
    {.names = "parsable W wait"},
    {0},
};

/* As in -l select=2:ncpus=8:mpiprocs=4,walltime=01:00:00. */
static void set_resources(struct import *import, char *const *arguments)
{
    static const char *const meanings[][2] = {
        {"select=", "nodes"},      {"nodes=", "nodes"},        {"ppn=", "per-node"},
        {"mpiprocs=", "per-node"}, {"ompthreads=", "threads"}, {"place=", "place"},
    };
    SCOPED(strlist) resources = strlist_of_pieces(arguments[0], ",");
    for (int i = 0; i < resources.count; i++) {
        const char *resource = resources.items[i];
        if (env_matches(resource, NAMES("walltime", "h_rt")) && strchr(resource, '=')) {
            import_setf(import, "batch.time", "%s%s", strchr(resource, '=') + 1,
                        strchr(resource, ':') ? "" : "s");
            continue;
        }
        STRLIST_ADD(&import->requests, "-l", resource);
        SCOPED(strlist) parts = strlist_of_pieces(resource, ":");
        for (int j = 0; j < parts.count; j++)
            for (size_t k = 0; k < LENGTH_OF(meanings); k++)
                if (text_starts_with(parts.items[j], meanings[k][0]))
                    env_set(&import->marks, meanings[k][1], strchr(parts.items[j], '=') + 1);
        if (strchr(resource, '+'))
            import_refuse(import, "dlaunch reads one kind of host from a request");
    }
}

static void pass_on_count(struct import *import, char *const *arguments)
{
    import_set(import, import->variant, arguments[!arguments[1] ? 0 : 1]);
    import_add_request(import, arguments);
}

static const struct import_option qsub_options[] = {
    {"N", 1, .key = "name"},
    {"q", 1, .key = "batch.queue"},
    {"A", 1, .key = "batch.account"},
    {"l", 1, .apply = set_resources},
    {"pe", 2, .apply = pass_on_count, .value = "ranks"},
    {"o", 1, .apply = set_output},
    {"e", 1, .apply = merge_errors},
    {"S", 1, .mark = "shell"},
    {"cwd", .mark = "starts-here"},
    {"wd d", 1, .apply = set_folder},
    {.names = "V"},
    {.names = "j k", .arity = 1},
    {"m M W P J t r v R hold_jid", 1, .apply = import_add_request},
    {0},
};

/* [HOURS:]MINUTES */
static void set_lsf_time(struct import *import, char *const *arguments)
{
    import_setf(import, "batch.time", strchr(arguments[0], ':') ? "%s:00" : "%sm", arguments[0]);
}

/* NAME[1-10] makes an array. */
static void set_lsf_name(struct import *import, char *const *arguments)
{
    import_setf(import, "name", "%.*s", (int)strcspn(arguments[0], "["), arguments[0]);
    if (strchr(arguments[0], '['))
        import_add_request(import, arguments);
}

static void set_requirement(struct import *import, char *const *arguments)
{
    if (number_after(arguments[0], "ptile=") != NO_NUMBER)
        env_setf(&import->marks, "per-node", "%d", number_after(arguments[0], "ptile="));
    import_add_request(import, arguments);
}

static const struct import_option bsub_options[] = {
    {"J", 1, .apply = set_lsf_name},
    {"q", 1, .key = "batch.queue"},
    {"P", 1, .key = "batch.account"},
    {"n", 1, .apply = pass_on_count, .value = "ranks"},
    {"nnodes", 1, .apply = pass_on_count, .value = "nodes"},
    {"W", 1, .apply = set_lsf_time},
    {"R", 1, .apply = set_requirement},
    {"o oo", 1, .apply = set_output},
    {"e eo", 1, .apply = merge_errors},
    {"gpu M u m w L alloc_flags", 1, .apply = import_add_request},
    {"x B N", .apply = import_add_request},
    {0},
};

/* What a scheduler does with a directive that is indented, or that follows the first command. */
enum heed { IGNORES, OBEYS, UNSURE };

static const struct scheduler_dialect {
    const char *prefix;
    enum heed indented, late;
    struct dialect dialect;
} schedulers[] = {
    {"#SBATCH",
     IGNORES,
     IGNORES,
     {"slurm", "sbatch", .style = STYLE_GNU, .options = sbatch_options,
      .more_options = srun_options}},
    {"#PBS", OBEYS, IGNORES, {"pbs", "qsub", .options = qsub_options}},
    {"#$", IGNORES, OBEYS, {"gridengine", "qsub", .options = qsub_options}},
    {"#BSUB", UNSURE, UNSURE, {"lsf", "bsub", .options = bsub_options}},
};

/* No shell reads a directive, so only quotes and comments are special in it. */
static bool split_directive(const char *text, struct strlist *words)
{
    while (*(text += strspn(text, " \t")) && *text != '#') {
        struct buffer word = {0};
        char quote = 0;
        for (; *text && (quote || !strchr(" \t#", *text)); text++)
            if (*text == quote || (!quote && strchr("'\"", *text)))
                quote = (char)(quote ? 0 : *text);
            else
                buffer_add(&word, text, 1);
        strlist_add_owned(words, buffer_take(&word));
        if (quote || strchr(words->items[words->count - 1], '\\'))
            return false;
    }
    return true;
}

static int read_directive(struct import *request, const char *text, struct error *error)
{
    SCOPED(strlist) words = {0};
    if (!split_directive(text, &words))
        return fail(error, EXIT_USAGE, "the directive has a backslash or an open quote");
    for (int i = 0, taken; i < words.count; i += taken) {
        if (words.items[i][0] != '-')
            return fail(error, EXIT_USAGE, "\"%.80s\" is not an option", words.items[i]);
        const struct import_option *option = dialect_option(request->dialect, words.items[i]);
        bool is_shared = request->dialect->more_options && option &&
                         (uintptr_t)option - (uintptr_t)sbatch_options >= sizeof(sbatch_options);
        int requests = request->requests.count;
        if ((taken = import_read_option(request, request->dialect, &words.items[i], error)) < 0)
            return -1;
        if (is_shared && request->requests.count == requests)
            import_add_request(request, NULL);
    }
    return request->notes.count > 0 ? fail(error, EXIT_USAGE, "%s", *request->notes.items) : 0;
}

static int read_line(struct import *request, const char *line, int number, bool is_late,
                     struct error *error)
{
    const char *text = line + strspn(line, " \t");
    FOR_EACH (scheduler, schedulers, LENGTH_OF(schedulers)) {
        const char *rest =
            text + (text_starts_with(text, scheduler->prefix) ? strlen(scheduler->prefix) : 0);
        if (rest == text || (rest[strspn(rest, " \t")] != '-' &&
                             (scheduler->prefix[1] == '$' || !strspn(rest, " \t"))))
            continue;
        enum heed heed = text > line ? scheduler->indented : OBEYS;
        heed = is_late && heed == OBEYS ? scheduler->late : heed;
        const char *fault = is_late && heed == scheduler->late ? "after a command" : "indented";
        if (heed == UNSURE)
            return fail(error, EXIT_USAGE,
                        "dlaunch cannot tell whether %s obeys a directive that is %s\n"
                        "  start it in the first column, before the first command, or remove it",
                        scheduler->dialect.title, fault);
        if (heed == IGNORES) {
            strlist_addf(&request->remarks,
                         "Line %d is %s, so %s ignores it, and the job does too.", number, fault,
                         scheduler->dialect.title);
            return 0;
        }
        if (!request->dialect)
            import_start(request, &scheduler->dialect, NULL);
        if (request->dialect != &scheduler->dialect)
            return fail(error, EXIT_USAGE, "the script has directives for two schedulers");
        return read_directive(request, rest, error);
    }
    return 0;
}

int directives_read(const struct source *script, struct import *request, struct error *error)
{
    struct location place = {.source = script};
    bool is_late = false;
    for (const char *next = script->text; *next; place.line++) {
        AUTO_FREE char *line = xstrndup(next, strcspn(next, "\n"));
        next += strlen(line) + (next[strlen(line)] == '\n');
        is_late |= !strchr("#", line[strspn(line, " \t")]);
        if (read_line(request, line, place.line + 1, is_late, error) < 0)
            return error_locate(error, place);
    }
    return 0;
}

/* Zero stands for what the directives leave to the scheduler. */
struct counts {
    int nodes, ranks, per_node;
};

static struct counts count_slots(const struct import *request)
{
    struct counts counts = {import_count(request, "nodes"), import_count(request, "ranks"),
                            import_count(request, "ranks_per_node") +
                                import_count(request, "per-node")};
    if (!counts.per_node && counts.nodes && strcmp(request->dialect->name, "pbs") == 0)
        counts.per_node = 1;
    if (!counts.ranks && (long long)counts.nodes * counts.per_node <= RANK_LIMIT)
        counts.ranks = counts.nodes * counts.per_node;
    if (!counts.nodes && counts.per_node && counts.ranks)
        counts.nodes = (counts.ranks + counts.per_node - 1) / counts.per_node;
    if (counts.nodes == 1 && counts.ranks)
        counts.per_node = counts.ranks;
    return counts;
}

static void predict(struct strlist *variables, const char *const *names, int value)
{
    for (; value > 0 && *names; names++)
        env_setf(variables, *names, "%d", value);
}

void directives_predict_variables(const struct import *request, struct strlist *variables)
{
    if (!request->dialect)
        return;
    struct counts counts = count_slots(request);
    if (strcmp(request->dialect->name, "gridengine") == 0)
        predict(variables, NAMES("NSLOTS"), counts.ranks);
    if (strcmp(request->dialect->name, "lsf") == 0)
        predict(variables, NAMES("LSB_DJOB_NUMPROC"), counts.ranks);
    if (strcmp(request->dialect->name, "slurm") != 0)
        return;
    predict(variables, NAMES("SLURM_NNODES", "SLURM_JOB_NUM_NODES"), counts.nodes);
    predict(variables, NAMES("SLURM_NTASKS", "SLURM_NPROCS"), counts.ranks);
    predict(variables, NAMES("SLURM_NTASKS_PER_NODE"), import_count(request, "ranks_per_node"));
    predict(variables, NAMES("SLURM_CPUS_PER_TASK"), import_count(request, CPUS_PER_RANK));
    /* A job that has its hosts to itself gets all of their GPUs. */
    if (!import_mark(request, "exclusive"))
        predict(variables, NAMES("SLURM_GPUS_ON_NODE"), import_count(request, "gpus-per-node"));
}

void directives_describe_allocation(const struct import *request, struct import *import)
{
    strlist_extend(&import->remarks, request->remarks.items);
    if (!request->dialect)
        return;
    struct counts counts = count_slots(request);
    const char *place = import_mark(request, "place");
    /* Several chunks of PBS may then share a host. */
    if (place && !text_starts_with(place, "scatter") && counts.nodes > 1)
        counts.nodes = counts.per_node = 0;
    env_setf(&import->marks, "allocated-nodes", "%d", counts.nodes);
    env_setf(&import->marks, "allocated-ranks", "%d", counts.ranks);
    env_setf(&import->marks, "allocated-ranks-per-node", "%d", counts.per_node);
    env_setf(&import->marks, "allocated-cpus", "%d", import_count(request, CPUS_PER_RANK));
    bool inherits = import->dialect->options == srun_options;
    for (int i = 0; i < request->marks.count; i++)
        if (inherits || env_matches(request->marks.items[i], NAMES("gpus-per-node", "exclusive")))
            env_put(&import->marks, request->marks.items[i]);
    if (!inherits)
        return;
    predict(&import->job.settings, NAMES("nodes"), counts.nodes);
    predict(&import->job.settings, NAMES("ranks_per_node"), counts.per_node);
    predict(&import->programs[0].settings, NAMES("ranks"), counts.ranks);
    if (import_get(request, OVERSUBSCRIBE))
        import_set(import, OVERSUBSCRIBE, "true");
}

void directives_make_request(const struct import *request, struct import *import)
{
    if (!request->dialect)
        return;
    for (int i = 0; i < import->requests.count; i++) {
        import_consider(import, "%s", import->requests.items[i]);
        if (!env_matches(import->option, NAMES("--gres", "--gpus", "--mincpus", "--exclusive")))
            import_refuse(
                import,
                "a job file can request this only for the whole batch job, not for one step");
    }
    strlist_clear(&import->requests);
    strlist_extend(&import->requests, request->requests.items);
    if (import_get(import, "nodes") && !import_mark(request, "place") &&
        import_count(request, "nodes") > 1)
        for (int i = 0; i < request->requests.count; i++)
            if (text_starts_with(request->requests.items[i], "select="))
                STRLIST_ADD(&import->requests, "-l", "place=scatter");
    env_unset_matching(&import->job.settings, NAMES("batch.*", "name"));
    for (int i = 0; i < request->job.settings.count; i++)
        if (env_matches(request->job.settings.items[i], NAMES("name", "workdir", "batch.*")))
            env_put(&import->job.settings, request->job.settings.items[i]);
    const char *folder = env_get(&request->job.settings, "workdir");
    const char *output = import_get(import, "batch.output");
    if (folder && output && *output != '/')
        import_setf(import, "batch.output", "%s/%s", folder, output);
    import_set(import, "batch.system", request->dialect->name);
    import_set(import, "batch.derive", "false");
}
