/* Charliecloud's ch-run. Its image is read-only, so it can mount only where that has a folder. */
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "containers/container.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

/* The one that holds `path`, among the folders that every image has and leaves empty; or NULL. */
static const char *empty_folder_above(const char *path)
{
    static const char *const folders[] = {"/tmp",   "/var/tmp", "/home", "/mnt",
                                          "/media", "/srv",     "/dev"};
    for (size_t i = 0; i < LENGTH_OF(folders); i++)
        if (text_starts_with(path, folders[i]) && strchr("/", path[strlen(folders[i])]))
            return folders[i];
    return NULL;
}

static int add_mount(const struct mount *mount, struct strlist *argv, struct error *error)
{
    if (mount->read_only)
        return fail(error, EXIT_USAGE,
                    "Charliecloud cannot mount %s read-only\n  leave :ro out of container.mounts",
                    mount->source);
    const char *above = mount->reason == MOUNT_ASKED ? NULL : empty_folder_above(mount->source);
    if (!above && mount->reason == MOUNT_HELPFUL)
        return 0;
    if (!above && container_refuse_characters(mount, ":", "Charliecloud", error) < 0)
        return -1;
    AUTO_FREE char *option = above ? xasprintf("--bind=%s", above)
                                   : xasprintf("--bind=%s:%s", mount->source, mount->target);
    strlist_add_once(argv, option);
    return 0;
}

/* What ch-image has built has its variables in a file, without which --set-env fails. Only a
 * container can look into a SquashFS image. */
#define BARE_NOTE ".no-variables"
static const char note_if_bare[] =
    "[ -e /ch/environment ] || echo bare >\"$scratch/" BARE_NOTE "\"";

static bool has_variables(const struct container *container)
{
    AUTO_FREE char *variables = path_join(container->image, "ch/environment");
    if (path_is_folder(container->image))
        return access(variables, F_OK) == 0;
    AUTO_FREE char *is_bare = container_read_note(container, BARE_NOTE);
    return !container->is_first && !is_bare;
}

static int add_arguments(const struct container *container, struct strlist *argv,
                         struct error *error)
{
    /* The widened mounts first, so that they hide none that the job asked for. */
    for (int asked = 0; asked < 2; asked++)
        for (int i = 0; i < container->mount_count; i++)
            if ((container->mounts[i].reason == MOUNT_ASKED) == asked &&
                add_mount(&container->mounts[i], argv, error) < 0)
                return -1;
    STRLIST_ADD(argv, "--unset-env=PATH", "--unset-env=LD_LIBRARY_PATH", "--unset-env=LD_PRELOAD");
    if (has_variables(container))
        strlist_add(argv, "--set-env");
    strlist_extend(argv, container->args->items);
    STRLIST_ADD(argv, container->image, "--");
    return 0;
}

/* ch-run cannot start without USER. */
static void mend_variables(struct strlist *env)
{
    const struct passwd *user = env_get(env, "USER") ? NULL : getpwuid(getuid());
    if (user)
        env_set(env, "USER", user->pw_name);
}

const struct container_runtime charliecloud_runtime = {
    .name = "charliecloud",
    .program = "ch-run",
    .images = NAMES("/*/", "/*.sqfs", "/*.squashfs"),
    .add_arguments = add_arguments,
    .first_script = note_if_bare,
    .mend_variables = mend_variables,
    .helpers = NAMES("ch-run"),
};
