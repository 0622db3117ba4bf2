/* Flux: the instance that `flux alloc`, `flux batch` or `flux start` has made, and the job of a
 * task that `flux run` has started. Neither names its hosts in a variable, so Flux is asked. */
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "schedulers/batch.h"
#include "schedulers/scheduler.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/program.h"
#include "util/text.h"

enum { ANSWER_SECONDS = 60 };

/* A cluster's own instance belongs to another user, and is a queue rather than an allocation. */
static bool is_in_instance(const struct strlist *env)
{
    static const char local[] = "local://";
    const char *uri = env_get(env, "FLUX_URI");
    if (!uri || !*uri)
        return false;
    struct stat socket;
    return !text_starts_with(uri, local) || stat(uri + strlen(local), &socket) < 0 ||
           socket.st_uid == getuid();
}

/* The caller frees the answer. */
static char *ask(const char *const *question, const struct strlist *env, struct error *error)
{
    SCOPED(strlist) argv = {0};
    char *flux = program_find("flux", env_get(env, "PATH"));
    if (!flux) {
        fail(error, EXIT_INTERNAL,
             "flux is not on PATH\n  add its folder, or unset FLUX_URI to run without Flux");
        return NULL;
    }
    strlist_add_owned(&argv, flux);
    strlist_extend(&argv, (char *const *)question);
    SCOPED(buffer) out = {0};
    SCOPED(buffer) err = {0};
    struct program_call call = {.argv = argv.items,
                                .env = env->items,
                                .time_limit = ANSWER_SECONDS,
                                .out = &out,
                                .err = &err};
    int code = program_run(&call, error);
    const char *said = buffer_text(&err);
    if (code > 0)
        fail(error, EXIT_INTERNAL, "flux %s said \"%.*s\"\n  to run without Flux, unset FLUX_URI",
             question[0], (int)strcspn(said, "\n"), said);
    return code == 0 ? xstrdup(buffer_text(&out)) : NULL;
}

static hwloc_bitmap_t read_id_set(const json_t *object, const char *key)
{
    return bitmap_parse(json_string_value(json_object_get(object, key)));
}

/* What a resource set gives one broker. */
struct share {
    int broker;
    int cores;
    int gpus;
};

static int compare_brokers(const void *a, const void *b)
{
    return ((const struct share *)a)->broker - ((const struct share *)b)->broker;
}

/* In the order of the brokers, which is that of the set's host list. The caller frees them. */
static struct share *list_shares(const json_t *entries, int *count)
{
    struct share *shares = NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_BITMAP brokers = read_id_set(entry, "rank");
        AUTO_BITMAP cores = read_id_set(json_object_get(entry, "children"), "core");
        AUTO_BITMAP gpus = read_id_set(json_object_get(entry, "children"), "gpu");
        if (!brokers || !cores)
            continue;
        FOR_EACH_BIT (broker, brokers)
            *ARRAY_ADD(shares, *count) = (struct share){broker, hwloc_bitmap_weight(cores),
                                                        gpus ? hwloc_bitmap_weight(gpus) : 0};
    }
    if (shares)
        qsort(shares, (size_t)*count, sizeof(*shares), compare_brokers);
    return shares;
}

/* Reads a resource set, as Flux's RFC 20 defines it. Flux counts cores, and knows no slots. */
static int read_resource_set(struct allocation *allocation, const char *text, struct error *error)
{
    json_auto_t *set = json_loads(text, 0, NULL);
    const json_t *execution = json_object_get(set, "execution");
    const json_t *lists = json_object_get(execution, "nodelist");
    SCOPED(strlist) names = {0};
    for (size_t i = 0; i < json_array_size(lists); i++) {
        const char *list = json_string_value(json_array_get(lists, i));
        if (list && hostlist_expand(list, &names, error) < 0)
            return -1;
    }
    int count = 0;
    AUTO_FREE struct share *shares = list_shares(json_object_get(execution, "R_lite"), &count);
    if (count != names.count)
        return fail(error, EXIT_INTERNAL, "it names %d host%s, and gives cores to %d", names.count,
                    plural(names.count), count);
    /* The brokers of `flux start --test-size` each claim all of one host. */
    for (int i = 0; i < count; i++) {
        if (i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0)
            continue;
        if (shares[i].gpus && !allocation->granted_gpus)
            allocation->granted_gpus = xcalloc((size_t)count, sizeof(int));
        if (shares[i].gpus)
            allocation->granted_gpus[allocation->hosts.count] = shares[i].gpus;
        host_set_add(&allocation->hosts, names.items[i], shares[i].cores);
    }
    allocation_grant_cpu_per_slot(allocation);
    return 0;
}

static int read_instance(struct allocation *allocation, const struct strlist *env,
                         struct error *error)
{
    AUTO_FREE char *set = ask(NAMES("resource", "R", "--states=up"), env, error);
    return set ? read_resource_set(allocation, set, error) : -1;
}

static int read_job_of_task(struct allocation *allocation, const struct strlist *env,
                            struct error *error)
{
    int task;
    if (text_to_int(env_get(env, "FLUX_TASK_RANK"), 1, INT_MAX, &task))
        allocation->copy_advice = "run dlaunch under flux alloc or flux batch, without flux run";
    AUTO_FREE char *set = ask(NAMES("job", "info", env_get(env, "FLUX_JOB_ID"), "R"), env, error);
    return set ? read_resource_set(allocation, set, error) : -1;
}

static int request_resources(const struct batch_request *request, struct strlist *directives,
                             struct error *error)
{
    (void)error;
    const struct job *job = request->job;
    if (request->nodes)
        strlist_addf(directives, "--nodes=%d", request->nodes);
    if (request->whole_hosts)
        strlist_add(directives, "--exclusive");
    long slots = request->nodes ? request->nodes : request->ranks;
    if (request->nodes && request->ranks_per_node)
        slots *= request->ranks_per_node;
    strlist_addf(directives, "--nslots=%ld", slots);
    if (request->cpus_per_rank > 1)
        strlist_addf(directives, "--cores-per-slot=%d", request->cpus_per_rank);
    if (request->gpus_per_rank)
        strlist_addf(directives, "--gpus-per-slot=%d", request->gpus_per_rank);
    batch_add_hosts(job, "--requires=host:%s", ",", directives);
    return 0;
}

static int write_request(const struct batch_request *request, struct strlist *directives,
                         struct error *error)
{
    (void)error;
    if (request->memory_mib && !request->whole_hosts)
        warn_user("Flux reserves no memory, so other jobs may use what batch.memory asks for\n"
                  "  to have the hosts alone, add --exclusive to batch.extra");
    if (request->seconds)
        strlist_addf(directives, "--time-limit=%lds", request->seconds);
    /* An id starts with "f" or with "ƒ", by the locale of whoever prints it. */
    STRLIST_ADD(directives, "--env=FLUX_F58_FORCE_ASCII=1", "--setopt=output.mode=append");
    return 0;
}

static char *read_id(const char *line)
{
    static const char digits[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    for (const char *const *mark = NAMES("f", "ƒ"); *mark; mark++) {
        const char *rest = text_starts_with(line, *mark) ? line + strlen(*mark) : "";
        if (*rest && !rest[strspn(rest, digits)])
            return xasprintf("f%s", rest);
    }
    return NULL;
}

/* The script keeps the time itself: --signal would reach every rank a second time. */
static const struct batch_system batch_system = {
    .program = "flux",
    .site_variable = "FLUX_URI",
    .runs_inside_others = true,
    .prefix = "#flux:",
    .name_option = "--job-name=",
    .queue_option = "--queue=",
    .account_option = "--bank=",
    .output_option = "--output=",
    .id_pattern = "{{id}}",
    .output_lags = true,
    .request_resources = request_resources,
    .request = write_request,
    .output_options = NAMES("--output*"),
    .unfollowable_options = NAMES("--cc*", "--bcc*"),
    .deferring_options = NAMES("--dependency*", "--begin-time*", "--urgency*"),
    .id_variable = "FLUX_ENCLOSING_ID",
    /* Flux ends a job with ALRM at its time limit. */
    .preamble = "trap 'kill -TERM $$' ALRM",
    .requeue_command = "flux --parent batch \"$0\"",
    .requeue_changes_id = true,
    .submit = NAMES("flux", "batch"),
    .query = NAMES("flux", "jobs", "--no-header", "--format={status}"),
    .cancel = NAMES("flux", "cancel"),
    .running_sign = "RUN",
    .read_id = read_id,
    .endings =
        (const struct batch_ending[]){
            {"CANCELED", "was cancelled", ENDING_CANCELLED},
            {"TIMEOUT", "reached its time limit", ENDING_OTHER},
            {"FAILED", "failed", ENDING_OTHER},
            {"COMPLETED", "ended", ENDING_OTHER},
            {" unknown", "left the queue", ENDING_OTHER},
            {0},
        },
};

/* Each host has a broker of its own. */
static const char *const host_variables[] = {"FLUX_URI", "FLUX_TERMINUS_SESSION", NULL};

const struct scheduler flux_scheduler = {
    .name = "flux",
    .title = "Flux",
    .is_present = is_in_instance,
    .read = read_instance,
    .asks_server = true,
    .id_variable = "FLUX_ENCLOSING_ID",
    .job_variables = NAMES("FLUX_*"),
    .host_variables = host_variables,
    .batch = &batch_system,
};

/* Flux cannot launch here: the new job would wait for the cores that this one holds. */
const struct scheduler flux_task_scheduler = {
    .name = "flux-task",
    .title = "Flux",
    .signs = NAMES("FLUX_URI", "FLUX_JOB_ID", "FLUX_TASK_RANK"),
    .read = read_job_of_task,
    .asks_server = true,
    .id_variable = "FLUX_JOB_ID",
    .identity_variables =
        NAMES("FLUX_JOB_ID", "FLUX_JOB_ID_PATH", "FLUX_JOB_SIZE", "FLUX_JOB_NNODES",
              "FLUX_JOB_TMPDIR", "FLUX_TASK_*", "FLUX_KVS_NAMESPACE", "FLUX_PMI_LIBRARY_PATH"),
    .job_variables = NAMES("FLUX_*"),
    .host_variables = host_variables,
};
