/* Slurm: the allocation of sbatch or salloc, and the variables that come with it. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "schedulers/batch.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm_gpus.h"
#include "schedulers/slurm_signals.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/proc.h"
#include "util/text.h"

/* "4", or "4(x2)" for two hosts. */
static bool parse_run(char *text, int *count, int *hosts)
{
    char *repeat = strstr(text, "(x");
    char *last = text + strlen(text) - 1;
    *hosts = 1;
    if (repeat && *last == ')') {
        *repeat = *last = '\0';
        if (!text_to_int(repeat + strlen("(x"), 1, HOST_LIMIT, hosts))
            return false;
    }
    return text_to_int(text, 1, RANK_LIMIT, count);
}

/* "4(x2),3" as a number for each host, or NULL if it is not that. The caller frees the result. */
static int *parse_counts(const char *text, int host_count)
{
    SCOPED(strlist) runs = strlist_of_pieces(text ? text : "", ",");
    AUTO_FREE int *counts = xcalloc((size_t)host_count, sizeof(*counts));
    int filled = 0;
    for (int i = 0; i < runs.count; i++) {
        int count, hosts;
        if (!parse_run(runs.items[i], &count, &hosts) || hosts > host_count - filled)
            return NULL;
        while (hosts--)
            counts[filled++] = count;
    }
    return filled == host_count ? TAKE(counts) : NULL;
}

/* `-n5 --ntasks-per-node=2` shows 2(x3): the last hosts really have a task less. */
static void trim_to_task_count(struct host_set *hosts, int tasks)
{
    long surplus = -tasks;
    for (int i = 0; i < hosts->count; i++)
        surplus += hosts->items[i].slots;
    while (surplus > 0 && tasks >= hosts->count) {
        for (int i = hosts->count - 1; i >= 0 && surplus > 0; i--) {
            if (hosts->items[i].slots > 1) {
                hosts->items[i].slots--;
                surplus--;
            }
        }
    }
}

/* Slurm shows more tasks than there are only after --ntasks-per-node or --ntasks-per-gpu. Returns
 * SLURM_NTASKS if that seems to have happened, and else 0. */
static int find_lower_task_count(const struct host_set *hosts, const struct strlist *env)
{
    if (!env_get(env, "SLURM_NTASKS_PER_NODE") && !env_get(env, "SLURM_NTASKS_PER_GPU"))
        return 0;
    AUTO_FREE int *shown = parse_counts(env_get(env, "SLURM_TASKS_PER_NODE"), hosts->count);
    long total = 0;
    for (int i = 0; shown && i < hosts->count; i++)
        total += shown[i];
    int tasks = 0;
    text_to_int(env_get(env, "SLURM_NTASKS"), 1, RANK_LIMIT, &tasks);
    return tasks < total ? tasks : 0;
}

/* A job inherits the variables of those options, and SLURM_NTASKS, from the job that submitted it.
 * Only the controller knows whether the options are the job's own. */
static void complete_allocation(struct allocation *allocation, const struct strlist *env,
                                bool wants_gpus)
{
    if (allocation->stays_here)
        return;
    /* In a rank, SLURM_NTASKS is the size of the outer job. */
    int tasks = allocation->is_in_rank ? 0 : find_lower_task_count(&allocation->hosts, env);
    AUTO_FREE char *details = slurm_find_gpus(allocation, env, wants_gpus, tasks > 0);
    bool is_inherited =
        details && strstr(details, " NtasksPerN:B:S:C=0:") && !strstr(details, " NtasksPerTRES");
    if (tasks && !is_inherited)
        trim_to_task_count(&allocation->hosts, tasks);
}

/* A job that a heterogeneous job submits inherits the description of that job's components. */
static int count_other_components(const struct strlist *env)
{
    const char *own_id = env_get(env, "SLURM_JOB_ID");
    int components = 0;
    text_to_int(env_get(env, "SLURM_HET_SIZE"), 2, INT_MAX, &components);
    for (int i = 0; i < components; i++) {
        AUTO_FREE char *name = xasprintf("SLURM_JOB_ID_HET_GROUP_%d", i);
        const char *id = env_get(env, name);
        if (!id || !own_id || strcmp(id, own_id) == 0)
            return components - 1;
    }
    return 0;
}

/* As under `srun -n 4 dlaunch`. */
static bool is_later_task_of_step(const struct strlist *env)
{
    int task;
    return env_get(env, "SLURM_STEP_NUM_TASKS") &&
           text_to_int(env_get(env, "SLURM_PROCID"), 1, INT_MAX, &task);
}

/* Slurm's process above a batch script calls itself "slurmstepd: [12.batch]". */
static bool is_in_batch_script(void)
{
    pid_t daemon = proc_find_ancestor("slurmstepd");
    SCOPED(buffer) title = daemon ? proc_read_file(daemon, "cmdline") : (struct buffer){0};
    return strstr(buffer_text(&title), ".batch") != NULL;
}

/* The hosts of the step that this process is in. A job that was submitted from inside a step has
 * inherited that step's variables, which mostly disagree with the job's own. */
static struct strlist hosts_of_own_step(const struct host_set *granted, const struct strlist *env)
{
    const char *list = env_get(env, "SLURM_STEP_NODELIST");
    const char *tasks = env_get(env, "SLURM_STEP_TASKS_PER_NODE");
    const char *here = env_get(env, "SLURMD_NODENAME");
    int step; /* the batch script and salloc's interactive step have ids beyond this range */
    bool is_step = list && tasks && here &&
                   text_to_int(env_get(env, "SLURM_STEP_ID"), 0, INT_MAX, &step) &&
                   text_is_one_of(tasks, NAMES(env_get(env, "SLURM_TASKS_PER_NODE")));
    struct strlist names = {0};
    is_step = is_step && hostlist_expand(list, &names, &(struct error){0}) == 0 &&
              strlist_find(&names, here) >= 0 && !proc_find_ancestor("salloc") &&
              !is_in_batch_script();
    for (int i = 0, position = 0; is_step && i < names.count; i++)
        is_step = (position = host_set_find(granted, names.items[i], position)) >= 0;
    if (!is_step)
        strlist_clear(&names);
    return names;
}

/* A step of one task has all of its CPUs and GPUs in this very process. */
static void take_step_of_one_task(struct allocation *allocation, const struct strlist *env)
{
    struct host host = allocation->hosts.items[0];
    text_to_int(env_get(env, "SLURM_CPUS_ON_NODE"), 1, RANK_LIMIT, &host.granted_cpus);
    allocation_stay_here(allocation, &host);
    const char *list = env_get(env, "SLURM_STEP_GPUS");
    SCOPED(strlist) gpus = strlist_of_pieces(list ? list : "", ",");
    if (gpus.count > 0)
        allocation->granted_gpus = xmemdup(&gpus.count, sizeof(gpus.count));
}

static void confine_to_step(struct allocation *allocation, const struct strlist *env)
{
    SCOPED(strlist) names = hosts_of_own_step(&allocation->hosts, env);
    AUTO_FREE int *tasks = parse_counts(env_get(env, "SLURM_STEP_TASKS_PER_NODE"), names.count);
    if (names.count == 0 || !tasks)
        return;
    const struct host_set *job = &allocation->hosts;
    int here = host_set_find(job, env_get(env, "SLURMD_NODENAME"), 0), cpus_here = 0;
    text_to_int(env_get(env, "SLURM_CPUS_ON_NODE"), 1, RANK_LIMIT, &cpus_here);
    bool has_whole_hosts = cpus_here == job->items[here].granted_cpus;
    struct host_set step = {0};
    for (int i = 0, position = 0; i < names.count; i++) {
        position = host_set_find(job, names.items[i], position);
        struct host *host = host_set_add_copy(&step, &job->items[position]);
        host->slots = tasks[i];
        if (!has_whole_hosts)
            host->granted_cpus = tasks[i] * MAX(allocation->cpus_per_rank, 1);
    }
    host_set_clear(&allocation->hosts);
    allocation->hosts = step;
    allocation->is_step = true;
    allocation->step_id = has_whole_hosts ? NULL : xstrdup(env_get(env, "SLURM_STEP_ID"));
    if (step.count == 1 && step.items->slots == 1)
        take_step_of_one_task(allocation, env);
}

static uint64_t read_memory(const struct strlist *env, const char *name)
{
    int megabytes;
    return text_to_int(env_get(env, name), 1, INT_MAX, &megabytes) ? (uint64_t)megabytes << 20 : 0;
}

static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    const char *list = env_get(env, "SLURM_JOB_NODELIST");
    if (!list)
        return fail(error, EXIT_INTERNAL,
                    "it is heterogeneous, and this shell belongs to none of its components\n"
                    "  request one component, and give the job roles");
    SCOPED(strlist) names = {0};
    if (hostlist_expand(list, &names, error) < 0)
        return -1;
    const char *cpus_text = env_get(env, "SLURM_JOB_CPUS_PER_NODE");
    AUTO_FREE int *cpus = parse_counts(cpus_text, names.count);
    if (cpus_text && !cpus)
        return fail(error, EXIT_INTERNAL,
                    "SLURM_JOB_CPUS_PER_NODE=%s does not give a count for each of its %d host%s",
                    cpus_text, names.count, plural(names.count));
    text_to_int(env_get(env, "SLURM_CPUS_PER_TASK"), 1, RANK_LIMIT, &allocation->cpus_per_rank);
    allocation->memory_per_host = read_memory(env, "SLURM_MEM_PER_NODE");
    if (!allocation->memory_per_host)
        allocation->memory_per_cpu = read_memory(env, "SLURM_MEM_PER_CPU");

    /* Inside a step, the task counts are the step's, and may cover fewer hosts than the job has. */
    AUTO_FREE int *tasks = parse_counts(env_get(env, "SLURM_TASKS_PER_NODE"), names.count);
    int cpus_per_task = allocation->cpus_per_rank ? allocation->cpus_per_rank : 1;
    for (int i = 0; i < names.count; i++) {
        struct host *host = host_set_add(&allocation->hosts, names.items[i], 0);
        host->granted_cpus = cpus ? cpus[i] : 0;
        host->slots = tasks ? tasks[i] : host->granted_cpus / cpus_per_task;
    }
    if (!allocation->is_in_rank)
        confine_to_step(allocation, env);
    if (is_later_task_of_step(env))
        allocation->copy_advice = "run dlaunch without srun before it";
    allocation->other_components = count_other_components(env);
    const char *array = env_get(env, "SLURM_ARRAY_JOB_ID");
    const char *index = env_get(env, "SLURM_ARRAY_TASK_ID");
    if (array && index)
        allocation->array_id = xasprintf("%s_%s", array, index);
    return 0;
}

/* From 23.11, Slurm tells Hydra to call srun with an option of srun's. Where the order of the hosts
 * needs the remote shell below, Hydra would not use it, or would give it that option. */
static void drop_hydra_defaults(struct strlist *env)
{
    static const char *const defaults[] = {
        "HYDRA_BOOTSTRAP=slurm",
        "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher",
        "I_MPI_HYDRA_BOOTSTRAP=slurm",
        "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=--external-launcher",
    };
    for (size_t i = 0; i < LENGTH_OF(defaults); i++) {
        int index = strlist_find(env, defaults[i]);
        if (index >= 0)
            strlist_remove(env, index);
    }
}

/* Every launcher calls srun here, which takes these for options. They would shape the step of an
 * mpirun's daemons as if those were the ranks, and so confine a host's ranks to one task's CPUs. */
static void mend_launcher_env(struct strlist *env)
{
    env_unset_matching(env, NAMES("SLURM_CPU_BIND*", "SLURM_MEM_BIND*", "SLURM_GPU_BIND",
                                  "SLURM_TRES_BIND", "SLURM_HINT", "SLURM_DISTRIBUTION",
                                  "SLURM_NTASKS_PER_*", "SLURM_HOSTFILE", "SLURM_CPUS_PER_TASK",
                                  "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS",
                                  "SLURM_GPUS_PER_*", "SLURM_*_PER_GPU", "SLURM_EXACT",
                                  "SLURM_EXCLUSIVE", "SLURM_LABELIO", "SLURM_THREADS_PER_CORE"));
    /* A job also inherits these from the job that submitted it, and srun refuses two at once. A
     * step that is told of no memory gets all that the job has. */
    env_unset_matching(env, NAMES("SLURM_MEM_PER_*"));
    /* Otherwise srun looks for this job's hosts in the heterogeneous job that submitted it. */
    if (count_other_components(env) == 0)
        env_unset_matching(env, NAMES("SLURM_HET_SIZE", "SLURM_PACK_SIZE", "SLURM_*_HET_GROUP_*",
                                      "SLURM_*_PACK_GROUP_*"));
    env_set(env, "SLURM_CPU_BIND", "none");
    drop_hydra_defaults(env);
    /* Otherwise srun waits for the step that dlaunch may be in, or for one on a dead host. */
    env_set(env, "SLURM_OVERLAP", "1");
    /* Otherwise Slurm kills every rank when a host dies, and hides which one it was. */
    env_set(env, "SLURM_NO_KILL", "set");
    /* After `sbatch --export=NONE`, srun would pass no variable on. */
    env_set(env, "SLURM_EXPORT_ENV", "ALL");
}

/* Under mpirun, a rank inherits these from the batch script or from a daemon. Lightning, JAX and
 * many a training script believe them. */
static void mend_rank_env(struct strlist *env)
{
    static const struct {
        const char *name, *source;
    } copies[] = {
        {"SLURM_PROCID", "RANK"},           {"SLURM_LOCALID", "LOCAL_RANK"},
        {"SLURM_NODEID", "NODE_RANK"},      {"SLURM_NTASKS", "WORLD_SIZE"},
        {"SLURM_NPROCS", "WORLD_SIZE"},     {"SLURM_NTASKS_PER_NODE", "LOCAL_WORLD_SIZE"},
        {"SLURM_NNODES", "NNODES"},         {"SLURM_STEP_NUM_TASKS", "WORLD_SIZE"},
        {"SLURM_STEP_NUM_NODES", "NNODES"}, {"SLURM_STEP_NODELIST", "DLAUNCH_HOSTS"},
    };
    for (size_t i = 0; i < LENGTH_OF(copies); i++) {
        const char *value = env_get(env, copies[i].source);
        if (value)
            env_set(env, copies[i].name, value);
    }
    /* These describe the launcher's step, and would shape an srun that the rank calls. */
    env_unset_matching(env, NAMES("SLURM_GTIDS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_HOSTFILE",
                                  "SLURM_DISTRIBUTION"));
    slurm_forget_gpu_request(env);
}

const struct scheduler slurm_scheduler = {
    .name = "slurm",
    .title = "Slurm",
    .signs = NAMES("SLURM_JOB_ID", "SLURM_JOB_NODELIST SLURM_HET_SIZE"),
    .read = read_allocation,
    .id_variable = "SLURM_JOB_ID",
    .identity_variables =
        NAMES("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS", "SLURM_TASK_PID",
              "SLURM_STEPID", "SLURM_STEP_ID", "SLURM_STEP_NUM_*", "SLURM_STEP_NODELIST",
              "SLURM_STEP_TASKS_PER_NODE", "SLURM_STEP_LAUNCHER_PORT", "SLURM_STEP_RESV_PORTS",
              "SLURM_SRUN_*", "SLURM_PMI*", "SLURM_PTY_*"),
    .job_variables = NAMES("SLURM_*", WARN_SIGNAL_VARIABLE),
    .host_variables = NAMES("SLURMD_*", "SLURM_*_ON_NODE", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS",
                            "SLURM_TOPOLOGY_*", "SLURM_TMPDIR", "TMPDIR", "GPU_DEVICE_ORDINAL",
                            "ZE_AFFINITY_MASK"),
    .step_variables = NAMES("SLURM_CPU_BIND*", "SLURM_MEM_BIND*", "SLURM_LAUNCH_NODE_IPADDR",
                            "SLURM_MPI_TYPE", "SLURM_PRIO_PROCESS", "PALS_*", "SLINGSHOT_*"),
    .complete = complete_allocation,
    .signalling_daemon = "slurmstepd",
    .signals_descendants = slurm_signals_descendants,
    .prepare_idle_step = slurm_prepare_idle_step,
    .time_to_save = slurm_time_to_save,
    .explain_end = slurm_explain_end,
    .mend_launcher_env = mend_launcher_env,
    .mend_rank_env = mend_rank_env,
    .remote_shell =
        "#!/bin/sh\n"
        "host=$1 && shift\n"
        "exec srun --nodes=1 --ntasks=1 --input=none --nodelist=\"$host\" sh -c \"exec $*\"\n",
    .batch = &slurm_batch_system,
};
