/* IBM Spectrum LSF. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "schedulers/batch.h"
#include "schedulers/origin_gpus.h"
#include "schedulers/scheduler.h"
#include "spec/host_reader.h"
#include "util/env.h"
#include "util/text.h"

enum { ANSWER_SECONDS = 30 };

/* "a 4 b 4" */
static int parse_host_pairs(struct host_set *hosts, const char *text, struct error *error)
{
    SCOPED(strlist) words = strlist_of_pieces(text, " ");
    for (int i = 0; i < words.count; i += 2) {
        int slots;
        if (!text_to_int(words.items[i + 1], 1, RANK_LIMIT, &slots))
            return fail(error, EXIT_INTERNAL, "LSB_MCPU_HOSTS gives no slots for \"%s\"",
                        words.items[i]);
        host_set_add(hosts, words.items[i], slots);
    }
    return 0;
}

/* A job that asked for none may still have the file, but empty. */
static bool has_affinity(const struct strlist *env)
{
    const char *path = env_get(env, "LSB_AFFINITY_HOSTFILE");
    struct stat status;
    return path && (stat(path, &status) < 0 || status.st_size > 0);
}

static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    SCOPED(host_set) listed = {0};
    const char *pairs = env_get(env, "LSB_MCPU_HOSTS");
    if (pairs ? parse_host_pairs(&listed, pairs, error)
              : host_set_read(&listed, env_get(env, "LSB_DJOB_HOSTFILE"), error))
        return -1;
    /* Systems with jsrun run the script on a launch node, listed first and not meant for ranks. */
    bool has_launch_node =
        env_get(env, "CSM_ALLOCATION_ID") && listed.count > 1 && listed.items[0].slots <= 1;
    for (int i = has_launch_node; i < listed.count; i++) {
        const struct host *host = &listed.items[i];
        allocation_add_slots(allocation, host->name, host->slots ? host->slots : 1);
    }
    /* With an affinity request, a slot is a task that may have several cores. */
    if (!has_affinity(env))
        allocation_grant_cpu_per_slot(allocation);
    int index; /* 0 outside an array */
    if (text_to_int(env_get(env, "LSB_JOBINDEX"), 1, INT_MAX, &index))
        allocation->array_id = xasprintf("%s[%d]", allocation->job_id, index);
    return 0;
}

/* "a:0,1,0,1;b:2", where a host's list names a GPU once for each task that has it. "-" is none. */
static void read_gpus(struct allocation *allocation, const char *answer)
{
    const struct host_set *hosts = &allocation->hosts;
    SCOPED(strlist) entries = strlist_of_pieces(answer, "; \n");
    for (int i = 0, at = 0; i < entries.count; i++) {
        char *colon = strchr(entries.items[i], ':');
        if (!colon)
            continue;
        *colon = '\0';
        if (!allocation_find_host(allocation, entries.items[i], &at))
            continue;
        SCOPED(strlist) listed = strlist_of_pieces(colon + 1, ",");
        SCOPED(strlist) gpus = {0};
        for (int j = 0; j < listed.count; j++)
            strlist_add_once(&gpus, listed.items[j]);
        if (!allocation->granted_gpus)
            allocation->granted_gpus = xcalloc((size_t)hosts->count, sizeof(int));
        allocation->granted_gpus[at] = gpus.count;
    }
}

/* The variables name only the GPUs of this host. */
static void complete_allocation(struct allocation *allocation, const struct strlist *env,
                                bool wants_gpus)
{
    if (!wants_gpus && !origin_gpus_are_listed(env))
        return;
    const char *id = allocation->array_id ? allocation->array_id : allocation->job_id;
    AUTO_FREE char *answer = scheduler_ask(NAMES("bjobs", "-noheader", "-o", "gpu_alloc", id),
                                           env->items, ANSWER_SECONDS);
    if (answer)
        read_gpus(allocation, answer);
    else if (wants_gpus)
        allocation_warn_of_unchecked_gpus("bjobs -o gpu_alloc");
}

static void request_tasks(const struct batch_request *request, struct strlist *directives)
{
    /* LSF fills each host before the next, so the ranks' own number may give too few hosts. */
    long slots = (long)request->nodes * request->ranks_per_node;
    bool reaches_all = request->ranks > slots - request->ranks_per_node && request->ranks < slots;
    strlist_addf(directives, "-n %ld", !request->nodes || reaches_all ? request->ranks : slots);
    SCOPED(strlist) needs = {0};
    if (request->nodes)
        strlist_addf(&needs, "span[ptile=%d]", request->ranks_per_node);
    if (request->cpus_per_rank > 1)
        strlist_addf(&needs, "affinity[%s(%d)]",
                     request->job->placement.map_by.hwtcpus ? "thread" : "core",
                     request->cpus_per_rank);
    if (request->memory_mib)
        strlist_addf(&needs, "rusage[mem=%ldMB/host]", request->memory_mib);
    AUTO_FREE char *requirement = strlist_join(&needs, " ");
    if (needs.count)
        strlist_addf(directives, "-R \"%s\"", requirement);
}

static int request_resources(const struct batch_request *request, struct strlist *directives,
                             struct error *error)
{
    if (batch_require_rank_count(request, error) < 0)
        return -1;
    request_tasks(request, directives);
    batch_add_hosts(request->job, "-m \"%s\"", " ", directives);
    if (request->gpus_per_rank && request->nodes)
        strlist_addf(directives, "-gpu \"num=%d\"", request->gpus_per_node);
    else if (request->gpus_per_rank)
        strlist_addf(directives, "-gpu \"num=%d/task\"", request->gpus_per_rank);
    if (request->whole_hosts)
        strlist_add(directives, "-x");
    return 0;
}

static int write_request(const struct batch_request *request, struct strlist *directives,
                         struct error *error)
{
    (void)error;
    long minutes = (request->seconds + 59) / 60;
    if (minutes)
        strlist_addf(directives, "-W %ld:%02ld", minutes / 60, minutes % 60);
    if (request->job->batch.requeue)
        strlist_add(directives, "-r");
    return 0;
}

static const struct batch_system batch_system = {
    .program = "bsub",
    .site_variable = "LSF_ENVDIR",
    .prefix = "#BSUB",
    .name_option = "-J ",
    .queue_option = "-q ",
    .account_option = "-P ",
    .output_option = "-o ",
    /* No id_pattern: by default LSF fills the file only when the job has ended. */
    .request_resources = request_resources,
    .request = write_request,
    .unfollowable_options = NAMES("-J*"),
    .deferring_options = NAMES("-w*", "-H", "-b*"),
    .id_variable = "LSB_JOBID",
    .task_variable = "LSB_JOBINDEX",
    .requeue_command = "brequeue \"${LSB_BATCH_JID:-$LSB_JOBID}\"",
    .submit = NAMES("bsub"),
    .query = NAMES("bjobs", "-noheader", "-o", "stat"),
    .cancel = NAMES("bkill"),
    .query_cluster = NAMES("lsid"),
    .cluster_marker = "My cluster name is",
    .running_sign = "RUN",
    .waiting_signs = NAMES("PEND", "SUSP"),
    .id_marker = "Job <",
    .id_enders = ">",
    .endings =
        (const struct batch_ending[]){
            {"EXIT", "was killed", ENDING_OTHER},
            {"DONE", "ended", ENDING_OTHER},
            {"is not found", "left the queue", ENDING_OTHER},
            {0},
        },
};

const struct scheduler lsf_scheduler = {
    .name = "lsf",
    .title = "LSF",
    .signs = NAMES("LSB_JOBID", "LSB_MCPU_HOSTS LSB_DJOB_HOSTFILE"),
    .read = read_allocation,
    .complete = complete_allocation,
    .id_variable = "LSB_JOBID",
    .identity_variables = NAMES("JSM_NAMESPACE_*", "LSF_PM_TASKID"),
    .job_variables = NAMES("LSB_*", "LSF_*"),
    .host_variables =
        NAMES("LSB_BIND_*", "LS_JOBPID", "LSF_JOB_TMPDIR", "TMPDIR", "CUDA_VISIBLE_DEVICES*"),
    /* An Open MPI built for LSF would map the ranks by this file, not by the one it is given. */
    .launcher_must_not_see = NAMES("LSB_AFFINITY_HOSTFILE"),
    .batch = &batch_system,
};
