/* Slurm: the request that sbatch is given. */
#include <ctype.h>
#include <string.h>

#include "schedulers/batch.h"
#include "util/env.h"
#include "util/text.h"

enum { LONGEST_WARNING = 65535 };

/* Whether batch.extra has the option with `text` in its value, in one item or in two. */
static bool extra_has(const struct job *job, const char *option, const char *text)
{
    const struct strlist *extra = &job->batch.extra;
    for (int i = 0; i < extra->count; i++) {
        const char *item = extra->items[i];
        if (strcspn(item, "= ") != strlen(option) || !text_starts_with(item, option))
            continue;
        const char *value = item[strlen(option)] ? item + strlen(option) : extra->items[i + 1];
        if (value && strstr(value, text))
            return true;
    }
    return false;
}

/* From 26.05, sbatch refuses --gres=gpu beside --gpus-per-node. And a later --gres, even one for
 * another resource, replaces an earlier one. */
static void request_gpus_per_node(const struct batch_request *request, struct strlist *directives)
{
    const struct job *job = request->job;
    if (extra_has(job, "--gpus-per-node", "") || extra_has(job, "--gres", "gpu"))
        return;
    strlist_addf(directives, extra_has(job, "--gres", "") ? "--gpus-per-node=%d" : "--gres=gpu:%d",
                 request->gpus_per_node);
}

static int request_resources(const struct batch_request *request, struct strlist *directives,
                             struct error *error)
{
    (void)error;
    const struct job *job = request->job;
    if (request->nodes)
        strlist_addf(directives, "--nodes=%d", request->nodes);
    batch_add_hosts(job, "--nodelist=%s", ",", directives);
    /* One task a node is the default. Left unsaid, it gives way to --exclusive in batch.extra. */
    if (request->ranks_per_node > 1)
        strlist_addf(directives, "--ntasks-per-node=%d", request->ranks_per_node);
    else if (!request->nodes)
        strlist_addf(directives, "--ntasks=%d", request->ranks);
    if (request->cpus_per_rank > 1)
        strlist_addf(directives, "--cpus-per-task=%d", request->cpus_per_rank);
    /* Otherwise a CPU is a hardware thread on many clusters. */
    if (!job->placement.map_by.hwtcpus && !request->whole_hosts)
        strlist_add(directives, "--threads-per-core=1");
    if (request->whole_hosts)
        strlist_add(directives, "--exclusive");
    /* Of whole hosts, the request names one rank's GPUs and is granted all. */
    if (request->gpus_per_rank && request->nodes)
        request_gpus_per_node(request, directives);
    else if (request->gpus_per_rank)
        strlist_addf(directives, "--gpus-per-task=%d", request->gpus_per_rank);
    return 0;
}

static int write_request(const struct batch_request *request, struct strlist *directives,
                         struct error *error)
{
    const struct batch_spec *batch = &request->job->batch;
    if (batch->warn_before > LONGEST_WARNING)
        return fail(error, EXIT_USAGE, "batch.warn.before is %.0f s, but Slurm allows at most %d",
                    batch->warn_before, LONGEST_WARNING);
    if (request->memory_mib)
        strlist_addf(directives, "--mem=%ldM", request->memory_mib);
    batch_add_time_limit(request, "--time=", directives);
    /* B: sends it to the script alone. Sent to the steps, it would kill mpirun's daemons. */
    if (batch->warn_signal)
        strlist_addf(directives, "--signal=B:%s@%.0f", batch_warning_signal(batch),
                     batch->warn_before);
    if (batch->requeue)
        strlist_add(directives, "--requeue");
    if (batch_job_outlives_hosts(request->job))
        strlist_add(directives, "--no-kill");
    STRLIST_ADD(directives, "--export=ALL", "--open-mode=append");
    return 0;
}

/* The variable that stands for a long option, as a shell pattern. The caller frees it. */
static char *variable_of_option(const char *option)
{
    static const struct {
        const char *option, *variable;
    } irregular[] = {
        {"time=", "SBATCH_TIMELIMIT"},
        {"mem=", "SBATCH_MEM_PER_*"},
        {"requeue", "SBATCH_*REQUEUE"},
    };
    for (size_t i = 0; i < LENGTH_OF(irregular); i++)
        if (text_starts_with(option, irregular[i].option))
            return xstrdup(irregular[i].variable);
    char *name = xasprintf("SBATCH_%.*s", (int)strcspn(option, "= \n"), option);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return name;
}

/* sbatch lets a variable beat a directive, so a site's default would replace the job's value. */
static void drop_rival_variables(const char *script, struct strlist *env)
{
    static const char directive[] = "\n#SBATCH --";
    for (const char *rest = script; (rest = strstr(rest, directive));) {
        rest += strlen(directive);
        AUTO_FREE char *variable = variable_of_option(rest);
        env_unset_matching(env, NAMES(variable));
        /* These two are one request, which sbatch refuses to get twice. */
        const char *gres = env_get(env, "SBATCH_GRES");
        if (text_starts_with(rest, "gpus-per-node") && gres && strstr(gres, "gpu"))
            env_unset(env, "SBATCH_GRES");
        if (text_starts_with(rest, "gres") &&
            memmem(rest, strcspn(rest, "\n"), "gpu", strlen("gpu")))
            env_unset(env, "SBATCH_GPUS_PER_NODE");
    }
}

const struct batch_system slurm_batch_system = {
    .program = "sbatch",
    .site_variable = "SLURM_CONF",
    .prefix = "#SBATCH",
    .name_option = "--job-name=",
    .queue_option = "--partition=",
    .account_option = "--account=",
    .output_option = "--output=",
    .id_pattern = "%j",
    .has_escapes = true,
    .request_resources = request_resources,
    .request = write_request,
    .output_options = NAMES("-o*", "--output*"),
    .unfollowable_options = NAMES("-a*", "--ar*", "-M*", "--clusters", "--clusters[= ]*"),
    .deferring_options = NAMES("-d*", "--dep*", "-H", "--hold", "-b*", "--begin*"),
    .elsewhere_options = NAMES("-M*", "--clusters", "--clusters[= ]*"),
    .array = {.options = NAMES("-a*", "--ar*"),
              .id_pattern = "%A_%a",
              .id_word = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"},
    .id_variable = "SLURM_JOB_ID",
    .sends_warning = true,
    .round_variable = "SLURM_RESTART_COUNT",
    .requeue_command = "scontrol requeue \"$job\"",
    .requeued_test = "[[ $(squeue -h -t all -j \"$job\" -O RestartCnt) -gt $SLURM_RESTART_COUNT ]]",
    .preempted_test = "[[ $(SLURM_TIME_FORMAT=standard squeue -h -t running -j \"$job\" "
                      "-O PreemptTime) == [0-9]* ]]",
    .avoid_command = "scontrol update JobId=\"$job\" "
                     "ExcNodeList=\"$hosts,$(squeue -h -t all -j \"$job\" -o %x)\"",
    .submit = NAMES("sbatch", "--parsable"),
    .query = NAMES("squeue", "--noheader", "--states=all", "--format=%T", "--jobs"),
    .cancel = NAMES("scancel"),
    .cancel_waiting = NAMES("scancel", "--state=PENDING"),
    .query_all = NAMES("env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--me", "--all",
                       "--states=all", "--format=%F %T @%V"),
    /* Unlike a name, a comment or a time, the script is changed by no option and by no requeue. */
    .query_mark = NAMES("sh", "-c", "exec scontrol write batch_script \"${0%_*}\" -"),
    .mark_answer_signs = NAMES("#!", "Job script not specified", "Invalid job id"),
    .query_cluster = NAMES("scontrol", "show", "config"),
    .cluster_marker = "\nClusterName ",
    .running_sign = "RUNNING",
    .closing_sign = "COMPLETING",
    .waiting_signs =
        NAMES("PENDING", "CONFIGURING", "SUSPENDED", "STOPPED", "REQUEUE", "_HOLD", "SPECIAL_EXIT"),
    .id_enders = ";",
    .endings =
        (const struct batch_ending[]){
            {"CANCELLED", "was cancelled", ENDING_CANCELLED},
            {"TIMEOUT", "reached its time limit", ENDING_OTHER},
            {"DEADLINE", "missed its deadline", ENDING_OTHER},
            {"OUT_OF_MEMORY", "ran out of memory", ENDING_OTHER},
            {"PREEMPTED", "was preempted", ENDING_OTHER},
            {"_FAIL", "lost a host", ENDING_OTHER},
            {"FAILED", "failed", ENDING_OTHER},
            {"COMPLETED", "ended", ENDING_OTHER},
            {"Invalid job id", "left the queue", ENDING_OTHER},
            {0},
        },
    .misleading_variables =
        NAMES("SLURM_JOB_*", "SLURM_ARRAY_*", "SLURM_RESTART_COUNT", "SLURM_HET_*", "SLURM_NTASKS*",
              "SLURM_NPROCS", "SLURM_CPUS_PER_*", "SLURM_MEM_PER_*", "SLURM_GPUS*", "SBATCH_WAIT",
              "SBATCH_ARRAY_INX", "SQUEUE_*", "SCANCEL_*"),
    .drop_rival_variables = drop_rival_variables,
};
