#include "cli/torchrun_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/operand.h"
#include "cli/torchrun_hosts.h"
#include "importers/shell.h"
#include "schedulers/scheduler.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

#define KEEP_TORCHRUN                                                                              \
    "\n  to run torchrun itself, as one rank: dlaunch -n 1 --set placement.omp_threads=inherit "   \
    "-- "                                                                                          \
    "torchrun ..."

enum { TORCHRUN_GRACE = 30 }; /* the seconds that its workers get between TERM and KILL */

/* One line of torchrun, on its way to a job. */
struct torchrun {
    const struct job *stated; /* what the flags, the job file and the defaults say */
    const struct dialect *dialect;
    int host_count; /* on which another launcher starts it; 0 if there is none */
    char *python;
    struct strlist options; /* NAME=VALUE, by their full names; the last of each counts */
    struct strlist command;
    struct import import;
};

static void torchrun_clear(struct torchrun *torchrun)
{
    free(torchrun->python);
    strlist_clear(&torchrun->options);
    strlist_clear(&torchrun->command);
    import_clear(&torchrun->import);
}

/* The Python that runs a script. pip and conda write its path after #!, or into a line for the
 * shell if it is too long for that. */
static char *interpreter_of(const char *path)
{
    AUTO_FREE char *start = path ? file_read_start(path) : NULL;
    if (!start || !text_starts_with(start, "#!"))
        return NULL;
    const char *for_shell = text_after(start, "\n'''exec'");
    const char *line = for_shell ? for_shell : start + 2;
    AUTO_FREE char *text = xstrndup(line, strcspn(line, "\n"));
    SCOPED(strlist) words = strlist_of_pieces(text, " \t\"'");
    int index = words.count > 1 && strcmp(basename(words.items[0]), "env") == 0;
    bool is_python = words.count > 0 && text_starts_with(basename(words.items[index]), "python");
    return is_python && program_is_installed(words.items[index], getenv("PATH"))
               ? xstrdup(words.items[index])
               : NULL;
}

/* Whether the ranks find other programs than this process does. */
static bool runs_elsewhere(const struct job *job)
{
    return job->setup.count > 0 || job->container.image;
}

static int find_python(struct torchrun *torchrun, const char *name, struct error *error)
{
    if (text_starts_with(basename(name), "python")) {
        torchrun->python = xstrdup(name);
        return 0;
    }
    AUTO_FREE char *path = program_find(name, getenv("PATH"));
    bool is_known = !runs_elsewhere(torchrun->stated);
    if (is_known && !path)
        return fail(error, EXIT_NOT_FOUND, "command not found: %.200s", name);
    if (is_known && (torchrun->python = interpreter_of(path)))
        return 0;
    return fail(error, EXIT_USAGE,
                "cannot tell which Python %.200s uses%s\n"
                "  write \"python -m torch.distributed.run\" in its place",
                name, is_known ? "" : " after setup or in a container");
}

/* The options that have a meaning here which a job file cannot keep. argparse lets a name be cut
 * short. Returns any other name as it is. */
static char *full_name(const char *word)
{
    const char *start = word + strspn(word, "-");
    char *name = xstrndup(start, word[1] == '-' ? strcspn(start, "=") : 1);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    const char *const *known = NAMES("tee", "nnodes", "nproc-per-node", "node-rank", "master-port",
                                     "rdzv-id", "role", "run-path", "standalone");
    for (; *known && (strlen(name) > 2 || *name == 't'); known++) {
        if (text_starts_with(*known, name)) {
            free(name);
            return xstrdup(*known);
        }
    }
    return name;
}

/* torchrun takes PET_NPROC_PER_NODE=2 for --nproc-per-node=2, and PET_STANDALONE=1 for a flag. */
static void read_variables(struct torchrun *torchrun)
{
    for (char **entry = environ; *entry; entry++) {
        if (!text_starts_with(*entry, "PET_") || !strchr(*entry, '='))
            continue;
        AUTO_FREE char *name = env_name(*entry + strlen("PET_"));
        for (char *c = name; *c; c++)
            *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
        AUTO_FREE char *word = xasprintf("--%s", name);
        const struct import_option *option = dialect_option(torchrun->dialect, word);
        SCOPED(strlist) names = strlist_of_pieces(option ? option->names : "", " ");
        const char *value = strchr(*entry, '=') + 1;
        if (!option || strlen(name) < 2 ||
            !text_matches_any(name, (const char *const *)names.items))
            continue;
        if (option->arity > 0 || !text_to_int(value, 0, 0, &(int){0}))
            env_set(&torchrun->options, name, value);
    }
}

static int read_words(struct torchrun *torchrun, char *const *words, struct error *error)
{
    while (*words && **words == '-' && strcmp(*words, "--") != 0) {
        const struct import_option *option = dialect_option(torchrun->dialect, *words);
        int length = dialect_option_length(torchrun->dialect, words);
        bool is_long = words[0][1] == '-';
        const char *attached = is_long ? strchrnul(*words, '=') : *words + 2;
        if (!option || (option->arity == 0 && *attached))
            return fail(error, EXIT_USAGE,
                        "dlaunch does not know torchrun's option %.80s" KEEP_TORCHRUN, *words);
        if (length > 1 && !words[1])
            return fail(error, EXIT_USAGE, "torchrun's option %.80s lacks its value", *words);
        AUTO_FREE char *name = full_name(*words);
        env_set(&torchrun->options, name, length > 1 ? words[1] : attached + (*attached == '='));
        words += length;
    }
    /* argparse drops one -- beside the script's name. */
    bool before = *words && strcmp(*words, "--") == 0;
    strlist_extend(&torchrun->command, words + before);
    if (!before && torchrun->command.count > 1 && strcmp(torchrun->command.items[1], "--") == 0)
        strlist_remove(&torchrun->command, 1);
    return 0;
}

static int check_hosts(const struct torchrun *torchrun, struct error *error)
{
    const char *nodes = env_get(&torchrun->options, "nnodes");
    const char *rank = env_get(&torchrun->options, "node-rank");
    int count = torchrun->host_count > 0 ? torchrun->host_count : 1;
    AUTO_FREE char *plain = xasprintf("%d", count), *range = xasprintf("%d:%d", count, count);
    bool joins_all = text_is_one_of(nodes ? nodes : "1", NAMES(plain, range));
    if (count > 1 && (!joins_all || env_get(&torchrun->options, "standalone")))
        return fail(error, EXIT_USAGE, "torchrun's options do not join all %d hosts into one job",
                    count);
    if (joins_all && (count > 1 || !rank || strcmp(rank, "0") == 0))
        return 0;
    return fail(error, EXIT_USAGE,
                "with %s %.40s, this line of torchrun is one host's part of a job, but dlaunch "
                "starts whole jobs\n"
                "  start dlaunch once, before the launcher: dlaunch srun torchrun ...\n"
                "  or name the hosts: dlaunch -H HOST,HOST --ranks-per-node N python SCRIPT",
                joins_all ? "--node-rank" : "--nnodes", joins_all ? rank : nodes);
}

static int refuse_copy(struct error *error)
{
    SCOPED(allocation) allocation = {0};
    SCOPED(strlist) env = strlist_copy(environ);
    if (allocation_read(&allocation, &env, error) < 0)
        return -1;
    bool is_copy = allocation.copy_advice;
    for (const char *const *name = NAMES("OMPI_COMM_WORLD_RANK", "PMI_RANK"); *name; name++)
        is_copy |= !getenv("DLAUNCH_JOB_ID") && text_to_int(getenv(*name), 1, INT_MAX, &(int){0});
    if (!is_copy)
        return 0;
    return fail(error, EXIT_USAGE,
                "a launcher has started several copies of dlaunch, and each would run the whole "
                "job\n  start dlaunch once, before the launcher: dlaunch srun torchrun ...");
}

static int check_differences(const struct torchrun *torchrun, struct error *error)
{
    const char *different = env_get(&torchrun->options, "run-path") ? "--run-path" : NULL;
    for (const char *const *name =
             NAMES("TORCHELASTIC_ENABLE_FILE_TIMER", "TORCHELASTIC_HEALTH_CHECK_PORT");
         *name; name++)
        different = getenv(*name) ? *name : different;
    if (different)
        return fail(error, EXIT_USAGE, "dlaunch does not support torchrun's %s" KEEP_TORCHRUN,
                    different);
    for (int i = 0; i < torchrun->command.count; i++) {
        const char *word = torchrun->command.items[i];
        if (text_contains_any(word, NAMES("$$", "$local_rank", "${local_rank}")))
            return fail(error, EXIT_USAGE,
                        "torchrun would replace the $ in \"%.80s\", and dlaunch would not\n"
                        "  let the script read LOCAL_RANK instead" KEEP_TORCHRUN,
                        word);
    }
    return 0;
}

/* What "auto", "gpu" or "cpu" comes to depends on the build of PyTorch, so that is asked. */
static int count_workers(struct torchrun *torchrun, struct error *error)
{
    static char script[] = "import sys\n"
                           "from torch.distributed.run import determine_local_world_size\n"
                           "print('workers:', determine_local_world_size(sys.argv[1]))";
    const char *wanted = env_get(&torchrun->options, "nproc-per-node");
    if (!wanted || isdigit((unsigned char)*wanted))
        return 0;
    SCOPED(buffer) said = {0};
    struct program_call call = {
        .argv = (char *[]){torchrun->python, "-c", script, (char *)wanted, NULL},
        .time_limit = NEVER,
        .out = &said,
        .err = &said};
    bool may_ask = torchrun->host_count == 0 && !runs_elsewhere(torchrun->stated) &&
                   torchrun->stated->roles[0].env.count == 0;
    if (may_ask && program_run(&call, error) < 0)
        return -1;
    int count = number_after(buffer_text(&said), "workers:");
    if (count < 1)
        return fail(error, EXIT_USAGE,
                    "cannot tell how many workers --nproc-per-node %.40s gives%s\n  write a number",
                    wanted,
                    may_ask ? ": PyTorch finds no such device"
                            : " on other hosts, or with env, setup or a container");
    env_setf(&torchrun->options, "nproc-per-node", "%d", count);
    return 0;
}

static int import_options(struct torchrun *torchrun, struct error *error)
{
    SCOPED(strlist) words = {0};
    for (int i = 0; i < torchrun->options.count; i++) {
        const char *entry = torchrun->options.items[i];
        AUTO_FREE char *name = env_name(entry);
        if (strcmp(name, "role") == 0 || strcmp(entry, "tee=0") == 0)
            continue;
        strlist_addf(&words, "%s%s", name[1] ? "--" : "-", name);
        if (dialect_option(torchrun->dialect, words.items[words.count - 1])->arity > 0)
            strlist_add(&words, entry + strlen(name) + 1);
    }
    strlist_add(&words, "--");
    strlist_extend(&words, torchrun->command.items);
    struct import *import = &torchrun->import;
    const char *chosen = getenv("PYTHON_EXEC");
    import->interpreter = xstrdup(chosen ? chosen : torchrun->python);
    if (import_read(import, &(struct strlist){0}, words.items, error) < 0)
        return -1;
    if (import->notes.count == 0)
        return 0;
    return fail(error, EXIT_USAGE, "dlaunch cannot take torchrun's place: %s" KEEP_TORCHRUN,
                import->notes.items[0]);
}

/* A job's `env` may not set the variables that say who a rank is, so the command does. */
static void name_the_run(struct torchrun *torchrun)
{
    const char *id = env_get(&torchrun->options, "rdzv-id");
    const char *role = env_get(&torchrun->options, "role");
    struct strlist *command = &torchrun->import.programs[0].command;
    SCOPED(strlist) longer = strlist_copy((char *[]){"env", NULL});
    if (id && !env_get(&torchrun->options, "standalone"))
        strlist_addf(&longer, "TORCHELASTIC_RUN_ID=%s", id);
    if (role)
        strlist_addf(&longer, "ROLE_NAME=%s", role);
    if (longer.count == 1)
        return;
    strlist_extend(&longer, command->items);
    strlist_clear(command);
    strlist_extend(command, longer.items);
}

/* Adds what torchrun does without being told, and what a job file need not repeat. */
static void complete_job(struct torchrun *torchrun)
{
    struct import *import = &torchrun->import;
    const struct job *stated = torchrun->stated;
    const char *port = env_get(&torchrun->options, "master-port");
    if (port && !env_get(&torchrun->options, "standalone"))
        import_set(import, "network.master_port", port);
    if (stated->grace < TORCHRUN_GRACE)
        import_setf(import, "grace", "%ds", TORCHRUN_GRACE);
    if (stated->is_named_after_launcher)
        import_set_default(import, "name", basename(torchrun->command.items[0]));
    import_set(import, OVERSUBSCRIBE, "true");
    import_set(import, OMP_THREADS, "inherit");
    /* Under torchrun too, a worker that starts MPI is a job of its own. */
    import_set(import, "launcher.allow_mismatch", "true");
    if (torchrun->host_count == 0) {
        import_set(import, "hosts", "localhost");
        import_set(import, "launcher.path", "local");
    }
    name_the_run(torchrun);
}

/* torchrun gives each of several workers one thread, unless it is started with a count. */
static void start_import(struct torchrun *torchrun, const struct imported_program *outer)
{
    struct import *import = &torchrun->import;
    import_start(import, torchrun->dialect, NULL);
    strlist_extend(&import->job.settings, outer->settings.items);
    strlist_extend(&import->job.env, outer->env.items);
    strlist_extend(&import->setup, torchrun->stated->setup.items);
    const char *threads = env_get(&torchrun->stated->roles[0].env, "OMP_NUM_THREADS");
    if (threads)
        env_set_default(&import->job.env, "OMP_NUM_THREADS", threads);
}

static int take_over(struct job_request *request, const struct job *stated, char *const *words,
                     const struct imported_program *outer, struct error *error)
{
    /* Such bytes would also be taken for the marks of shell syntax that imports have. */
    SCOPED(strlist) texts = strlist_copy(request->line.items);
    for (char **entry = environ; *entry; entry++)
        if (env_matches(*entry, NAMES("PET_*", "PYTHON_EXEC")))
            strlist_add(&texts, *entry);
    for (int i = 0; i < texts.count; i++)
        if (word_is_deferred(texts.items[i]))
            return fail(error, EXIT_USAGE, "a word of the line is not UTF-8" KEEP_TORCHRUN);
    int name_length;
    SCOPED(torchrun) torchrun = {.stated = stated, .dialect = dialect_invoked(words, &name_length)};
    text_to_int(env_get(&outer->settings, "nodes"), 1, INT_MAX, &torchrun.host_count);
    read_variables(&torchrun);
    start_import(&torchrun, outer);
    if (read_words(&torchrun, words + name_length, error) < 0 ||
        check_hosts(&torchrun, error) < 0 || refuse_copy(error) < 0 ||
        check_differences(&torchrun, error) < 0 || find_python(&torchrun, words[0], error) < 0 ||
        count_workers(&torchrun, error) < 0 || import_options(&torchrun, error) < 0)
        return -1;
    strlist_clear(&torchrun.import.setup); /* the job has those lines already */
    complete_job(&torchrun);
    AUTO_FREE char *yaml = import_to_yaml(&torchrun.import, error);
    if (!yaml || job_request_set_imported(request, "torchrun", yaml, error) < 0)
        return -1;
    strlist_clear(&request->line);
    return 0;
}

int torchrun_line_replace(struct job_request *request, bool verbose, struct error *error)
{
    char *const *line = request->line.items, *const *words = line;
    while (words && *words && !words_name_torchrun(words))
        words++;
    if (!words || !*words)
        return 0;
    /* This refuses the keys that would place ranks, as it does beside any line. */
    AUTO(job) *stated = job_load(request, error);
    if (!stated)
        return -1;
    SCOPED(imported_program) outer = {0};
    if (words == line)
        return take_over(request, stated, words, &outer, error);

    const char *reason;
    struct error obstacle;
    words = torchrun_read_hosts(line, &outer, &reason);
    if (words && take_over(request, stated, words, &outer, &obstacle) == 0)
        return 0;
    AUTO_FREE char *why = words ? error_first_line(&obstacle) : xstrdup(reason);
    if (verbose)
        tell_user("the line of %s runs as it is, and each torchrun is one rank: %s", line[0], why);
    return 0;
}
