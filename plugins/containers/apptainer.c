/* Apptainer, and Singularity, whose command line it has kept. */
#include "containers/container.h"
#include "util/buffer.h"

/* The value of --mount is a line of CSV. */
static void add_field(struct buffer *line, const char *name, const char *value)
{
    buffer_printf(line, ",\"%s=", name);
    for (; *value; value++)
        buffer_printf(line, "%s%c", *value == '"' ? "\"" : "", *value);
    buffer_add_text(line, "\"");
}

static int add_arguments(const struct container *container, struct strlist *argv,
                         struct error *error)
{
    (void)error;
    STRLIST_ADD(argv, "--quiet", "exec");
    if (container->has_nvidia_gpus)
        strlist_add(argv, "--nv");
    else if (container->has_amd_gpus)
        strlist_add(argv, "--rocm");
    FOR_EACH (mount, container->mounts, container->mount_count) {
        SCOPED(buffer) line = {0};
        buffer_add_text(&line, mount->read_only ? "type=bind,ro" : "type=bind");
        add_field(&line, "source", mount->source);
        add_field(&line, "destination", mount->target);
        STRLIST_ADD(argv, "--mount", buffer_text(&line));
    }
    strlist_extend(argv, container->args->items);
    strlist_add(argv, container->image);
    return 0;
}

static const char *const images[] = {"/!(*.sqsh)", "*://*", NULL};
static const char *const helpers[] = {"starter*", "squashfuse*", "fuse*", NULL};

const struct container_runtime apptainer_runtime = {.name = "apptainer",
                                                    .program = "apptainer",
                                                    .images = images,
                                                    .add_arguments = add_arguments,
                                                    .helpers = helpers};

const struct container_runtime singularity_runtime = {.name = "singularity",
                                                      .program = "singularity",
                                                      .images = images,
                                                      .add_arguments = add_arguments,
                                                      .helpers = helpers};
