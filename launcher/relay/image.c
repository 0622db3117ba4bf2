#include "relay/image.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "containers/container.h"

static const char check_tmpdir[] =
    "[ -d \"$0\" ] && [ -w \"$0\" ] && exit\n"
    "echo \"env.TMPDIR is $0, but neither the host nor the image can write in that folder\"\n"
    "exit 1";

static int check_readable(const char *image, struct error *error)
{
    if (image[0] != '/' || access(image, R_OK) == 0)
        return 0;
    return fail(error, EXIT_INTERNAL,
                "cannot read the image %s: %s\n"
                "  it must be on every host; host_setup can copy it there",
                image, strerror(errno));
}

static const char *workdir_if_present(const struct briefing *briefing)
{
    return access(briefing->roles->workdir, X_OK) == 0 ? briefing->roles->workdir : NULL;
}

int image_find(const struct briefing *briefing, struct strlist *env, struct strlist *argv,
               struct error *error)
{
    const struct container_spec *spec = &briefing->container;
    if (check_readable(spec->image, error) < 0)
        return -1;
    return container_command_line(spec, workdir_if_present(briefing), env, argv, error);
}

int image_try(const struct briefing *briefing, struct task task, const char *tmpdir, int cancel,
              struct error *error)
{
    const struct container_spec *spec = &briefing->container;
    SCOPED(strlist) env = strlist_copy(task.env->items);
    SCOPED(strlist) argv = {0};
    if (check_readable(spec->image, error) < 0 ||
        container_first_command_line(spec, workdir_if_present(briefing),
                                     tmpdir ? check_tmpdir : ":", &env, &argv, error) < 0)
        return -1;
    STRLIST_ADD(&argv, tmpdir);
    AUTO_FREE char *name =
        xasprintf("%s, starting /bin/sh in %s,", basename(argv.items[0]), spec->image);
    task.env = &env;
    task.name = name;
    task.argv = (const char *const *)argv.items;
    return task_run(&task, cancel, error);
}

void image_clean_up(const struct briefing *briefing, struct task task)
{
    SCOPED(strlist) env = strlist_copy(task.env->items);
    SCOPED(strlist) argv = {0};
    if (!briefing->container.image || !container_cleanup_line(&briefing->container, &env, &argv))
        return;
    task.env = &env;
    task.name = "the removal of containers";
    task.argv = (const char *const *)argv.items;
    /* A container that stays on record does not change the job's result. */
    task_run(&task, -1, &(struct error){0});
}
