/* PyTorch and what is built on it: the variables that torchrun gives its workers. */
#include <strings.h>

#include "frameworks/framework.h"
#include "schedulers/scheduler.h"
#include "util/env.h"
#include "util/text.h"

static bool has_value(const struct strlist *env, const char *name, const char *value)
{
    const char *found = env_get(env, name);
    return found && strcasecmp(found, value) == 0;
}

static bool slurm_will_send_usr1(const struct strlist *env)
{
    return env_get(env, "SLURM_JOB_ID") && env_get(env, "SLURM_NTASKS") &&
           (has_value(env, WARN_SIGNAL_VARIABLE, "USR1") ||
            has_value(env, WARN_SIGNAL_VARIABLE, "SIGUSR1"));
}

/* Without a run id, Lightning trusts Slurm's variables or MPI's, and may get ranks wrong. But only
 * then does it save on USR1, so a job that awaits that goes by Slurm's, which were made true. */
static void choose_lightning_environment(const struct identity *identity, struct strlist *env)
{
    if (!slurm_will_send_usr1(env)) {
        env_set(env, "TORCHELASTIC_RUN_ID", identity->job_id);
        return;
    }
    /* It ignores Slurm in jobs of these names, and `command: bash train.sh` gives the first. */
    if (has_value(env, "SLURM_JOB_NAME", "bash") || has_value(env, "SLURM_JOB_NAME", "interactive"))
        env_setf(env, "SLURM_JOB_NAME", "%s-job", env_get(env, "SLURM_JOB_NAME"));
}

static int describe(const struct identity *identity, struct strlist *env, struct error *error)
{
    (void)error;
    env_setf(env, "GROUP_RANK", "%d", identity->node.index);
    env_setf(env, "GROUP_WORLD_SIZE", "%d", identity->node.count);
    choose_lightning_environment(identity, env);
    env_setf(env, "TORCHELASTIC_RESTART_COUNT", "%d", identity->restart_count);
    env_setf(env, "TORCHELASTIC_MAX_RESTARTS", "%d", identity->max_restarts);
    env_set_default(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    /* DeepSpeed needs it to reduce through shared memory. Other programs use the name for other
     * things, so the user's value stays. */
    if (!env_get(env, "LOCAL_SIZE"))
        env_setf(env, "LOCAL_SIZE", "%d", identity->local.count);
    return 0;
}

const struct framework torch_framework = {
    .name = "torch",
    .identity_variables = NAMES("GROUP_RANK", "GROUP_WORLD_SIZE", "TORCHELASTIC_*"),
    .is_default = true,
    .describe = describe,
    .add_defaults = accelerate_choose_device,
    .fitted_variable = "LOCAL_SIZE",
};
