/* Apptainer, and Singularity, whose command line it has kept. */
#include <unistd.h>

#include "containers/container.h"
#include "util/buffer.h"
#include "util/text.h"

/* Apptainer asks the registry at each start, even for an image that it has fetched. So the ranks
 * start the file that the host's first container came from. */
#define IMAGE_NOTE ".image"
static const char note_image[] =
    "printf %s \"$SINGULARITY_CONTAINER\" >\"$scratch/" IMAGE_NOTE "\"";

static void add_image(const struct container *container, struct strlist *argv)
{
    const char *image = container->image;
    bool is_fetched = image[0] != '/' && !text_starts_with(image, "instance://");
    AUTO_FREE char *file = is_fetched ? container_read_note(container, IMAGE_NOTE) : NULL;
    /* Without a cache, the file has gone with the first container. */
    strlist_add(argv, file && access(file, R_OK) == 0 ? file : image);
}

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
    if (container->gpus.has_nvidia)
        strlist_add(argv, "--nv");
    else if (container->gpus.has_amd)
        strlist_add(argv, "--rocm");
    FOR_EACH (mount, container->mounts, container->mount_count) {
        SCOPED(buffer) line = {0};
        buffer_add_text(&line, mount->read_only ? "type=bind,ro" : "type=bind");
        add_field(&line, "source", mount->source);
        add_field(&line, "destination", mount->target);
        STRLIST_ADD(argv, "--mount", buffer_text(&line));
    }
    strlist_extend(argv, container->args->items);
    add_image(container, argv);
    return 0;
}

static const char *const images[] = {"/!(*.sqsh)", "*://*", NULL};
static const char *const helpers[] = {"starter*", "squashfuse*", "fuse*", NULL};

const struct container_runtime apptainer_runtime = {.name = "apptainer",
                                                    .program = "apptainer",
                                                    .images = images,
                                                    .add_arguments = add_arguments,
                                                    .first_script = note_image,
                                                    .helpers = helpers};

const struct container_runtime singularity_runtime = {.name = "singularity",
                                                      .program = "singularity",
                                                      .images = images,
                                                      .add_arguments = add_arguments,
                                                      .first_script = note_image,
                                                      .helpers = helpers};
