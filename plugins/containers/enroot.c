/* NVIDIA's Enroot. It is run directly, under Slurm too: Pyxis would put the shim in the image. */
#include "containers/container.h"
#include "util/text.h"

static int add_arguments(const struct container *container, struct strlist *argv,
                         struct error *error)
{
    /* Or the command would become the arguments of the image's entry point. */
    STRLIST_ADD(argv, "start", "--rc", container->plain_entry);
    if (container->has_nvidia_gpus)
        STRLIST_ADD(argv, "--env", "NVIDIA_VISIBLE_DEVICES=all", "--env",
                    "NVIDIA_DRIVER_CAPABILITIES=compute,utility");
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

const struct container_runtime enroot_runtime = {
    .name = "enroot",
    .program = "enroot",
    .images = NAMES("/*.sqsh"),
    .add_arguments = add_arguments,
    .helpers = NAMES("squashfuse*", "fuse*"),
};
