/* Grid Engine: the hosts of a parallel environment, and the request for one. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "schedulers/batch.h"
#include "schedulers/origin_gpus.h"
#include "schedulers/scheduler.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

enum { HOSTFILE_LIMIT = 64 << 20, ANSWER_SECONDS = 10 };

/* A line is "host slots queue binding". A host has one for each queue that the job is in there. */
static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    const char *path = env_get(env, "PE_HOSTFILE");
    SCOPED(buffer) content = {0};
    if (file_read(path, HOSTFILE_LIMIT, &content, error) < 0)
        return -1;
    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&content), "\r\n");
    for (int i = 0; i < lines.count; i++) {
        SCOPED(strlist) fields = strlist_of_pieces(lines.items[i], " \t");
        if (fields.count == 0)
            continue;
        int slots;
        if (!text_to_int(fields.items[1], 1, RANK_LIMIT, &slots))
            return fail(error, EXIT_INTERNAL, "%s has no host and slots in the line \"%s\"", path,
                        lines.items[i]);
        allocation_add_slots(allocation, fields.items[0], slots);
    }
    allocation_grant_cpu_per_slot(allocation);
    int index; /* "undefined" outside an array */
    if (text_to_int(env_get(env, "SGE_TASK_ID"), 1, INT_MAX, &index))
        allocation->array_id = xasprintf("%s.%d", allocation->job_id, index);
    return 0;
}

/* Sites name the resource themselves. Returns its entry in "hard resource_list: h_rt=60,gpu=2" as
 * NAME=VALUE, or NULL. The caller frees it. */
static char *find_gpu_request(const char *details)
{
    const char *list = text_after(details, "hard resource_list:");
    if (!list)
        list = text_after(details, "hard_resource_list:");
    AUTO_FREE char *line = list ? xstrndup(list, strcspn(list, "\n")) : NULL;
    SCOPED(strlist) requests = strlist_of_pieces(line ? line : "", ",");
    for (int i = 0; i < requests.count; i++)
        if (text_matches_any(requests.items[i], NAMES("gpu=*", "gpus=*", "ngpus=*", "gpu_card=*")))
            return xstrdup(requests.items[i]);
    return NULL;
}

/* What a resource is counted for: YES (each slot), HOST, JOB or NO. `resources` has the columns
 * "name shortcut type relop requestable consumable". The caller frees the result. */
static char *find_unit(const char *resources, const char *name)
{
    enum { CONSUMABLE = 5 };
    SCOPED(strlist) lines = strlist_of_pieces(resources, "\n");
    for (int i = 0; i < lines.count; i++) {
        SCOPED(strlist) columns = strlist_of_pieces(lines.items[i], " \t");
        if (columns.count > CONSUMABLE && strcmp(columns.items[0], name) == 0)
            return xstrdup(columns.items[CONSUMABLE]);
    }
    return xstrdup("NO");
}

/* A count for the whole job is taken from its first host, and says nothing of the others. */
static void grant_gpus(struct allocation *allocation, double count, const char *unit)
{
    const struct host_set *hosts = &allocation->hosts;
    bool is_for_slot = strcmp(unit, "YES") == 0;
    bool is_for_host = strcmp(unit, "HOST") == 0 || (strcmp(unit, "JOB") == 0 && hosts->count == 1);
    if (!(count > 0) || !(is_for_slot || is_for_host))
        return;
    allocation->granted_gpus = xcalloc((size_t)hosts->count, sizeof(int));
    allocation->gpus_may_be_shares = true;
    for (int i = 0; i < hosts->count; i++) {
        double gpus = count * (is_for_slot ? hosts->items[i].slots : 1);
        /* Six slots of 0.166667 are one GPU. */
        allocation->granted_gpus[i] = (int)fmin(fmax(ceil(gpus - 0.01), 1), RANK_LIMIT);
    }
}

/* No variable tells how many GPUs the job holds on each host. */
static void complete_allocation(struct allocation *allocation, const struct strlist *env,
                                bool wants_gpus)
{
    if (!wants_gpus && !origin_gpus_are_listed(env))
        return;
    AUTO_FREE char *details =
        scheduler_ask(NAMES("qstat", "-j", allocation->job_id), env->items, ANSWER_SECONDS);
    AUTO_FREE char *request = details ? find_gpu_request(details) : NULL;
    if (details && !request)
        return;
    AUTO_FREE char *resources =
        request ? scheduler_ask(NAMES("qconf", "-sc"), env->items, ANSWER_SECONDS) : NULL;
    if (resources) {
        AUTO_FREE char *name = env_name(request);
        AUTO_FREE char *unit = find_unit(resources, name);
        grant_gpus(allocation, strtod(request + strlen(name) + 1, NULL), unit);
    } else if (wants_gpus) {
        allocation_warn_of_unchecked_gpus(details ? "qconf -sc" : "qstat -j");
    }
}

enum fit { USELESS, SHAPE_UNSURE, HAS_SURPLUS, FITS };

/* Its allocation rule decides how slots are dealt to hosts. */
struct parallel_environment {
    const char *name;
    int slots_per_host; /* 0 unless the rule fixes it */
    enum fit fit;
};

static struct strlist ask_qconf(const char *option, const char *name)
{
    AUTO_FREE char *answer = scheduler_ask(NAMES("qconf", option, name), NULL, ANSWER_SECONDS);
    return strlist_of_pieces(answer ? answer : "", " \t\n");
}

static const char *word_after(const struct strlist *words, const char *key)
{
    int index = strlist_find(words, key);
    return index >= 0 && index + 1 < words->count ? words->items[index + 1] : "";
}

static enum fit judge_fixed_rule(int slots_per_host, const struct batch_request *request)
{
    long wanted = (long)request->ranks_per_node * request->cpus_per_rank;
    if (slots_per_host < wanted || slots_per_host < request->cpus_per_rank)
        return USELESS;
    return slots_per_host == wanted ? FITS : HAS_SURPLUS;
}

/* $fill_up and $round_robin may cut a job anywhere, even through a rank's CPUs. */
static enum fit judge_open_rule(const char *rule, const struct batch_request *request)
{
    if (request->cpus_per_rank == 1 && (!request->nodes || request->ranks == 1))
        return FITS;
    bool spreads = strcmp(rule, "$round_robin") == 0;
    return spreads == (request->nodes > 1) ? SHAPE_UNSURE : USELESS;
}

static struct parallel_environment judge_environment(const char *name,
                                                     const struct batch_request *request)
{
    SCOPED(strlist) settings = ask_qconf("-sp", name);
    struct parallel_environment environment = {.name = name};
    const char *rule = word_after(&settings, "allocation_rule");
    bool one_host = request->nodes == 1 || request->ranks == 1;
    /* Without control_slaves, a launcher may start nothing on the other hosts. */
    if (!one_host && strcmp(word_after(&settings, "control_slaves"), "TRUE") != 0)
        return environment;
    if (text_to_int(rule, 1, RANK_LIMIT, &environment.slots_per_host))
        environment.fit = judge_fixed_rule(environment.slots_per_host, request);
    else if (strcmp(rule, "$pe_slots") == 0)
        environment.fit = one_host ? FITS : USELESS;
    else
        environment.fit = judge_open_rule(rule, request);
    return environment;
}

static long slots_to_request(const struct parallel_environment *environment,
                             const struct batch_request *request)
{
    long per_host = environment->slots_per_host;
    if (request->nodes)
        return request->nodes *
               (per_host ? per_host : (long)request->ranks_per_node * request->cpus_per_rank);
    if (!per_host)
        return (long)request->ranks * request->cpus_per_rank;
    long ranks_per_host = per_host / request->cpus_per_rank;
    return (request->ranks + ranks_per_host - 1) / ranks_per_host * per_host;
}

/* Every site names its own parallel environments, so the one that suits the job is looked for. */
static void request_slots(const struct batch_request *request, struct strlist *directives)
{
    SCOPED(strlist) names = ask_qconf("-spl", NULL);
    struct parallel_environment best = {.name = "mpi"};
    for (int i = 0; i < names.count; i++) {
        struct parallel_environment next = judge_environment(names.items[i], request);
        if (next.fit > best.fit || (next.fit == HAS_SURPLUS && best.fit == HAS_SURPLUS &&
                                    next.slots_per_host < best.slots_per_host))
            best = next;
    }
    long slots = slots_to_request(&best, request);
    if (best.fit <= SHAPE_UNSURE)
        warn_user("dlaunch cannot tell which parallel environment gives this job's hosts and "
                  "slots; trying \"%s\"\n"
                  "  to choose one, put \"-pe NAME %ld\" in batch.extra",
                  best.name, slots);
    strlist_addf(directives, "-pe %s %ld", best.name, slots);
}

static bool names_environment(const struct strlist *extra)
{
    for (int i = 0; i < extra->count; i++)
        if (strcmp(extra->items[i], "-pe") == 0 || text_starts_with(extra->items[i], "-pe "))
            return true;
    return false;
}

static int request_resources(const struct batch_request *request, struct strlist *directives,
                             struct error *error)
{
    const struct job *job = request->job;
    if (batch_require_rank_count(request, error) < 0)
        return -1;
    if (!names_environment(&job->batch.extra))
        request_slots(request, directives);
    batch_add_hosts(job, "-l hostname=%s", "|", directives);
    if (request->gpus_per_rank)
        strlist_addf(directives, "-l gpu=%d",
                     request->nodes ? request->gpus_per_node : request->gpus_per_rank);
    return 0;
}

static int write_request(const struct batch_request *request, struct strlist *directives,
                         struct error *error)
{
    (void)error;
    if (request->memory_mib)
        strlist_addf(directives, "-l mem_free=%ldM", request->memory_mib);
    batch_add_time_limit(request, "-l h_rt=", directives);
    if (request->job->batch.requeue)
        strlist_add(directives, "-r y");
    STRLIST_ADD(directives, "-S /bin/bash", "-j y", "-V");
    return 0;
}

static const struct batch_system batch_system = {
    .program = "qconf",
    .site_variable = "SGE_ROOT",
    .prefix = "#$",
    .name_option = "-N ",
    .queue_option = "-q ",
    .account_option = "-A ",
    .output_option = "-o ",
    .mark_option = "-ac ",
    .id_pattern = "$JOB_ID",
    .request_resources = request_resources,
    .request = write_request,
    .output_options = NAMES("-o", "-o *"),
    .unfollowable_options = NAMES("-t", "-t *"),
    .deferring_options = NAMES("-hold_jid*", "-h", "-a", "-a *"),
    .id_variable = "JOB_ID",
    .lost_variables = NAMES("LD_*"),
    /* The job submits a copy of itself. After qmod -rj it could be sent to hosts that still hold
     * its last run, and hang. qresub works only on a submit host. Exit code 99 works anywhere, but
     * Grid Engine 8.1 then keeps the job off the other hosts that it had. */
    .requeue_command = "qresub \"$JOB_ID\"",
    .requeue_id_marker = "Your job ",
    .requeue_exit_code = "99",
    .requeue_changes_id = true,
    .exit_command = "# Grid Engine would run the job again after 99, and hold it after 100.\n"
                    "  exit $(($1 == 99 || $1 == 100 ? 1 : $1))",
    .submit = NAMES("qsub", "-terse"),
    .query = NAMES("qstat", "-j"),
    .cancel = NAMES("qdel"),
    .query_mark = NAMES("qstat", "-j"),
    .mark_answer_signs = NAMES("job_number:", "jobs do not exist"),
    .query_cluster = NAMES("qconf", "-sss"),
    .cluster_marker = "",
    .running_sign = "\nusage ",
    .id_enders = ". ",
    .endings =
        (const struct batch_ending[]){
            {"jobs do not exist", "was deleted or killed", ENDING_OTHER},
            {"\nerror reason", "is held in an error state (see qstat -j)", ENDING_HELD},
            {0},
        },
};

const struct scheduler gridengine_scheduler = {
    .name = "gridengine",
    .title = "Grid Engine",
    .signs = NAMES("PE_HOSTFILE", "JOB_ID"),
    .read = read_allocation,
    .complete = complete_allocation,
    .id_variable = "JOB_ID",
    .job_variables = NAMES("SGE_*", "JOB_ID", "PE_HOSTFILE"),
    .host_variables = NAMES("SGE_BINDING", "SGE_HGR_*", "SGE_JOB_SPOOL_DIR", "SGE_ARCH",
                            "SGE_BINARY_PATH", "QUEUE", "TMPDIR", "TMP"),
    .batch = &batch_system,
};
