#include "relay/image.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "containers/container.h"
#include "util/env.h"
#include "util/file.h"

static const char check_tmpdir[] =
    "[ -d \"$0\" ] && [ -w \"$0\" ] && exit\n"
    "echo \"env.TMPDIR is $0, but neither the host nor the image can write in that folder\"\n"
    "exit 1";

int image_find(const struct briefing *briefing, struct strlist *env, struct strlist *argv,
               struct error *error)
{
    const struct container_spec *spec = &briefing->container;
    if (spec->image[0] == '/' && access(spec->image, R_OK) < 0)
        return fail(error, EXIT_INTERNAL,
                    "cannot read the image %s: %s\n"
                    "  it must be on every host; host_setup can copy it there",
                    spec->image, strerror(errno));
    const char *workdir = briefing->roles->workdir;
    return container_command_line(spec, access(workdir, X_OK) == 0 ? workdir : NULL, env, argv,
                                  error);
}

int image_try(const struct briefing *briefing, struct task task, const char *tmpdir, int cancel,
              struct error *error)
{
    SCOPED(strlist) env = strlist_copy(task.env->items);
    AUTO_FREE char *entry = path_join(env_get(&env, "DLAUNCH_SCRATCH"), CONTAINER_PLAIN_ENTRY);
    SCOPED(strlist) argv = {0};
    if (file_create_privately(entry, "exec \"$@\"\n", error) < 0 ||
        image_find(briefing, &env, &argv, error) < 0)
        return -1;
    STRLIST_ADD(&argv, "/bin/sh", "-c", tmpdir ? check_tmpdir : ":", tmpdir);
    AUTO_FREE char *name = xasprintf("%s, starting /bin/sh in %s,", basename(argv.items[0]),
                                     briefing->container.image);
    task.env = &env;
    task.name = name;
    task.argv = (const char *const *)argv.items;
    return task_run(&task, cancel, error);
}
