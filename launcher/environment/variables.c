#include "environment/variables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/identity.h"
#include "hardware/gpu_mask.h"
#include "spec/expansion.h"
#include "util/env.h"
#include "util/text.h"

void variables_add_callers(struct strlist *env, const struct forwarding *forwarding)
{
    forwarding_apply(forwarding, env);
    /* A `bash -c` that takes itself for ssh's first shell reads ~/.bashrc, and undoes all this. */
    env_set(env, "SHLVL", "1");
}

static void set_if_given(struct strlist *env, const char *name, const char *value)
{
    if (value)
        env_set(env, name, value);
}

static bool has_gpu_mask(const struct seat *seat)
{
    return seat && seat->visible_gpus && seat->gpu_vendor != GPU_NONE;
}

static void add_seat(struct strlist *env, const struct seat *seat, bool inherits_threads)
{
    const char *threads = env_get(env, "OMP_NUM_THREADS");
    /* A replay of a launch line that left it unset does the same. */
    inherits_threads |= seat && seat->probed && !seat->threads;
    if (!inherits_threads && (!threads || !*threads))
        env_setf(env, "OMP_NUM_THREADS", "%d", seat ? seat->core_share : 1);
    if (!seat)
        return;
    set_if_given(env, "DLAUNCH_GPUS", seat->gpus);
    set_if_given(env, "DLAUNCH_NIC", seat->nic);
    if (has_gpu_mask(seat))
        gpu_mask_set(env, seat->gpu_vendor, seat->visible_gpus);
}

static int add_frameworks(struct strlist *env, const struct world *world,
                          const struct identity *identity, struct error *error)
{
    for (int i = 0; i < world->frameworks.count; i++) {
        const struct framework *framework = framework_find(world->frameworks.items[i], error);
        if (!framework)
            return -1;
        if (framework->describe(identity, env, error) < 0 && world->frameworks_stated)
            return -1;
    }
    return 0;
}

static void add_frameworks_defaults(struct strlist *env, const struct world *world,
                                    const struct identity *identity)
{
    for (int i = 0; i < world->frameworks.count; i++) {
        const struct framework *framework =
            framework_find(world->frameworks.items[i], &(struct error){0});
        if (framework && framework->add_defaults)
            framework->add_defaults(identity, env);
    }
}

static int add_job_env(struct strlist *env, const struct strlist *job_env, struct error *error)
{
    for (int i = 0; i < job_env->count; i++) {
        AUTO_FREE char *entry = expansion_apply(job_env->items[i], env, error);
        if (!entry)
            return -1;
        env_put(env, entry);
    }
    return 0;
}

void variables_add_guess(struct strlist *env, const struct strlist *job_env)
{
    for (int i = 0; i < job_env->count; i++) {
        AUTO_FREE char *entry = expansion_apply(job_env->items[i], env, &(struct error){0});
        if (entry)
            env_put(env, entry);
    }
}

/* Lists the variables that dlaunch may fit to the rank's host, since the user has not set them. */
static void list_open_choices(const struct strlist *env, const struct strlist *job_env,
                              struct strlist *names)
{
    strlist_add(names, "OMP_NUM_THREADS");
    for (int i = 0; frameworks[i]; i++)
        if (frameworks[i]->fitted_variable)
            strlist_add(names, frameworks[i]->fitted_variable);
    for (int i = names->count - 1; i >= 0; i--) {
        const char *inherited = env_get(env, names->items[i]);
        if ((inherited && *inherited) || env_get(job_env, names->items[i]))
            strlist_remove(names, i);
    }
}

static void note_choices(struct strlist *env, const struct strlist *names)
{
    SCOPED(strlist) chosen = {0};
    for (int i = 0; i < names->count; i++)
        if (env_get(env, names->items[i]))
            strlist_addf(&chosen, "%s=%s", names->items[i], env_get(env, names->items[i]));
    AUTO_FREE char *list = strlist_join(&chosen, ",");
    if (chosen.count > 0)
        env_set(env, CHOSEN_VARIABLE, list);
}

/* The job's `env` comes last, so that it can use the rank's identity. variables_check_job() has
 * made sure that it changes none of that identity. */
int variables_add_rank(struct strlist *env, const struct strlist *job_env,
                       const struct world *world, int rank, const struct seat *seat,
                       struct error *error)
{
    struct identity identity;
    identity_forget(env);
    if (identity_export(&identity, world, rank, env, error) < 0)
        return -1;
    identity.seat = seat;
    SCOPED(strlist) open_choices = {0};
    list_open_choices(env, job_env, &open_choices);
    if (!world->keeps_step_variables)
        schedulers_mend_rank_env(env);
    add_seat(env, seat, world->inherits_threads);
    set_if_given(env, "OMP_PLACES", world->omp_places);
    set_if_given(env, "OMP_PROC_BIND", world->omp_proc_bind);
    env_set_default(env, "PYTHONUNBUFFERED", "1");
    if (add_frameworks(env, world, &identity, error) < 0 || add_job_env(env, job_env, error) < 0)
        return -1;
    if (has_gpu_mask(seat))
        gpu_mask_follow_job_env(env, seat->gpu_vendor, job_env);
    add_frameworks_defaults(env, world, &identity);
    /* The default is removed this late because the job's `env` may use its value. */
    if (identity.role->states_own_threads && strlist_find(&open_choices, "OMP_NUM_THREADS") >= 0)
        env_unset(env, "OMP_NUM_THREADS");
    note_choices(env, &open_choices);
    return 0;
}

/* The name of the first entry in any role's `env` that matches, or NULL. The caller frees it. */
static char *find_in_job_env(const struct job *job, const char *const *patterns)
{
    FOR_EACH (role, job->roles, job->role_count)
        for (int i = 0; i < role->env.count; i++)
            if (env_matches(role->env.items[i], patterns))
                return env_name(role->env.items[i]);
    return NULL;
}

static int check_identity_is_left_alone(const struct job *job, struct error *error)
{
    AUTO_FREE char *name = find_in_job_env(job, identity_variables);
    if (!name)
        name = find_in_job_env(job, NAMES("DLAUNCH_SCRATCH"));
    if (!name)
        return 0;
    const char *remedy = strcmp(name, "MASTER_PORT") == 0   ? "set network.master_port instead"
                         : strcmp(name, "MASTER_ADDR") == 0 ? "set network.interface instead"
                                                            : "remove it from env";
    return fail(error, EXIT_USAGE, "env may not set %s, which dlaunch gives to each rank\n  %s",
                name, remedy);
}

static int check_framework(const struct job *job, const char *name, struct error *error)
{
    const struct framework *framework = framework_find(name, error);
    if (!framework)
        return -1;
    AUTO_FREE char *variable = find_in_job_env(job, framework->identity_variables);
    if (variable)
        return fail(error, EXIT_USAGE,
                    "env may not set %s, which dlaunch gives to each rank for %s\n"
                    "  remove it from env, or list frameworks without %s",
                    variable, name, name);
    if (framework->wants_endpoints && job->frameworks_stated && job->ranks > ENDPOINT_LIMIT)
        return fail(error, EXIT_USAGE,
                    "%s needs every rank's address in one variable, which cannot hold %d\n"
                    "  run fewer ranks, or leave %s out of frameworks",
                    name, job->ranks, name);
    return 0;
}

/* The job's `env` wins, although the cores and DLAUNCH_GPUS were chosen for other GPUs. */
static void warn_of_replaced_gpu_mask(const struct job *job)
{
    FOR_EACH (role, job->roles, job->role_count) {
        bool has_gpus = role->gpus_per_rank || placement_states_gpus(&job->placement);
        for (enum gpu_vendor vendor = GPU_NVIDIA; has_gpus && vendor <= GPU_INTEL; vendor++) {
            if (!env_get(&role->env, gpu_mask_name(vendor)))
                continue;
            warn_user("env.%s replaces the GPUs that gpus_per_rank gives each rank\n"
                      "  to choose among a host's GPUs, set it in dlaunch's own environment",
                      gpu_mask_name(vendor));
            return;
        }
    }
}

static int check_gpu_numbering(const struct job *job, struct error *error)
{
    SCOPED(strlist) callers = strlist_copy(environ);
    const char *counted = gpu_mask_intel_hierarchy(&callers);
    for (int i = 0; job_uses_gpus(job) && i < job->role_count; i++) {
        const char *wanted = env_get(&job->roles[i].env, INTEL_HIERARCHY);
        if (wanted && strcmp(wanted, counted) != 0)
            return fail(error, EXIT_USAGE,
                        "env." INTEL_HIERARCHY " would renumber the GPUs after they are given out\n"
                        "  export it in the job's setup, or before you start dlaunch");
    }
    return 0;
}

int variables_check_job(const struct job *job, struct error *error)
{
    if (check_gpu_numbering(job, error) < 0)
        return -1;
    warn_of_replaced_gpu_mask(job);
    for (int i = 0; i < job->frameworks.count; i++)
        if (check_framework(job, job->frameworks.items[i], error) < 0)
            return -1;
    return check_identity_is_left_alone(job, error);
}
