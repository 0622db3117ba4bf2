/* Podman, with all the isolation turned off that would part a rank from its host and its peers. */
#include <string.h>
#include <unistd.h>

#include "containers/container.h"
#include "util/text.h"

/* A Podman that is killed leaves its container on record, as running. The scratch folder's name
 * tells this job's containers from all others. */
#define LABEL "dlaunch.scratch="
static const char remove_containers[] =
    "left=$(\"$0\" ps --all --quiet --filter \"label=" LABEL "${DLAUNCH_SCRATCH##*/}\")\n"
    "[ -z \"$left\" ] || \"$0\" rm --force $left";

static void add_device(struct strlist *argv, const char *path)
{
    if (access(path, F_OK) == 0)
        strlist_addf(argv, "--device=%s", path);
}

/* The container may leave the job's device cgroup. Were it given other jobs' GPUs too, the numbers
 * in the rank's mask would mean those. */
static void add_gpus(const struct container_gpus *gpus, struct strlist *argv)
{
    if (gpus->has_nvidia && (gpus->are_expected || container_gpus_have_cdi_file())) {
        if (gpus->nvidia_uuids.count == 0)
            strlist_add(argv, "--device=nvidia.com/gpu=all");
        for (int i = 0; i < gpus->nvidia_uuids.count; i++)
            strlist_addf(argv, "--device=nvidia.com/gpu=%s", gpus->nvidia_uuids.items[i]);
    }
    add_device(argv, "/dev/kfd");
    for (int i = 0; i < gpus->drm_files.count; i++)
        add_device(argv, gpus->drm_files.items[i]);
}

static int add_arguments(const struct container *container, struct strlist *argv,
                         struct error *error)
{
    /* Not --cgroups=disabled, which Podman refuses beside --pid=host. */
    STRLIST_ADD(argv, "run", "--rm", "--interactive", "--log-driver=none",
                "--entrypoint=", "--network=host", "--ipc=host", "--pid=host", "--uts=host",
                "--ulimit=host", "--security-opt=label=disable");
    strlist_addf(argv, "--label=" LABEL "%s", basename(container->scratch));
    if (geteuid() != 0)
        STRLIST_ADD(argv, "--userns=keep-id", "--group-add=keep-groups");
    if (container->has_pmi_fd)
        strlist_add(argv, "--preserve-fds=1");
    add_gpus(&container->gpus, argv);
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
    .cleanup_script = remove_containers,
};
