#include "importers/script.h"

#include <stdlib.h>
#include <string.h>

#include "importers/directives.h"
#include "importers/forecast.h"
#include "importers/script_reader.h"
#include "importers/srun.h"
#include "spec/load.h"
#include "util/env.h"
#include "util/text.h"

enum { SCRIPT_SIZE_LIMIT = 256 << 10 };

#define SAVE_DEVICES "granted_gpus=${CUDA_VISIBLE_DEVICES-}"

struct job_script {
    struct source *source;
    char *shell; /* with its options */
    struct import request;
    struct script_reading reading;
    struct strlist lent; /* names that the launcher's model is told of, although setup sets them */
};

int job_script_decline(const struct job_script *script, struct error *error)
{
    const struct shell_command *launch = &script->reading.launch;
    error->exit_code = EXIT_USAGE;
    if (!launch->start)
        return error_append(error,
                            "\n  to run the script as it is, put dlaunch before its launcher");
    struct location place =
        source_locate(script->source, (size_t)(launch->start - script->source->text));
    error_locate(error, place);
    if (script->reading.has_dlaunch)
        return error_append(error, "\n  or keep the script: it runs with dlaunch as it is");
    const char *name = launch->words.items[script->reading.launcher], *at = launch->start;
    if (!is_called_mpirun(name) && !text_is_one_of(basename(name), NAMES("srun", "torchrun")))
        return error_append(error, "\n  change that line and import again, or import the launch "
                                   "line alone: dlaunch import -- LINE");
    for (int i = 0; i <= script->reading.launcher; i++)
        at = strstr(at + (i > 0 ? strlen(launch->spellings.items[i - 1]) : 0),
                    launch->spellings.items[i]);
    const char *line = source_line(place);
    line += strspn(line, " \t");
    return error_append(error,
                        "\n  to run the script as it is, put dlaunch before the launcher on line "
                        "%d:\n    %.*sdlaunch %.*s",
                        place.line + 1, (int)(at - line), line,
                        (int)(strchrnul(launch->end, '\n') - at), at);
}

static int read_shell(struct job_script *script, struct error *error)
{
    const char *text = script->source->text, *stated = import_mark(&script->request, "shell");
    bool has_line = text_starts_with(text, "#!");
    AUTO_FREE char *line = has_line ? xstrndup(text + 2, strcspn(text + 2, "\n"))
                                    : xstrdup(stated ? stated : "/bin/bash");
    SCOPED(strlist) words = strlist_of_pieces(line, " \t");
    script->shell = strlist_join(&words, " ");
    const char *name = basename(words.count > 0 ? words.items[0] : "");
    const char *option = words.count == 2 ? words.items[1] : "-";
    if (strcmp(name, "env") == 0)
        name = option, option = "-";
    bool is_known = text_is_one_of(name, NAMES("bash", "sh")) && words.count <= 2 &&
                    ((*option == '-' && !option[1 + strspn(option + 1, "elux")]) ||
                     strcmp(option, "--login") == 0);
    if (is_known && (!stated || text_is_one_of(basename(stated), NAMES("bash", "sh"))))
        return 0;
    return fail_at(error, source_locate(script->source, 0),
                   "dlaunch imports only scripts for bash or sh, with no option but -e, -l, -u or "
                   "-x");
}

struct job_script *job_script_read(const char *path, struct error *error)
{
    AUTO(job_script) *script =
        NEW(job_script, .source = source_read(path, SCRIPT_SIZE_LIMIT, error));
    if (!script->source)
        return NULL;
    bool failed = directives_read(script->source, &script->request, error) < 0 ||
                  read_shell(script, error) < 0;
    directives_predict_variables(&script->request, &script->reading.variables);
    for (const char *const *name = NAMES(HOST_FILE_VARIABLES); *name; name++)
        env_setf(&script->reading.variables, *name, DEFERRED("$%s"), *name);
    /* The lines are read even after a failure, since the advice needs the launch line. */
    struct error later;
    if (script_read_to_launch(&script->reading, script->source, failed ? &later : error) == 0 &&
        !failed)
        return TAKE(script);
    job_script_decline(script, error);
    return NULL;
}

char *const *job_script_launch_line(const struct job_script *script)
{
    return script->reading.launch.words.items;
}

/* What the scheduler does for a script, and dlaunch's own batch script does not. */
static void imitate_scheduler(struct job_script *script, struct strlist *setup)
{
    const struct import *request = &script->request;
    const char *system = request->dialect ? request->dialect->name : "";
    if (text_matches_any(script->shell, NAMES("* -*l*")) &&
        script->reading.first == script->reading.launch.start)
        strlist_add(setup, "# A login shell reads your profile.");
    /* This lets the job run outside of the scheduler too. */
    for (const char *const *name =
             NAMES("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "SGE_O_WORKDIR", "LS_SUBCWD");
         *name; name++)
        if (strstr(script->source->text, *name))
            strlist_addf(setup, ": \"${%s:=$PWD}\"", *name);
    bool starts_at_home =
        text_is_one_of(system, NAMES("pbs", "gridengine")) && !import_mark(request, "starts-here");
    script->reading.moves |=
        (starts_at_home && !script->reading.returns) || env_get(&request->job.settings, "workdir");
    if (starts_at_home)
        strlist_add(setup, "cd # qsub starts a script in the home folder");
    if (import_count(request, "threads") > 0)
        strlist_addf(setup, "export OMP_NUM_THREADS=%d", import_count(request, "threads"));
    else if (strcmp(system, "pbs") == 0)
        strlist_add(setup, "[ -z \"${NCPUS-}\" ] || export OMP_NUM_THREADS=$NCPUS # as PBS does");
}

/* In a step that has GPUs, Slurm replaces the script's list of devices by its own. */
static bool step_replaces_devices(const struct job_script *script, struct import *import)
{
    if (import->dialect->options != srun_options ||
        strlist_find(&script->reading.exported, "CUDA_VISIBLE_DEVICES") < 0)
        return false;
    import_consider(import, "the exported CUDA_VISIBLE_DEVICES");
    if (!srun_has_gpus(import))
        import_refuse(import, "in a step without GPUs, some sites' Slurm removes it");
    return true;
}

void job_script_begin(struct job_script *script, struct import *import, struct strlist *assignments)
{
    const struct script_reading *reading = &script->reading;
    import->script = xstrdup(script->source->name);
    directives_describe_allocation(&script->request, import);
    imitate_scheduler(script, &import->setup);
    bool restores = step_replaces_devices(script, import);
    if (restores)
        strlist_add(&import->setup, SAVE_DEVICES);
    int length = (int)(reading->launch.start - reading->first);
    while (length > 0 && strchr(" \t", reading->first[length - 1]))
        length--;
    if (length > 0)
        strlist_addf(&import->setup, "%.*s", length - (reading->first[length - 1] == '\n'),
                     reading->first);

    struct strlist all = {0};
    for (int i = 0; i < reading->exported.count; i++) {
        const char *name = reading->exported.items[i], *value = env_get(&reading->variables, name);
        const struct import_option *own = import_launcher_variable(import, name);
        bool is_usual = !strcmp(name, "SLURM_MPI_TYPE") ||
                        (!strcmp(name, "SLURM_EXPORT_ENV") && text_is_one_of("ALL", NAMES(value)));
        /* One that only configures the launcher still does so from setup. Any of Slurm's may change
         * what srun starts. */
        bool is_read =
            own && !is_usual && (!own->refusal || import->dialect->options == srun_options);
        bool is_lent = strcmp(name, "OMP_NUM_THREADS") == 0 ||
                       (strcmp(name, "CUDA_VISIBLE_DEVICES") == 0 && !restores);
        if (value && is_lent && word_is_deferred(value))
            strlist_addf(&all, "%s=" DEFERRED("$%s"), name, name);
        else if (value && (is_read || is_lent))
            strlist_addf(&all, "%s=%s", name, value);
        if (value && is_lent)
            strlist_add(&script->lent, all.items[all.count - 1]);
    }
    strlist_extend(&all, assignments->items);
    strlist_clear(assignments);
    *assignments = all;
}

/* The job has the values that import has seen in the script's text. Only the running script can
 * prove them, since a module may change a variable, and so may a user who edits the job. */
static void guard_values(const struct job_script *script, int word_count, struct import *import)
{
    struct strlist words = {script->reading.launch.spellings.items, word_count};
    AUTO_FREE char *line = strlist_join(&words, " ");
    SCOPED(strlist) names = strlist_of_pieces(line, " \"${}()*=:,/");
    const struct strlist *variables = &script->reading.variables;
    for (int i = 0; i < variables->count; i++) {
        AUTO_FREE char *name = env_name(variables->items[i]);
        const char *value = variables->items[i] + strlen(name) + 1;
        AUTO_FREE char *quoted = shell_quote(value);
        /* A value that is worked out, as from $SLURM_NNODES, is another outside of the job. */
        if (*value && strlist_find(&names, name) >= 0 &&
            strstr(script->source->text, variables->items[i]))
            strlist_addf(&import->setup,
                         "[ \"$%s\" = %s ] || { echo '%s differs from the imported value' >&2; "
                         "exit 125; }",
                         name, quoted, name);
    }
}

/* The script's shell expands the end of the command, from the first word that needs it. */
static void leave_arguments_to_shell(const struct job_script *script, struct import *import)
{
    const struct shell_command *launch = &script->reading.launch;
    struct strlist *command = &import->programs[import->program_count - 1].command;
    char *const *words = launch->words.items, *const *spellings = launch->spellings.items;
    int offset = launch->words.count - command->count, cut = launch->words.count;
    bool is_unknown = false;
    for (int i = cut - 1; i > 0 && i >= offset && !strcmp(words[i], command->items[i - offset]);
         i--) {
        is_unknown |= word_is_deferred(words[i]);
        if (*spellings[i] &&
            (is_unknown || (i > offset && strchr(spellings[i], '$') && *spellings[i] != '\'')))
            cut = i;
        is_unknown &= !*spellings[i];
    }
    guard_values(script, cut, import);
    SCOPED(buffer) line = {0};
    for (int i = cut; i < launch->words.count; i++) {
        buffer_printf(&line, "%s%s", *spellings[i] ? " " : "", spellings[i]);
        strlist_remove(command, command->count - 1);
    }
    if (command->count == 0)
        strlist_add(command, "env");
    if (line.length > 0)
        strlist_add(&import->remarks, "The rest of the command is in the \"set --\" line of setup, "
                                      "where the shell expands it.");
    if (line.length > 0 || import->setup.count > 0)
        strlist_addf(&import->setup, "set --%s", buffer_text(&line));
}

/* dlaunch opens a job's input and output from the folder in which the job starts. */
static void refuse_relative_file(const struct job_script *script, const char *file, bool reads,
                                 struct import *import)
{
    const char *move = script->reading.first_move;
    AUTO_FREE char *cause =
        move ? xasprintf("line %d (%.*s) may change the folder",
                         source_locate(script->source, (size_t)(move - script->source->text)).line +
                             1,
                         (int)strcspn(move, "\n"), move)
             : xstrdup("the scheduler may start the script in another folder");
    AUTO_FREE char *reason =
        xasprintf("import cannot tell where %s is, since %s; write an absolute path%s", file, cause,
                  reads ? "" : ", or remove the redirection");
    import_refuse(import, reason);
}

static void read_redirections(const struct job_script *script, struct import *import)
{
    char *const *pair = script->reading.launch.redirections.items;
    for (; pair && *pair; pair += 2) {
        bool reads = strcmp(*pair, "<") == 0;
        import_consider(import, "the redirection %s", *pair);
        if (!reads && strcmp(*pair, ">") != 0)
            import_refuse(import, "a job file supports only < FILE and > FILE");
        else if (word_is_deferred(pair[1]) || *pair[1] == '~')
            import_refuse(import,
                          "its file is known only when the script runs; write the path here");
        else if (*pair[1] != '/' && script->reading.moves)
            refuse_relative_file(script, pair[1], reads, import);
        else
            import_set(import, reads ? "input" : "output.file", pair[1]);
        if (reads && (import->outer ? import->outer : import->dialect)->options == srun_options)
            import_set(import, "stdin", "all");
    }
}

/* dlaunch tells each rank who it is, as torchrun does. Under another launcher, the ranks would get
 * the script's values. Any address and port of rank 0 serve as well as the script's. */
static void check_identity(const struct job_script *script, struct import *import)
{
    const struct strlist *exported = &script->reading.exported;
    AUTO_FREE char *launch = strlist_join(&script->reading.launch.spellings, " ");
    for (int i = 0; i < exported->count && !import->dialect->runs_on_each_host; i++) {
        const char *name = exported->items[i], *value = env_get(&script->reading.variables, name);
        int count = 0;
        bool agrees = text_to_int(value, 1, RANK_LIMIT, &count) &&
                      ((!strcmp(name, "WORLD_SIZE") && count == import_rank_count(import)) ||
                       (!strcmp(name, "NNODES") && count == import_count(import, "nodes")));
        import_consider(import, "the exported %s", name);
        if (strcmp(name, "MASTER_PORT") == 0 && count > 0)
            import_set(import, "network.master_port", value);
        else if (!agrees &&
                 env_matches(name, NAMES("RANK", "NNODES", "*WORLD_SIZE", "LOCAL_RANK", "NODE_RANK",
                                         "GROUP_RANK",
                                         strstr(launch, "MASTER_PORT") ? "MASTER_PORT" : NULL)))
            import_refuse(import, "dlaunch would give the ranks another value");
    }
}

/* dlaunch reads a job's own paths before setup has run. */
static void check_keys(const struct job_script *script, struct import *import)
{
    AUTO_FREE char *setup = strlist_join(&import->setup, "\n");
    for (const char *const *key = NAMES("hostfile", LAYOUT, "output.dir", "config"); *key; key++) {
        const char *path =
            import_get(import, *key) ? import_get(import, *key) : import_mark(import, *key);
        import_consider(import, "%s", path ? path : "");
        if (path && ((*path != '/' && script->reading.moves) || strstr(setup, basename(path))))
            import_refuse(import, "the lines before the launch may write it, or change the folder");
    }
    /* The Python launchers take settings from these, which import cannot read before they are set.
     */
    bool is_accelerate = strcmp(import->dialect->name, "accelerate") == 0;
    const char *config = import_mark(import, "config");
    FOR_EACH (name, script->reading.exported.items, script->reading.exported.count) {
        import_consider(import, "the exported %s", *name);
        if (import->dialect->runs_on_each_host &&
            env_matches(*name,
                        NAMES("PET_*", "PYTHON_EXEC", is_accelerate && !config ? "*_HOME" : NULL)))
            import_refuse(import, "it sets options of the launcher; write those in its line");
    }
    import_consider(import, "the launcher's choice of variables");
    if (*setup && import_get(import, "forward_env"))
        import_refuse(import, "all that setup exports reaches the ranks");
    FOR_EACH (program, import->programs, import->program_count) {
        const char *folder = env_get(&program->settings, "workdir");
        import_consider(import, "the folder %s", folder ? folder : "");
        if (folder && (*setup || script->reading.moves))
            import_refuse(import, "setup would start there too; change to it with cd");
        import_consider(import, "the command");
        for (int i = 0; i < program->command.count; i++)
            if (strstr(program->command.items[i], UNKNOWN))
                import_refuse(import, "a part of it is known only when the script runs");
    }
}

/* Whether the script says anything about where its ranks are to run. */
static bool states_placement(const struct job_script *script, const struct import *import)
{
    const char *const *signs = NAMES("-*bind*", "-*map*", "-*rank-by*", "*PIN*", "*BIND*");
    const struct shell_command *launch = &script->reading.launch;
    int options = launch->words.count - import->programs[import->program_count - 1].command.count;
    bool states = srun_binding(import, "cpu-bind") || import_mark(import, "distribution") ||
                  import->program_count > 1 || import_get(import, "hosts") ||
                  import_get(import, "hostfile");
    for (int i = 0; i < options; i++)
        states |= text_matches_any(launch->words.items[i], signs);
    for (int i = 0; i < script->reading.exported.count; i++)
        states |= text_matches_any(script->reading.exported.items[i], signs);
    return states;
}

/* dlaunch cannot see the MPI of every program, so a script's choice of one must stay. */
static void keep_launcher(const struct job_script *script, struct import *import)
{
    const char *name = script->reading.launch.words.items[script->reading.launcher];
    const char *type = import_mark(import, "mpi");
    bool is_mpirun = import->dialect->style == STYLE_MPI;
    if (type)
        import_setf(import, "launcher.args", "--mpi=%s", type);
    if (is_mpirun ? !text_is_one_of(name, NAMES("mpirun", "mpiexec")) && !word_is_deferred(name)
                  : type || env_get(&script->reading.variables, "SLURM_MPI_TYPE"))
        import_set(import, "launcher.path", is_mpirun ? name : "srun");
    /* An mpirun fills the slots that were granted, even where those are hardware threads. */
    if (is_mpirun)
        import_set(import, OVERSUBSCRIBE, "true");
}

int job_script_finish(const struct job_script *script, struct import *import, const char *topology,
                      struct error *error)
{
    bool warns = topology || states_placement(script, import);
    /* Unbound ranks would all pin their first thread to the same CPU. */
    if (strlist_find(&script->reading.exported, "OMP_PROC_BIND") >= 0 &&
        import->dialect->options == srun_options && !srun_binding(import, "cpu-bind"))
        import_unset(import, BIND_TO);
    read_redirections(script, import);
    check_identity(script, import);
    leave_arguments_to_shell(script, import);
    if (strlist_find(&import->setup, SAVE_DEVICES) >= 0)
        strlist_add(&import->setup, "CUDA_VISIBLE_DEVICES=$granted_gpus # as srun does");
    if (import_count(import, "default-threads") > 0)
        strlist_addf(&import->setup, "export OMP_NUM_THREADS=\"${OMP_NUM_THREADS-%s}\"",
                     import_mark(import, "default-threads"));
    else if (!import_mark(import, "default-threads"))
        import_set(import, OMP_THREADS, "inherit");
    check_keys(script, import);
    directives_make_request(&script->request, import);
    if (import->setup.count > 0)
        import_set(import, "setup_shell", script->shell);
    if (strstr(script->source->text, "SLURM_JOB_NAME"))
        import_set_default(import, "name", basename(script->source->name));
    if (import->notes.count > 0)
        return fail(error, EXIT_USAGE, "%s", import->notes.items[0]);
    AUTO_FREE char *yaml = import_to_yaml(import, error);
    AUTO(job) *job = yaml ? job_from_yaml(yaml, error) : NULL;
    if (!job)
        return fail(error, EXIT_USAGE, "its job would be refused: %s", error->text);

    import_consider(import, "the layout");
    if (import_mark(import, "follows-allocation"))
        import_doubt(
            import, "the job uses the most similar policy, on the slots that the scheduler grants");
    else if (import_make_exact(import, topology, error) < 0)
        return -1;
    keep_launcher(script, import);
    if (text_is_one_of("true", NAMES(import_get(import, OVERSUBSCRIBE))))
        strlist_add(&import->remarks, "oversubscribe lets ranks share a core or a GPU if there are "
                                      "too few, as the launcher may.");
    /* A script that leaves the binding to its site loses nothing by leaving it to dlaunch. */
    if (!warns) {
        if (import->notes.count > 0)
            strlist_add(&import->remarks, "Ranks may be bound to other CPUs than by the launcher.");
        strlist_clear(&import->notes);
        import->in_doubt = false;
    }
    for (int i = 0; i < script->lent.count; i++) {
        AUTO_FREE char *template = word_as_template(script->lent.items[i]);
        int index = strlist_find(&import->job.env, template);
        if (index >= 0)
            strlist_remove(&import->job.env, index);
    }
    return 0;
}

void job_script_destroy(struct job_script *script)
{
    if (!script)
        return;
    script_reading_clear(&script->reading);
    import_clear(&script->request);
    strlist_clear(&script->lent);
    source_destroy(script->source);
    free(script->shell);
    free(script);
}
