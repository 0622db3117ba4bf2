/* NVIDIA's Enroot. It is run directly, under Slurm too: Pyxis would put the shim in the image. */
#include "containers/container.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

#define ENTRY_FILE ".entry.sh"
#define CONFIG_FILE ".enroot.conf"
#define CUDA_CAPABILITIES "NVIDIA_DRIVER_CAPABILITIES=compute,utility"

/* The last value of a variable wins, so --env would take `video` and the like from an image. */
static const char add_cuda_capabilities[] =
    "environ() {\n"
    "  local own\n"
    "  own=$(sed -n 's/^NVIDIA_DRIVER_CAPABILITIES=//p' \"$ENROOT_ENVIRON\" | tail -n 1)\n"
    "  echo \"" CUDA_CAPABILITIES "${own:+,${own//[!a-z0-9,]/}}\"\n"
    "}\n";

static int create_files(const char *scratch, struct error *error)
{
    AUTO_FREE char *entry = path_join(scratch, ENTRY_FILE);
    AUTO_FREE char *config = path_join(scratch, CONFIG_FILE);
    if (file_create(entry, 0600, "exec \"$@\"\n", error) < 0)
        return -1;
    return file_create(config, 0600, add_cuda_capabilities, error);
}

static bool has_own_config(const struct container *container)
{
    for (int i = 0; i < container->args->count; i++)
        if (text_matches_any(container->args->items[i], NAMES("-c", "--conf", "--conf=*")))
            return true;
    return false;
}

static void add_gpus(const struct container *container, struct strlist *argv)
{
    const struct container_gpus *gpus = &container->gpus;
    if (!gpus->has_nvidia ||
        (!gpus->are_expected && !container_gpus_have_toolkit_program(container->env))) {
        /* NVIDIA's images ask for all GPUs by themselves, and would then fail to start. */
        STRLIST_ADD(argv, "--env", "NVIDIA_VISIBLE_DEVICES=void");
        return;
    }
    STRLIST_ADD(argv, "--env", "NVIDIA_VISIBLE_DEVICES=all");
    /* Enroot reads only one configuration. */
    if (has_own_config(container)) {
        STRLIST_ADD(argv, "--env", CUDA_CAPABILITIES);
        return;
    }
    strlist_add(argv, "--conf");
    strlist_add_owned(argv, path_join(container->scratch, CONFIG_FILE));
}

static int add_arguments(const struct container *container, struct strlist *argv,
                         struct error *error)
{
    /* Or the command would become the arguments of the image's entry point. */
    STRLIST_ADD(argv, "start", "--rc");
    strlist_add_owned(argv, path_join(container->scratch, ENTRY_FILE));
    add_gpus(container, argv);
    FOR_EACH (mount, container->mounts, container->mount_count) {
        /* A mount is a line of fstab, in which it expands variables. */
        if (container_refuse_characters(mount, ": \t\n\\$", "Enroot", error) < 0)
            return -1;
        strlist_add(argv, "--mount");
        strlist_addf(argv, "%s:%s:none:x-create=auto,rbind,%s", mount->source, mount->target,
                     mount->read_only ? "ro" : "rw");
    }
    strlist_extend(argv, container->args->items);
    STRLIST_ADD(argv, "--", container->image);
    return 0;
}

/* A batch job often has no such folder. Enroot would then use /run, where only root can write. */
static void mend_variables(struct strlist *env)
{
    const char *scratch = env_get(env, "DLAUNCH_SCRATCH");
    if (scratch)
        env_set_default(env, "XDG_RUNTIME_DIR", scratch);
}

const struct container_runtime enroot_runtime = {
    .name = "enroot",
    .program = "enroot",
    .images = NAMES("/*.sqsh"),
    .add_arguments = add_arguments,
    .create_files = create_files,
    .mend_variables = mend_variables,
    .helpers = NAMES("squashfuse*", "fuse*"),
};
