#include "containers/gpus.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

enum { CDI_FILE_LIMIT = 16 << 20 };

/* access() answers for device cgroups too. A missing file may yet be created on first use. */
static bool is_withheld(const char *device_file)
{
    return access(device_file, R_OK | W_OK) < 0 && errno != ENOENT;
}

static void find_nvidia(struct container_gpus *gpus)
{
    SCOPED(strlist) descriptions = paths_matching("/proc/driver/nvidia/gpus/*/information");
    bool some_are_withheld = false;
    for (int i = 0; i < descriptions.count; i++) {
        AUTO_FREE char *text = file_read_start(descriptions.items[i]);
        const char *uuid = text ? text_after(text, "GPU UUID:") : NULL;
        if (!uuid)
            continue;
        AUTO_FREE char *file = xasprintf("/dev/nvidia%d", number_after(text, "Device Minor:"));
        if (is_withheld(file))
            some_are_withheld = true;
        else
            strlist_add_owned(&gpus->nvidia_uuids, xstrndup(uuid, strcspn(uuid, " \t\n")));
    }
    gpus->has_nvidia = !some_are_withheld || gpus->nvidia_uuids.count > 0;
    if (!some_are_withheld)
        strlist_clear(&gpus->nvidia_uuids);
}

struct container_gpus container_gpus_find(const struct strlist *env)
{
    const char *mask = env_get(env, "CUDA_VISIBLE_DEVICES");
    struct container_gpus gpus = {.has_amd = access("/dev/kfd", F_OK) == 0,
                                  .are_expected =
                                      mask && !text_is_one_of(mask, NAMES("", "-1", "NoDevFiles"))};
    if (access("/dev/nvidiactl", F_OK) == 0)
        find_nvidia(&gpus);
    SCOPED(strlist) drm_files = paths_matching("/dev/dri/{card,renderD}*");
    for (int i = 0; i < drm_files.count; i++)
        if (!is_withheld(drm_files.items[i]))
            strlist_add(&gpus.drm_files, drm_files.items[i]);
    return gpus;
}

void container_gpus_clear(struct container_gpus *gpus)
{
    strlist_clear(&gpus->nvidia_uuids);
    strlist_clear(&gpus->drm_files);
}

bool container_gpus_have_cdi_file(void)
{
    SCOPED(strlist) files = paths_matching("{/etc,/var/run}/cdi/*.{yaml,json}");
    for (int i = 0; i < files.count; i++) {
        SCOPED(buffer) content = {0};
        file_read(files.items[i], CDI_FILE_LIMIT, &content, &(struct error){0});
        if (strstr(buffer_text(&content), "nvidia.com/gpu"))
            return true;
    }
    return false;
}

/* Enroot's hook adds these two folders to PATH. */
bool container_gpus_have_toolkit_program(const struct strlist *env)
{
    return program_is_installed("nvidia-container-cli", env_get(env, "PATH")) ||
           program_is_installed("nvidia-container-cli", "/usr/sbin:/sbin");
}
