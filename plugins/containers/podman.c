/* Podman, with all the isolation turned off that would part a rank from its host and its peers. */
#include <unistd.h>

#include "containers/container.h"
#include "util/text.h"

static void add_device(struct strlist *argv, const char *path)
{
    if (access(path, F_OK) == 0)
        strlist_addf(argv, "--device=%s", path);
}

static int add_arguments(const struct container *container, struct strlist *argv,
                         struct error *error)
{
    /* Not --cgroups=disabled, which Podman refuses beside --pid=host. */
    STRLIST_ADD(argv, "run", "--rm", "--interactive", "--log-driver=none",
                "--entrypoint=", "--network=host", "--ipc=host", "--pid=host", "--uts=host",
                "--ulimit=host", "--security-opt=label=disable");
    if (geteuid() != 0)
        STRLIST_ADD(argv, "--userns=keep-id", "--group-add=keep-groups");
    if (container->has_pmi_fd)
        strlist_add(argv, "--preserve-fds=1");
    if (container->has_nvidia_gpus)
        strlist_add(argv, "--device=nvidia.com/gpu=all");
    add_device(argv, "/dev/kfd");
    add_device(argv, "/dev/dri");
    add_device(argv, "/dev/infiniband");
    FOR_EACH (mount, container->mounts, container->mount_count) {
        if (container_refuse_characters(mount, ":", "Podman", error) < 0)
            return -1;
        strlist_addf(argv, "--volume=%s:%s:%s", mount->source, mount->target,
                     mount->read_only ? "ro" : "rw");
    }
    strlist_extend(argv, container->args->items);
    if (container->image[0] == '/')
        strlist_add(argv, "--rootfs");
    STRLIST_ADD(argv, "--", container->image);
    return 0;
}

const struct container_runtime podman_runtime = {
    .name = "podman",
    .program = "podman",
    .images = NAMES("/*/", "[!/]*"),
    .add_arguments = add_arguments,
};
