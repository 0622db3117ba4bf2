/* Only what is known to be the same under dlaunch is accepted. Any other line runs as it is. */
#include "cli/torchrun_hosts.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/operand.h"
#include "run/prepare/launcher_choice.h"
#include "spec/host_reader.h"
#include "util/env.h"
#include "util/program.h"
#include "util/text.h"

#define NOT_ONE_A_HOST "it may not start one torchrun on each of the hosts"
#define MAY_BIND "it may give torchrun only a part of the host's CPUs or GPUs"

enum { QUERY_SECONDS = 10 };

/* These mean the same for the workers as for torchrun. */
#define CARRIED_KEYS "workdir", "output.tag", "timeout", "name"

/* srun takes options from these variables, and from an enclosing step. */
static const char *const *const srun_variables =
    NAMES("SLURM_STEP_ID", "SLURM_HET_SIZE", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_*_BIND",
          "SLURM_THREADS_PER_CORE", "SLURM_NTASKS_PER_[CGS]*", "SLURM_CPUS_PER_GPU", "SLURM_GRES*",
          "SLURM_GPUS_PER_SOCKET", "SLURM_TASK_*LOG", "SLURM_STD*MODE", "SLURM_CONTAINER*",
          "SLURM_WORKING_DIR", "SLURM_KILL_BAD_EXIT", "SRUN_[!CD]*", "SRUN_CONTAINER*");

/* These decide the workers' number, threads and GPUs. Open MPI does not pass them to other hosts.
 */
static const char *const *const deciding_variables =
    NAMES("PET_*", "PYTHON_EXEC", "OMP_NUM_THREADS", "*_VISIBLE_DEVICES");

static bool has_any(char *const *entries, const char *const *patterns)
{
    for (; entries && *entries; entries++)
        if (env_matches(*entries, patterns))
            return true;
    return false;
}

static bool has_only(const struct strlist *entries, const char *const *patterns)
{
    for (int i = 0; i < entries->count; i++)
        if (!env_matches(entries->items[i], patterns))
            return false;
    return true;
}

static bool states_only(const struct import *outer, const char *const *keys,
                        const char *const *marks)
{
    return has_only(&outer->job.settings, keys) && has_only(&outer->programs[0].settings, keys) &&
           has_only(&outer->marks, marks);
}

static bool is_unset_or(const char *text, const char *wanted)
{
    return !text || strcmp(text, wanted) == 0;
}

static bool is_unset_or_number(const char *text, int wanted)
{
    return !text || text_to_int(text, wanted, wanted, &(int){0});
}

/* An option of srun's wins over its variable. */
static const char *option_or_variable(const struct import *outer, const char *name,
                                      const char *variable)
{
    const char *stated =
        import_get(outer, name) ? import_get(outer, name) : import_mark(outer, name);
    return stated ? stated : getenv(variable);
}

/* Whether a setting that `scontrol show config` printed holds the word. */
static bool setting_has(const char *config, const char *name, const char *word)
{
    const char *value = text_after(config, name);
    AUTO_FREE char *line = value ? xstrndup(value, strcspn(value, "\n")) : NULL;
    return line && strcasestr(line, word);
}

static bool has_whole_hosts(const struct allocation *allocation)
{
    const char *list = getenv("SLURM_JOB_NODELIST");
    AUTO_FREE char *answer =
        list ? scheduler_ask(NAMES("sinfo", "-haN", "-o%N=%c", "-n", list), NULL, QUERY_SECONDS)
             : NULL;
    SCOPED(strlist) sizes = strlist_of_pieces(answer ? answer : "", "\n");
    FOR_EACH (host, allocation->hosts.items, allocation->hosts.count)
        if (!text_to_int(env_get(&sizes, host->name), 1, host->granted_cpus, &(int){0}))
            return false;
    return true;
}

/* Where only srun's binding keeps a task on the job's CPUs, dlaunch's unbound ranks would have the
 * other jobs' CPUs too. */
static bool unbound_ranks_have_tasks_cpus(const struct allocation *allocation)
{
    AUTO_FREE char *config =
        scheduler_ask(NAMES("scontrol", "show", "config"), NULL, QUERY_SECONDS);
    if (!config)
        return false;
    bool is_confined = setting_has(config, "\nTaskPlugin ", "cgroup") &&
                       setting_has(config, "\nConstrainCores ", "yes");
    return is_confined || !setting_has(config, "\nTaskPlugin ", "affinity") ||
           has_whole_hosts(allocation);
}

static bool task_has_whole_grant(const struct import *outer, const struct allocation *allocation)
{
    const char *cpus = option_or_variable(outer, CPUS_PER_RANK, "SLURM_CPUS_PER_TASK");
    const char *node_gpus = option_or_variable(outer, "gpus-per-node", "SLURM_GPUS_PER_NODE");
    const char *task_gpus = option_or_variable(outer, "gpus-per-task", "SLURM_GPUS_PER_TASK");
    for (int i = 0; i < allocation->hosts.count; i++) {
        int gpus = allocation->granted_gpus ? allocation->granted_gpus[i] : 0;
        if (!is_unset_or_number(cpus, allocation->hosts.items[i].granted_cpus) ||
            !is_unset_or_number(node_gpus, gpus) || !is_unset_or_number(task_gpus, gpus))
            return false;
    }
    const char *bind = import_mark(outer, "cpu-bind");
    return bind ? strcmp(bind, "none") == 0 : unbound_ranks_have_tasks_cpus(allocation);
}

/* These two return why the line cannot be taken over, or NULL. */
static const char *check_srun(const struct import *outer, const struct allocation *allocation,
                              struct imported_program *job)
{
    int count = allocation->hosts.count;
    if (allocation->scheduler != &slurm_scheduler)
        return "it is outside of an allocation";
    if (!states_only(outer, NAMES(CARRIED_KEYS, "ranks", "nodes", "ranks_per_node", CPUS_PER_RANK),
                     NAMES("cpu-bind", "gpus-per-node", "gpus-per-task")) ||
        has_any(environ, srun_variables) || !is_unset_or(getenv("SLURM_EXPORT_ENV"), "ALL"))
        return "it has an option or a variable that a job would not keep";
    if (!is_unset_or_number(option_or_variable(outer, "ranks", "SLURM_NTASKS"), count) ||
        !is_unset_or_number(option_or_variable(outer, "nodes", "SLURM_NNODES"), count) ||
        !is_unset_or_number(option_or_variable(outer, "ranks_per_node", "SLURM_NTASKS_PER_NODE"),
                            1))
        return NOT_ONE_A_HOST;
    if (!task_has_whole_grant(outer, allocation))
        return MAY_BIND;
    env_setf(&job->settings, "nodes", "%d", count);
    return NULL;
}

static const char *check_mpirun(const struct import *outer, const struct allocation *allocation,
                                struct imported_program *job)
{
    bool is_hydra = strcmp(outer->dialect->flavour, "mpich") == 0;
    const char *list = import_get(outer, "hosts"), *file = import_get(outer, "hostfile");
    const char *map = import_get(outer, MAP_BY), *per_host = import_get(outer, "ranks_per_node");
    const char *bind = is_hydra ? import_mark(outer, "bind") : import_get(outer, BIND_TO);
    if (!states_only(
            outer,
            NAMES(CARRIED_KEYS, "ranks", "ranks_per_node", "hosts", "hostfile", MAP_BY, BIND_TO),
            NAMES("bind", "exports-threads")) ||
        (!is_hydra && has_any(environ, deciding_variables)))
        return "it has an option or a variable that a job would not keep";
    if (!is_unset_or(bind, "none") || !(bind || is_hydra))
        return MAY_BIND;

    SCOPED(host_set) hosts = {0};
    struct error ignored; /* the launcher will say what is wrong */
    if (allocation->scheduler || !list == !file ||
        (list ? host_set_parse(&hosts, list, &ignored) : host_set_read(&hosts, file, &ignored)) < 0)
        return NOT_ONE_A_HOST;
    bool one_slot_each = list && import_rank_count(outer) == hosts.count;
    FOR_EACH (host, hosts.items, hosts.count)
        one_slot_each &= host->slots <= 1;
    if (!(map || per_host || one_slot_each) || !is_unset_or(map, "ppr:1:node") ||
        !is_unset_or_number(per_host, 1) ||
        !is_unset_or_number(import_get(outer, "ranks"), hosts.count))
        return NOT_ONE_A_HOST;
    SCOPED(strlist) names = host_set_names(&hosts, hosts.count);
    AUTO_FREE char *joined = strlist_join(&names, ",");
    env_set(&job->settings, "hosts", joined);
    env_setf(&job->settings, "nodes", "%d", hosts.count);
    return NULL;
}

/* Reads the options, and returns the word after them; or NULL if one is not carried over. */
static char *const *read_options(struct import *outer, char *const *words)
{
    struct error ignored;
    import_read_variables(outer, &(struct strlist){0});
    while (*words && **words == '-' && strcmp(*words, "--") != 0) {
        /* With --jobid, srun may use another allocation than the one around it. */
        bool is_other_job = text_starts_with(*words, "--jobi") &&
                            !is_unset_or(strchr(*words, '=') ? strchr(*words, '=') + 1 : words[1],
                                         getenv("SLURM_JOB_ID") ? getenv("SLURM_JOB_ID") : "");
        int count = import_read_option(outer, outer->dialect, words, &ignored);
        if (count < 0 || is_other_job)
            return NULL;
        words += count;
    }
    bool is_carried = outer->notes.count == 0 && outer->requests.count == 0;
    return is_carried ? words + (*words && strcmp(*words, "--") == 0) : NULL;
}

static void carry_over(const struct imported_program *from, struct imported_program *job)
{
    for (int i = 0; i < from->settings.count; i++)
        if (env_matches(from->settings.items[i], NAMES(CARRIED_KEYS)))
            env_put(&job->settings, from->settings.items[i]);
    for (int i = 0; i < from->env.count; i++)
        env_put(&job->env, from->env.items[i]);
}

static bool has_colon(char *const *words)
{
    while (*words && strcmp(*words, ":") != 0)
        words++;
    return *words != NULL;
}

char *const *torchrun_read_hosts(char *const *line, struct imported_program *job,
                                 const char **reason)
{
    struct error ignored;
    SCOPED(allocation) allocation = {0};
    SCOPED(strlist) env = strlist_copy(environ);
    AUTO_FREE char *path = program_find(line[0], getenv("PATH"));
    AUTO(launcher) *launcher = path ? launcher_identify(path, &ignored) : NULL;
    const struct dialect *dialect = launcher ? dialect_of_launcher(launcher) : NULL;
    *reason = "dlaunch does not know all that its options do";
    if (!dialect || !text_is_one_of(dialect->flavour, NAMES("srun", "openmpi", "mpich")) ||
        has_colon(line) || allocation_read(&allocation, &env, &ignored) < 0)
        return NULL;

    SCOPED(import) outer = {0};
    import_start(&outer, dialect, line);
    char *const *inner = read_options(&outer, line + 1);
    if (!inner || !*inner || !words_name_torchrun(inner))
        return NULL;
    carry_over(&outer.job, job);
    carry_over(&outer.programs[0], job);
    if (has_any(job->env.items, NAMES("PET_*", "PYTHON_EXEC", "PATH")))
        return NULL;
    env_set(&job->settings, "launcher.path", path);
    bool is_srun = strcmp(dialect->flavour, "srun") == 0;
    if (is_srun && allocation.scheduler == &slurm_scheduler)
        allocation.scheduler->complete(&allocation, &env, false);
    *reason = (is_srun ? check_srun : check_mpirun)(&outer, &allocation, job);
    return *reason ? NULL : inner;
}
