/* PBS Professional, OpenPBS and Torque. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "schedulers/batch.h"
#include "schedulers/scheduler.h"
#include "spec/host_reader.h"
#include "util/address.h"
#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

enum { VERSION_SECONDS = 10, ANSWER_SECONDS = 30 };

/* A job has the submitter's PATH only if it asked. Grid Engine has a qstat too. */
static char *find_qstat(const struct strlist *env)
{
    for (const char *const *name = NAMES("PATH", "PBS_O_PATH"); *name; name++) {
        const char *folders = env_get(env, *name);
        AUTO_FREE char *neighbour = folders ? program_find("pbsnodes", folders) : NULL;
        if (neighbour)
            return path_join(dirname(neighbour), "qstat");
    }
    return NULL;
}

/* The job's attributes as NAME=VALUE; none if the server does not answer. */
static void ask_about_job(const struct strlist *env, struct strlist *attributes)
{
    AUTO_FREE char *qstat = find_qstat(env);
    const char *const *question = NAMES(qstat, "-f", env_get(env, "PBS_JOBID"));
    AUTO_FREE char *answer = qstat ? scheduler_ask(question, env->items, ANSWER_SECONDS) : NULL;
    /* "    name = value", continued on lines that start with a tab. */
    SCOPED(strlist) lines = strlist_of_pieces(answer ? answer : "", "\n");
    for (int i = 0; i < lines.count;) {
        SCOPED(buffer) line = {0};
        do
            buffer_add_text(&line, lines.items[i] + strspn(lines.items[i], " \t"));
        while (++i < lines.count && lines.items[i][0] == '\t');
        const char *equals = strstr(buffer_text(&line), " = ");
        if (equals)
            strlist_addf(attributes, "%.*s=%s", (int)(equals - line.data), line.data, equals + 3);
    }
}

static int sum_after(const char *text, const char *phrase)
{
    int sum = 0;
    for (; (text = strstr(text, phrase)); text++)
        sum += MAX(0, MIN(number_after(text, phrase), RANK_LIMIT));
    return sum;
}

/* Both lists have the same chunks: "a/0*8+b/0" and "(a[0]:ncpus=4+a[1]:ncpus=4)+(b:...)". */
static void read_chunks(struct allocation *allocation, const char *exec_host,
                        const char *exec_vnode)
{
    const struct host_set *hosts = &allocation->hosts;
    SCOPED(strlist) places = strlist_of_pieces(exec_host, "+");
    SCOPED(strlist) chunks = strlist_of_pieces(exec_vnode, ")");
    if (strstr(exec_vnode, ":ngpus="))
        allocation->granted_gpus = xcalloc((size_t)hosts->count, sizeof(int));
    for (int i = 0, last = 0; i < places.count && i < chunks.count; i++) {
        *strchrnul(places.items[i], '/') = '\0';
        for (int step = 0; step < hosts->count; step++) {
            int at = (last + step) % hosts->count;
            if (!host_names_match(hosts->items[at].name, places.items[i]))
                continue;
            hosts->items[at].granted_cpus += sum_after(chunks.items[i], ":ncpus=");
            if (allocation->granted_gpus)
                allocation->granted_gpus[at] += sum_after(chunks.items[i], ":ngpus=");
            last = at;
            break;
        }
    }
}

/* A job with whole hosts holds more than its chunks say, and its ranks may use all of that. */
static void grant_whole_hosts(struct allocation *allocation)
{
    free(TAKE(allocation->granted_gpus));
    for (int i = 0; i < allocation->hosts.count; i++)
        if (allocation->hosts.items[i].slots > 1)
            allocation->hosts.items[i].granted_cpus = 0;
}

/* NCPUS is the first chunk's ompthreads, which is its ncpus only by default. */
static void guess_grants(struct allocation *allocation, const struct strlist *env)
{
    int guessed = 0;
    FOR_EACH (host, allocation->hosts.items, allocation->hosts.count)
        if (host->slots == 1 && text_to_int(env_get(env, "NCPUS"), 1, RANK_LIMIT, &guessed))
            host->granted_cpus = guessed;
    if (guessed)
        warn_user("qstat does not describe this job, so NCPUS (%d) stands in for its ncpus\n"
                  "  that is wrong if it sets ompthreads: see that qstat -f $PBS_JOBID works here",
                  guessed);
}

/* No variable or file of PBS Pro holds a job's CPUs or GPUs. */
static void read_grants(struct allocation *allocation, const struct strlist *env)
{
    SCOPED(strlist) job = {0};
    ask_about_job(env, &job);
    const char *exec_host = env_get(&job, "exec_host");
    const char *exec_vnode = env_get(&job, "exec_vnode");
    const char *select = env_get(&job, "schedselect");
    if (!select)
        select = env_get(&job, "Resource_List.select");
    if (!exec_host || !exec_vnode) {
        guess_grants(allocation, env);
        return;
    }
    read_chunks(allocation, exec_host, exec_vnode);
    const char *place = env_get(&job, "Resource_List.place");
    if (place && strstr(place, "excl"))
        grant_whole_hosts(allocation);
    /* Unasked, PBS would give each of a chunk's ranks a thread for every CPU of the chunk. */
    const char *threads = env_get(env, "OMP_NUM_THREADS");
    const char *its_own = env_get(env, "NCPUS");
    if (select && !strstr(select, "ompthreads=") && threads && its_own &&
        strcmp(threads, its_own) == 0)
        allocation->unasked_variable = "OMP_NUM_THREADS";
}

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
        read_grants(allocation, env);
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
