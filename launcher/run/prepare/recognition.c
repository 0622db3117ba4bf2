#include "run/prepare/recognition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/program.h"
#include "util/siphash.h"

enum { BANNER_LIMIT = 1 << 20 };
static const double VERSION_TIME_LIMIT = 30;

static char *cache_entry(const char *folder, const char *program)
{
    struct stat status;
    if (!folder || stat(program, &status) < 0)
        return NULL;
    AUTO_FREE char *key = xasprintf("%s %jd %jd.%ld", program, (intmax_t)status.st_size,
                                    (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return xasprintf("%s/launcher-%016" PRIx64, folder,
                     siphash((uint64_t[2]){0}, key, strlen(key)));
}

static struct launcher *from_banner(const char *path, const char *banner)
{
    for (const struct flavour *const *flavour = flavours; *flavour; flavour++) {
        const char *version = (*flavour)->recognise ? (*flavour)->recognise(banner) : NULL;
        if (!version)
            continue;
        struct launcher *launcher = xcalloc(1, sizeof(*launcher));
        launcher->flavour = *flavour;
        launcher->path = xstrdup(path);
        launcher->version = xstrndup(version, strcspn(version, " \r\n"));
        launcher->major = number_after(launcher->version, "");
        return launcher;
    }
    return NULL;
}

struct launcher *launcher_identify(const char *path, struct error *error)
{
    AUTO_FREE char *folder = path_of_user_file(USER_CACHE, ".");
    AUTO_FREE char *entry = cache_entry(folder, path);
    struct error ignored; /* the cache only saves time */
    SCOPED(buffer) banner = {0};
    if (entry)
        file_read(entry, BANNER_LIMIT, &banner, &ignored);
    struct launcher *launcher = from_banner(path, buffer_text(&banner));
    if (launcher)
        return launcher;

    buffer_clear(&banner);
    struct program_call call = {.argv = (char *[]){(char *)path, "--version", NULL},
                                .time_limit = VERSION_TIME_LIMIT,
                                .out = &banner,
                                .err = &banner};
    if (program_run(&call, error) < 0)
        return NULL;
    const char *said = buffer_text(&banner);
    launcher = from_banner(path, said);
    if (!launcher)
        fail(error, EXIT_INTERNAL,
             "%s is no launcher that dlaunch knows: --version said \"%.*s\"\n"
             "  `dlaunch doctor` lists the launchers on this host",
             path, (int)strcspn(said, "\n"), said);
    else if (entry && make_folders(folder, &ignored) == 0)
        file_replace(entry, file_write_text, said, &ignored);
    return launcher;
}

struct launcher *launcher_of_fixed_program(const struct flavour *flavour)
{
    struct launcher *launcher = xcalloc(1, sizeof(*launcher));
    *launcher = (struct launcher){.flavour = flavour,
                                  .path = xstrdup(flavour->fixed_program),
                                  .version = xstrdup(PACKAGE_VERSION)};
    return launcher;
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    free(launcher->path);
    free(launcher->version);
    free(launcher);
}
