#include "run/prepare/launcher_choice.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "importers/importer.h"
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
        const char *version = flavour_find_version(*flavour, banner);
        if (!version)
            continue;
        struct launcher *launcher = NEW(launcher, .flavour = *flavour, .path = xstrdup(path));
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
             "%s is not a launcher that dlaunch knows: --version said \"%.*s\"\n"
             "  `dlaunch doctor` lists the launchers on this host",
             path, (int)strcspn(said, "\n"), said);
    else if (entry && make_folders(folder, &ignored) == 0)
        file_replace(entry, file_write_text, said, &ignored);
    return launcher;
}

static struct launcher *launcher_of_fixed_program(const struct flavour *flavour)
{
    return NEW(launcher, .flavour = flavour, .path = xstrdup(flavour->fixed_program),
               .version = xstrdup(PACKAGE_VERSION));
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    free(launcher->path);
    free(launcher->version);
    free(launcher);
}

static void add_programs(const char *folder, const char *const *names, struct strlist *paths)
{
    for (; names && *names; names++) {
        AUTO_FREE char *path = path_join(folder, *names);
        if (access(path, X_OK) == 0)
            strlist_add_once(paths, path);
    }
}

/* Those that need a scheduler come last, wherever they are on PATH. */
static void add_from_path(bool needing_scheduler, struct strlist *paths)
{
    SCOPED(strlist) folders = strlist_of_pieces(getenv("PATH") ? getenv("PATH") : "", ":");
    for (int i = 0; i < folders.count; i++)
        for (const struct flavour *const *flavour = flavours; *flavour; flavour++)
            if (((*flavour)->scheduler != NULL) == needing_scheduler)
                add_programs(folders.items[i], (*flavour)->programs, paths);
}

void launcher_list_candidates(struct strlist *paths)
{
    add_from_path(false, paths);
    add_from_path(true, paths);
}

/* PREFIX/lib/libmpi.so, or one folder deeper, belongs with PREFIX/bin. */
static void add_beside_library(const struct mpi_library *library, struct strlist *paths)
{
    AUTO_FREE char *path = library->kind ? xstrdup(library->path) : NULL;
    if (!path || path[0] != '/')
        return;
    char *folder = dirname(path);
    for (int depth = 0; depth < 2; depth++) {
        folder = dirname(folder);
        AUTO_FREE char *programs = path_join(folder, "bin");
        AUTO_FREE char *resolved = realpath(programs, NULL);
        if (resolved)
            add_programs(resolved, flavour_named(library->kind->launcher)->programs, paths);
    }
}

static bool works_in(const struct flavour *flavour, const struct allocation *allocation)
{
    return !flavour->scheduler ||
           (allocation->scheduler && strcmp(allocation->scheduler->name, flavour->scheduler) == 0);
}

static bool suits(const struct launcher *launcher, const struct mpi_library *library)
{
    return !library->kind || !launcher->flavour->can_start ||
           launcher->flavour->can_start(launcher, library);
}

/* The first of the flavour `wanted` (or of any) that suits the library; else the first at all. */
static struct launcher *search(const struct flavour *wanted, const struct mpi_library *library,
                               const struct allocation *allocation, struct error *error)
{
    if (wanted && wanted->fixed_program)
        return launcher_of_fixed_program(wanted);
    SCOPED(strlist) paths = {0};
    add_beside_library(library, &paths);
    launcher_list_candidates(&paths);
    AUTO(launcher) *unsuited = NULL;
    for (int i = 0; i < paths.count; i++) {
        const struct flavour *namesake = flavour_named(strrchr(paths.items[i], '/') + 1);
        if (namesake && !works_in(namesake, allocation))
            continue;
        AUTO(launcher) *launcher = launcher_identify(paths.items[i], error);
        if (!launcher || (wanted && launcher->flavour != wanted))
            continue;
        if (suits(launcher, library))
            return TAKE(launcher);
        if (!unsuited)
            unsuited = TAKE(launcher);
    }
    if (!unsuited)
        fail(error, EXIT_INTERNAL,
             "no launcher%s%s was found on PATH\n"
             "  install or load an MPI, or give the path of its mpirun with --launcher",
             wanted ? " of " : "", wanted ? wanted->title : "");
    return TAKE(unsuited);
}

/* An mpirun would leave some allocations by ssh, and so escape what they have granted. */
static struct launcher *search_all(const struct mpi_library *library,
                                   const struct allocation *allocation, struct error *error)
{
    for (const struct flavour *const *flavour = flavours; *flavour; flavour++) {
        if (!(*flavour)->is_preferred || !works_in(*flavour, allocation) || allocation->stays_here)
            continue;
        AUTO(launcher) *launcher = search(*flavour, library, allocation, error);
        if (launcher && suits(launcher, library))
            return TAKE(launcher);
    }
    struct launcher *found = search(NULL, library, allocation, error);
    bool needs_mpi = library->kind && !library->guessed;
    if (found && !needs_mpi && allocation->stays_here && found->flavour->scheduler)
        launcher_destroy(TAKE(found));
    return found || needs_mpi ? found : launcher_of_fixed_program(&local_flavour);
}

static struct launcher *named_program(const char *name, struct error *error)
{
    AUTO_FREE char *path = program_find(name, getenv("PATH"));
    if (path)
        return launcher_identify(path, error);
    SCOPED(buffer) names = {0};
    for (const struct flavour *const *flavour = flavours; *flavour; flavour++)
        buffer_printf(&names, "%s, ", (*flavour)->name);
    fail(error, EXIT_INTERNAL,
         "launcher %s was not found, or cannot be run\n  a launcher is auto, %sor a program's path",
         name, buffer_text(&names));
    return NULL;
}

static int refuse_mismatch(const struct launcher *launcher, const struct mpi_library *library,
                           struct error *error)
{
    AUTO_FREE char *described = mpi_library_describe(library);
    return fail(error, EXIT_USAGE,
                "the command is linked to %s, but the launcher is %s %s (%s): every process "
                "would run as rank 0 of 1\n"
                "  give that library's launcher with --launcher, or set launcher.allow_mismatch",
                described, launcher->flavour->title, launcher->version, launcher->path);
}

static int check_allocation(const struct flavour *flavour, const struct allocation *allocation,
                            struct error *error)
{
    if (works_in(flavour, allocation))
        return 0;
    return fail(error, EXIT_USAGE,
                "%s works only inside a %s allocation\n  get one, or use `dlaunch submit`",
                flavour->name, flavour->scheduler);
}

static void forget_kind(struct mpi_library *library)
{
    mpi_library_clear(library);
    *library = (struct mpi_library){.calls = library->calls};
}

/* Other programs are not asked for their version: that might start somebody's job script. A library
 * that does not suit the launcher is left to the shims, which see whether it is really started. */
static struct launcher *launcher_of_line(char *const *words, struct mpi_library *library,
                                         struct error *error)
{
    AUTO_FREE char *path = program_find(words[0], getenv("PATH"));
    if (!words_name_launcher(words)) {
        fail(error, EXIT_USAGE,
             "the line must begin with mpirun, mpiexec, srun or flux run, and not %.200s\n  inside "
             "a script or another launcher, put dlaunch-shim before the program",
             words[0]);
        return NULL;
    }
    if (!path) {
        fail(error, EXIT_NOT_FOUND, "cannot run the launcher %.200s: %s", words[0],
             strerror(errno));
        return NULL;
    }
    struct launcher *launcher = launcher_identify(path, error);
    if (launcher && !suits(launcher, library))
        forget_kind(library);
    return launcher;
}

/* A scheduler's launcher would leave this step for a new one. It stays the choice only if nothing
 * else can start the program. */
static void prefer_launcher_of_this_host(struct launcher **launcher,
                                         const struct mpi_library *library,
                                         const struct allocation *allocation)
{
    AUTO(launcher) *other = search_all(library, allocation, &(struct error){0});
    if (!other || !suits(other, library))
        return;
    launcher_destroy(*launcher);
    *launcher = TAKE(other);
}

struct launcher *launcher_choose(const struct launcher_spec *spec, struct mpi_library *library,
                                 const struct allocation *allocation, struct error *error)
{
    if (spec->line.count > 0)
        return launcher_of_line(spec->line.items, library, error);
    const struct flavour *wanted = flavour_named(spec->name);
    if (wanted && check_allocation(wanted, allocation, error) < 0)
        return NULL;
    AUTO(launcher) *launcher = wanted ? search(wanted, library, allocation, error)
                               : strcasecmp(spec->name, "auto") == 0
                                   ? search_all(library, allocation, error)
                                   : named_program(spec->name, error);
    if (!launcher || check_allocation(launcher->flavour, allocation, error) < 0)
        return NULL;
    if (allocation->stays_here && launcher->flavour->scheduler && spec->args.count == 0)
        prefer_launcher_of_this_host(&launcher, library, allocation);
    if (!suits(launcher, library) && library->guessed) {
        forget_kind(library);
    } else if (!suits(launcher, library) && !spec->allow_mismatch) {
        refuse_mismatch(launcher, library, error);
        return NULL;
    }
    return TAKE(launcher);
}
