/* Accelerate, and Hugging Face's Trainer, which is built on it. With no accelerator, they join the
 * ranks only if told to use the CPU. Otherwise each rank trains alone, and exits with 0. */
#include "frameworks/framework.h"

#include <string.h>

#include "hardware/accelerators.h"
#include "util/env.h"
#include "util/text.h"

#define USE_CPU "ACCELERATE_USE_CPU"

static bool user_chose_device(const struct strlist *env)
{
    const char *const *choices = NAMES(USE_CPU, "ACCELERATE_TORCH_DEVICE",
                                       "ACCELERATE_USE_DEEPSPEED", "PJRT_DEVICE", "XRT_TPU_CONFIG");
    for (; *choices; choices++)
        if (env_get(env, *choices))
            return true;
    return false;
}

static bool user_hid_nvidia(const struct strlist *env)
{
    const char *visible = env_get(env, "CUDA_VISIBLE_DEVICES");
    return visible && (!*visible || strcmp(visible, "-1") == 0);
}

/* The variable turns every accelerator off, so each host decides for itself. */
void accelerate_choose_device(const struct identity *identity, struct strlist *env)
{
    bool has_gpus = identity->seat && identity->seat->gpus;
    if (identity->world.count == 1 || has_gpus || user_chose_device(env))
        return;
    if (identity->is_preview)
        env_set(env, USE_CPU, "<true, if the host has no accelerator>");
    else if (!host_may_have_accelerator("", user_hid_nvidia(env)))
        env_set(env, USE_CPU, "true");
}

static int describe(const struct identity *identity, struct strlist *env, struct error *error)
{
    env_set(env, USE_CPU, "true");
    return torch_framework.describe(identity, env, error);
}

const struct framework accelerate_cpu_framework = {
    .name = "accelerate-cpu",
    .describe = describe,
    .fitted_variable = USE_CPU,
};
