/* PBS Professional, OpenPBS and Torque. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "schedulers/batch.h"
#include "schedulers/pbs_grants.h"
#include "schedulers/scheduler.h"
#include "spec/host_reader.h"
#include "util/env.h"
#include "util/program.h"
#include "util/text.h"

enum { VERSION_SECONDS = 10 };

/* The node file has a line for each core in Torque, and for each of `mpiprocs` in PBS Pro. */
static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    const char *path = env_get(env, "PBS_NODEFILE");
    if (access(path, F_OK) < 0)
        return fail(error, EXIT_INTERNAL,
                    "its node file %s is not on this host\n"
                    "  start dlaunch on the job's first host",
                    path);
    if (host_set_read(&allocation->hosts, path, error) < 0)
        return -1;
    for (int i = 0; i < allocation->hosts.count; i++)
        allocation->hosts.items[i].slots = MAX(1, allocation->hosts.items[i].slots);
    bool is_torque = env_get(env, "PBS_NUM_PPN");
    if (is_torque)
        allocation_grant_cpu_per_slot(allocation);
    else
        pbs_read_grants(allocation, env);
    return 0;
}

/* PBS Pro answers "pbs_version = 2022.1.1", and Torque "Version: 6.1.3". */
static bool submits_to_torque(void)
{
    SCOPED(buffer) answer = {0};
    struct program_call call = {.argv = (char *[]){"qstat", "--version", NULL},
                                .time_limit = VERSION_SECONDS,
                                .out = &answer,
                                .err = &answer};
    struct error error;
    return program_run(&call, &error) == 0 && strcasestr(buffer_text(&answer), "version:");
}

/* A chunk is a host's part of the job; or one rank's, where the job leaves the hosts open. */
static char *describe_chunk(const struct batch_request *request, bool torque)
{
    long ranks = request->nodes ? request->ranks_per_node : 1;
    struct buffer chunk = {0};
    if (torque)
        buffer_printf(&chunk, ":ppn=%ld", ranks * request->cpus_per_rank);
    else
        buffer_printf(&chunk, ":ncpus=%ld:mpiprocs=%ld:ompthreads=%d",
                      ranks * request->cpus_per_rank, ranks, request->cpus_per_rank);
    if (request->gpus_per_rank)
        buffer_printf(&chunk, ":%s=%d", torque ? "gpus" : "ngpus",
                      request->nodes ? request->gpus_per_node : request->gpus_per_rank);
    if (request->memory_mib && !torque)
        buffer_printf(&chunk, ":mem=%ldmb", request->memory_mib);
    return buffer_take(&chunk);
}

static void request_chunks(const struct batch_request *request, bool torque,
                           struct strlist *directives)
{
    AUTO_FREE char *chunk = describe_chunk(request, torque);
    const struct host_set *hosts = &request->job->hosts;
    SCOPED(strlist) chunks = {0};
    for (int i = 0; i < hosts->count && i < request->nodes; i++)
        strlist_addf(&chunks, "%s%s%s", torque ? "" : "1:host=", hosts->items[i].name, chunk);
    if (hosts->count == 0)
        strlist_addf(&chunks, "%d%s", request->nodes ? request->nodes : request->ranks, chunk);
    AUTO_FREE char *list = strlist_join(&chunks, "+");
    strlist_addf(directives, "-l %s=%s", torque ? "nodes" : "select", list);
}

static int request_resources(const struct batch_request *request, struct strlist *directives,
                             struct error *error)
{
    if (batch_require_rank_count(request, error) < 0)
        return -1;
    if (request->memory_mib && !request->nodes)
        return fail(error, EXIT_USAGE,
                    "PBS can reserve batch.memory on each host only if it knows their number\n"
                    "  set nodes or ranks_per_node");
    bool torque = submits_to_torque();
    request_chunks(request, torque, directives);
    if (!torque && request->nodes)
        strlist_addf(directives, "-l place=scatter%s", request->whole_hosts ? ":excl" : "");
    if (torque && request->whole_hosts)
        strlist_add(directives, "-n");
    if (torque && request->memory_mib)
        strlist_addf(directives, "-l mem=%ldmb", request->memory_mib * request->nodes);
    return 0;
}

static int write_request(const struct batch_request *request, struct strlist *directives,
                         struct error *error)
{
    (void)error;
    batch_add_time_limit(request, "-l walltime=", directives);
    if (request->job->batch.requeue)
        strlist_add(directives, "-r y");
    STRLIST_ADD(directives, "-S /bin/bash", "-j oe", "-V");
    return 0;
}

static const struct batch_system batch_system = {
    .program = "pbsnodes",
    .site_variable = "PBS_EXEC",
    .prefix = "#PBS",
    .name_option = "-N ",
    .queue_option = "-q ",
    .account_option = "-A ",
    .output_option = "-o ",
    .request_resources = request_resources,
    .request = write_request,
    .unfollowable_options = NAMES("-J*", "-t*"),
    .deferring_options = NAMES("*depend=*", "-h", "-a*"),
    .id_variable = "PBS_JOBID",
    /* The script runs under a login shell, whose profile sets the search paths anew. */
    .lost_variables = NAMES("OMP_NUM_THREADS", "PATH", "LD_LIBRARY_PATH"),
    .preamble = "unset OMP_NUM_THREADS",
    /* qrerun is for operators only. */
    .requeue_command = "qsub \"$0\"",
    .requeue_changes_id = true,
    .submit = NAMES("qsub"),
    .query = NAMES("qstat", "-f"),
    .cancel = NAMES("qdel"),
    .running_sign = "job_state = R",
    .id_enders = " ",
    .endings =
        (const struct batch_ending[]){
            {"job_state = C", "was deleted or killed", ENDING_OTHER},
            {"Job has finished", "was deleted or killed", ENDING_OTHER},
            {"Unknown Job Id", "was deleted or killed", ENDING_OTHER},
            {0},
        },
};

const struct scheduler pbs_scheduler = {
    .name = "pbs",
    .title = "PBS",
    .signs = NAMES("PBS_NODEFILE", "PBS_JOBID"),
    .read = read_allocation,
    .asks_server = true,
    .id_variable = "PBS_JOBID",
    .job_variables = NAMES("PBS_*"),
    .host_variables =
        NAMES("PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM", "PBS_MOMPORT", "PBS_JOBDIR"),
    .batch = &batch_system,
};
