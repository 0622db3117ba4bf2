/* The table of schedulers, and what they share. */
#include "schedulers/scheduler.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "schedulers/batch.h"
#include "util/address.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"
#include "util/text.h"

/* Batch systems come first, since one may run on a platform's hosts. Slurm precedes PBS, whose
 * variables it can imitate. Flux runs inside the others, and removes only Slurm's. */
const struct scheduler *const schedulers[] = {
    &slurm_scheduler, &flux_task_scheduler, &flux_scheduler,  &gridengine_scheduler, &pbs_scheduler,
    &lsf_scheduler,   &kubeflow_scheduler,  &azure_scheduler, &sagemaker_scheduler,  NULL,
};

static bool shows_sign(const struct strlist *env, const char *sign)
{
    SCOPED(strlist) names = strlist_of_pieces(sign, " ");
    for (int i = 0; i < names.count; i++)
        if (env_get(env, names.items[i]))
            return true;
    return false;
}

const struct scheduler *scheduler_present(const struct strlist *env)
{
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++) {
        const char *const *sign = (*scheduler)->signs;
        while (sign && *sign && shows_sign(env, *sign))
            sign++;
        if (sign ? !*sign : (*scheduler)->is_present(env))
            return *scheduler;
    }
    return NULL;
}

static int check_hosts(const struct host_set *hosts, struct error *error)
{
    for (int i = 0; i < hosts->count; i++)
        if (host_name_check(hosts->items[i].name, error) < 0)
            return -1;
    return hosts->count ? 0 : fail(error, EXIT_INTERNAL, "it names no host");
}

static int read_warn_signal(struct allocation *allocation, const struct strlist *env,
                            struct error *error)
{
    const char *name = env_get(env, WARN_SIGNAL_VARIABLE);
    if (!name)
        return 0;
    for (const int *signal = (const int[]){SIGUSR1, SIGUSR2, SIGTERM, SIGINT, 0}; *signal; signal++)
        if (strcasecmp(name, signal_name(*signal)) == 0 ||
            strcasecmp(name, signal_name(*signal) + strlen("SIG")) == 0)
            allocation->warn_signal = *signal;
    if (allocation->warn_signal)
        return 0;
    return fail(error, EXIT_USAGE, "%s is \"%s\"\n  set it to USR1, USR2, TERM or INT",
                WARN_SIGNAL_VARIABLE, name);
}

/* Returns the scheduler, or NULL outside of an allocation. */
static const struct scheduler *read_id_and_round(struct allocation *allocation,
                                                 const struct strlist *env)
{
    const struct scheduler *scheduler = scheduler_present(env);
    if (!scheduler)
        return NULL;
    allocation->scheduler = scheduler;
    /* The variable alone is no proof, because it also reaches the jobs that a rank submits and the
     * tasks of a rank's srun. */
    allocation->is_in_rank = env_get(env, "DLAUNCH_JOB_ID") && proc_find_ancestor("dlaunch-shim");
    if (scheduler->id_variable)
        allocation->job_id = xstrdup_or_null(env_get(env, scheduler->id_variable));
    const char *counter = scheduler->batch ? scheduler->batch->round_variable : NULL;
    text_to_int(env_get(env, counter ? counter : ROUND_VARIABLE), 0, INT_MAX, &allocation->round);
    return scheduler;
}

/* A rank looks like a task of the scheduler's, but the job that it starts is its own. */
static int read_grant(struct allocation *allocation, const struct strlist *env, struct error *error)
{
    int status = allocation->scheduler->read(allocation, env, error);
    if (allocation->is_in_rank)
        allocation->copy_advice = NULL;
    return status;
}

void allocation_identify(struct allocation *allocation, const struct strlist *env)
{
    const struct scheduler *scheduler = read_id_and_round(allocation, env);
    if (scheduler && !scheduler->asks_server)
        read_grant(allocation, env, &(struct error){0});
}

int allocation_read(struct allocation *allocation, const struct strlist *env, struct error *error)
{
    const struct scheduler *scheduler = read_id_and_round(allocation, env);
    if (!scheduler)
        return 0;
    allocation->retired_file = xstrdup_or_null(env_get(env, RETIRED_FILE_VARIABLE));
    if (read_grant(allocation, env, error) < 0 || check_hosts(&allocation->hosts, error) < 0)
        return fail(error, EXIT_INTERNAL, "cannot read the %s allocation: %s", scheduler->title,
                    error->text);
    return read_warn_signal(allocation, env, error);
}

void allocation_clear(struct allocation *allocation)
{
    host_set_clear(&allocation->hosts);
    strlist_clear(&allocation->launcher_env);
    free(allocation->granted_gpus);
    free(allocation->interface);
    free(allocation->job_id);
    free(allocation->array_id);
    free(allocation->step_id);
    free(allocation->retired_file);
    *allocation = (struct allocation){0};
}

bool allocation_stand_by(const struct strlist *env)
{
    const struct scheduler *scheduler = scheduler_present(env);
    SCOPED(allocation) allocation = {0};
    struct error ignored; /* the run will meet it again */
    return scheduler && scheduler->stand_by && allocation_read(&allocation, env, &ignored) == 0 &&
           !allocation.is_in_rank && scheduler->stand_by(&allocation);
}

void allocation_avoid_hosts(const struct allocation *allocation, const struct strlist *hosts)
{
    AUTO_FREE char *list = strlist_join(hosts, ",");
    struct error error;
    if (allocation->retired_file &&
        file_replace(allocation->retired_file, file_write_text, list, &error) < 0)
        warn_user("if the job is queued again, it may get its retired hosts back: %s", error.text);
}

void allocation_add_slots(struct allocation *allocation, const char *host, int slots)
{
    struct host_set *hosts = &allocation->hosts;
    int known = host_set_find(hosts, host, hosts->count - 1);
    if (known < 0)
        host_set_add(hosts, host, slots);
    else
        hosts->items[known].slots += slots;
}

struct host *allocation_find_host(const struct allocation *allocation, const char *name, int *index)
{
    const struct host_set *hosts = &allocation->hosts;
    for (int step = 0; step < hosts->count; step++) {
        int at = (*index + step) % hosts->count;
        if (host_names_match(hosts->items[at].name, name)) {
            *index = at;
            return &hosts->items[at];
        }
    }
    return NULL;
}

void allocation_warn_of_unchecked_gpus(const char *command)
{
    warn_user("cannot check that the ranks keep to the job's GPUs, since %s fails here", command);
}

char *scheduler_ask(const char *const *argv, char *const *env, double seconds)
{
    SCOPED(buffer) answer = {0};
    SCOPED(buffer) complaints = {0};
    struct program_call call = {.argv = (char *const *)argv,
                                .env = env,
                                .time_limit = seconds,
                                .out = &answer,
                                .err = &complaints};
    return program_run(&call, &(struct error){0}) == 0 ? buffer_take(&answer) : NULL;
}

void allocation_grant_cpu_per_slot(struct allocation *allocation)
{
    for (int i = 0; i < allocation->hosts.count; i++)
        allocation->hosts.items[i].granted_cpus = allocation->hosts.items[i].slots;
}

bool allocation_waits_for_cpus(const struct allocation *allocation)
{
    return allocation->scheduler && !allocation->is_in_rank;
}

void allocation_stay_here(struct allocation *allocation, const struct host *host)
{
    struct host_set only = {0};
    host_set_add_copy(&only, host);
    /* A launcher starts a rank itself only on a host whose name it knows as its own. */
    if (!is_this_host(host->name))
        replace_text(&only.items->name, this_host_name());
    host_set_clear(&allocation->hosts);
    allocation->hosts = only;
    allocation->stays_here = true;
}

/* The ranks get the job's variables back through the briefing, but not those of one host. */
void allocation_hide_scheduler(const struct allocation *allocation, struct strlist *env)
{
    const struct scheduler *scheduler = allocation->scheduler;
    for (int i = env->count - 1; scheduler && i >= 0; i--)
        if (env_matches(env->items[i], scheduler->job_variables) &&
            !env_matches(env->items[i], scheduler->host_variables))
            strlist_remove(env, i);
}

void allocation_mend_launcher_env(const struct allocation *allocation, struct strlist *env)
{
    if (!allocation->scheduler)
        return;
    env_unset_matching(env, allocation->scheduler->launcher_must_not_see);
    if (allocation->scheduler->mend_launcher_env)
        allocation->scheduler->mend_launcher_env(env);
    for (int i = 0; i < allocation->launcher_env.count; i++)
        env_put(env, allocation->launcher_env.items[i]);
}

void schedulers_mend_rank_env(struct strlist *env)
{
    const struct scheduler *scheduler = scheduler_present(env);
    if (scheduler && scheduler->mend_rank_env)
        scheduler->mend_rank_env(env);
}
