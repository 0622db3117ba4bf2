#include "containers/container.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

/* In the order in which `auto` tries them. */
static const struct container_runtime *const runtimes[] = {&apptainer_runtime, &singularity_runtime,
                                                           &enroot_runtime, &charliecloud_runtime,
                                                           &podman_runtime};

static bool takes(const struct container_runtime *runtime, const char *image)
{
    AUTO_FREE char *name = xasprintf("%s%s", image, path_is_folder(image) ? "/" : "");
    for (const char *const *pattern = runtime->images; *pattern; pattern++)
        if (fnmatch(*pattern, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return true;
    return false;
}

/* Adds the runtime's program to `argv`. With `if_absent`, one that this host lacks will do. */
static const struct container_runtime *choose(const struct container_spec *spec, const char *path,
                                              bool if_absent, struct strlist *argv,
                                              struct error *error)
{
    bool is_auto = strcasecmp(spec->runtime, "auto") == 0;
    SCOPED(strlist) sought = {0};
    for (size_t i = 0; i < LENGTH_OF(runtimes); i++) {
        const struct container_runtime *runtime = runtimes[i];
        bool is_program = strcmp(basename(spec->runtime), runtime->program) == 0;
        if (is_auto ? !takes(runtime, spec->image)
                    : !is_program && strcasecmp(spec->runtime, runtime->name) != 0)
            continue;
        const char *name = is_program ? spec->runtime : runtime->program;
        char *program = if_absent ? xstrdup(name) : program_find(name, path);
        if (program) {
            strlist_add_owned(argv, program);
            return runtime;
        }
        strlist_add(&sought, name);
    }
    AUTO_FREE char *names = strlist_join(&sought, " or ");
    if (sought.count > 0)
        fail(error, EXIT_INTERNAL,
             "cannot find %s to run the image %s\n"
             "  load its module in setup, or give its path as container.runtime",
             names, spec->image);
    else
        fail(error, EXIT_USAGE,
             "container.runtime is %s, which names no runtime for the image %s\n"
             "  choose apptainer, singularity, enroot, charliecloud or podman",
             spec->runtime, spec->image);
    return NULL;
}

static void container_clear(struct container *container)
{
    for (int i = 0; i < container->mount_count; i++) {
        free(container->mounts[i].source);
        free(container->mounts[i].target);
    }
    free(container->mounts);
    container_gpus_clear(&container->gpus);
}

/* Runtimes refuse a target that is named twice. */
static void add_mount(struct container *container, struct mount mount)
{
    for (int i = 0; i < container->mount_count; i++)
        if (strcmp(container->mounts[i].target, mount.target) == 0)
            return;
    mount.source = xstrdup(mount.source);
    mount.target = xstrdup(mount.target);
    *ARRAY_ADD(container->mounts, container->mount_count) = mount;
}

static void add_own_folder(struct container *container, const char *path, int reason)
{
    if (path && strcmp(path, "/") != 0 && (reason == MOUNT_NEEDED || path_is_folder(path)))
        add_mount(container, (struct mount){(char *)path, (char *)path, false, reason});
}

static int add_asked_mount(struct container *container, const char *text, struct error *error)
{
    SCOPED(strlist) parts = strlist_of_pieces(text, ":");
    const char *mode = parts.count > 2 ? parts.items[2] : "rw";
    if (parts.count > 3 || (strcasecmp(mode, "ro") != 0 && strcasecmp(mode, "rw") != 0))
        return fail(error, EXIT_USAGE,
                    "the mount %s is not SOURCE[:TARGET[:ro]]\n"
                    "  give a runtime's own options in container.args",
                    text);
    add_mount(container, (struct mount){parts.items[0], parts.items[parts.count > 1],
                                        strcasecmp(mode, "ro") == 0, MOUNT_ASKED});
    return 0;
}

/* A folder comes before those inside it, which it would otherwise hide. */
static int compare_targets(const void *a, const void *b)
{
    return strcmp(((const struct mount *)a)->target, ((const struct mount *)b)->target);
}

/* Where a rank's MPI library finds the launcher's sockets and files. */
static void add_launchers_folders(struct container *container, const struct strlist *env)
{
    add_own_folder(container, env_get(env, "TMPDIR"), MOUNT_HELPFUL);
    add_own_folder(container, env_get(env, "PMIX_SERVER_TMPDIR"), MOUNT_HELPFUL);
    const char *pals_spool = env_get(env, "PALS_SPOOL_DIR");
    if (pals_spool)
        add_own_folder(container, "/var/run/palsd", MOUNT_HELPFUL);
    add_own_folder(container, pals_spool, MOUNT_HELPFUL);
}

/* A runtime keeps its own files in these folders, and cannot start if this host lacks one. */
static void drop_unusable_folders(struct strlist *env)
{
    for (const char *const *name = NAMES("TMPDIR", "XDG_RUNTIME_DIR"); *name; name++) {
        const char *folder = env_get(env, *name);
        if (folder && access(folder, W_OK) < 0)
            env_unset(env, *name);
    }
}

enum purpose { FOR_RANK, FOR_FIRST_START, FOR_ABSENT_RUNTIME };

/* Returns the runtime, or NULL. */
static const struct container_runtime *build(const struct container_spec *spec, const char *workdir,
                                             enum purpose purpose, struct strlist *env,
                                             struct strlist *argv, struct error *error)
{
    drop_unusable_folders(env);
    const char *scratch = env_get(env, "DLAUNCH_SCRATCH");
    /* Before a run, there is no scratch folder yet. */
    SCOPED(container)
    container = {.image = spec->image,
                 .is_first = purpose == FOR_FIRST_START,
                 .args = &spec->args,
                 .scratch = scratch ? scratch : "/tmp/dlaunch-scratch-XXXXXX",
                 .env = env,
                 .has_pmi_fd = env_get(env, "PMI_FD") != NULL,
                 .gpus = container_gpus_find(env)};
    for (int i = 0; i < spec->mounts.count; i++)
        if (add_asked_mount(&container, spec->mounts.items[i], error) < 0)
            return NULL;
    add_own_folder(&container, workdir, MOUNT_NEEDED);
    add_own_folder(&container, container.scratch, MOUNT_NEEDED);
    add_launchers_folders(&container, env);
    if (container.mount_count > 1)
        qsort(container.mounts, (size_t)container.mount_count, sizeof(struct mount),
              compare_targets);
    const struct container_runtime *runtime =
        choose(spec, env_get(env, "PATH"), purpose == FOR_ABSENT_RUNTIME, argv, error);
    if (runtime && runtime->mend_variables)
        runtime->mend_variables(env);
    return runtime && runtime->add_arguments(&container, argv, error) == 0 ? runtime : NULL;
}

int container_command_line(const struct container_spec *spec, const char *workdir,
                           struct strlist *env, struct strlist *argv, struct error *error)
{
    return build(spec, workdir, FOR_RANK, env, argv, error) ? 0 : -1;
}

int container_first_command_line(const struct container_spec *spec, const char *workdir,
                                 const char *script, struct strlist *env, struct strlist *argv,
                                 struct error *error)
{
    const struct container_runtime *runtime =
        build(spec, workdir, FOR_FIRST_START, env, argv, error);
    const char *scratch = env_get(env, "DLAUNCH_SCRATCH");
    if (!runtime || (runtime->create_files && runtime->create_files(scratch, error) < 0))
        return -1;
    AUTO_FREE char *quoted = shell_quote(scratch);
    STRLIST_ADD(argv, "/bin/sh", "-c");
    strlist_addf(argv, "scratch=%s\n%s\n%s", quoted,
                 runtime->first_script ? runtime->first_script : "", script);
    return 0;
}

bool container_cleanup_line(const struct container_spec *spec, struct strlist *env,
                            struct strlist *argv)
{
    SCOPED(strlist) program = {0};
    const struct container_runtime *runtime =
        choose(spec, env_get(env, "PATH"), false, &program, &(struct error){0});
    if (!runtime || !runtime->cleanup_script)
        return false;
    drop_unusable_folders(env);
    STRLIST_ADD(argv, "/bin/sh", "-c", runtime->cleanup_script, program.items[0]);
    return true;
}

char *container_read_note(const struct container *container, const char *name)
{
    AUTO_FREE char *path = path_join(container->scratch, name);
    return file_read_start(path);
}

int container_print(FILE *out, const struct job *job, const struct strlist *env,
                    struct error *error)
{
    if (!job->container.image)
        return 0;
    SCOPED(strlist) argv = {0};
    SCOPED(strlist) mended = strlist_copy(env->items);
    /* A login host may lack the runtime that the others have. */
    const char *workdir = job->roles->workdir;
    if (!build(&job->container, workdir, FOR_RANK, &mended, &argv, error) &&
        (argv.count > 0 ||
         !build(&job->container, workdir, FOR_ABSENT_RUNTIME, &mended, &argv, error)))
        return -1;
    AUTO_FREE char *line = shell_join(&argv);
    fprintf(out, "\nEach rank's command runs in:\n  %s\n", line);
    return 0;
}

bool container_is_helper(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(runtimes); i++)
        if (text_matches_any(name, runtimes[i]->helpers))
            return true;
    return false;
}

int container_refuse_characters(const struct mount *mount, const char *characters,
                                const char *runtime, struct error *error)
{
    const char *path = strpbrk(mount->source, characters) ? mount->source : mount->target;
    const char *found = strpbrk(path, characters);
    if (!found)
        return 0;
    return fail(error, EXIT_USAGE,
                "%s cannot mount %s, because of its \"%c\"\n"
                "  use a folder whose path does not have that character",
                runtime, path, *found);
}

const char *const container_host_variables[] = {"OPAL_PREFIX", NULL};

/* Each rank has a user namespace of its own, unless the runtime is privileged. From there it may
 * not read a peer's memory or descriptors, so MPI must copy through /dev/shm. */
#define DEFAULT(name, value) "  export " name "=\"${" name "-" value "}\"\n"
/* clang-format off */
const char container_library_settings[] =
    /* The other stores of PMIx need the same version inside and outside. */
    DEFAULT("PMIX_MCA_gds", "hash")
    "read -r _ _ dlaunch_users </proc/self/uid_map\n"
    "if [ \"$dlaunch_users\" != 4294967295 ]; then\n"
    DEFAULT("OMPI_MCA_btl_vader_single_copy_mechanism", "none")
    DEFAULT("OMPI_MCA_smsc", "^cma")
    DEFAULT("FI_SHM_DISABLE_CMA", "1")
    DEFAULT("UCX_POSIX_USE_PROC_LINK", "n")
    DEFAULT("UCX_TLS", "^cma")
    DEFAULT("MPIR_CVAR_CH4_CMA_ENABLE", "0")
    "fi\n"
    /* Apptainer puts the GPU's driver here. The job's own LD_LIBRARY_PATH must not hide it. */
    "case :${LD_LIBRARY_PATH-}: in *:/.singularity.d/libs:*|::) ;; *)\n"
    "  [ ! -d /.singularity.d/libs ] || LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/.singularity.d/libs\n"
    "esac\n";
/* clang-format on */
