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
    free(container->plain_entry);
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

static int build(const struct container_spec *spec, const char *workdir, bool if_absent,
                 struct strlist *env, struct strlist *argv, struct error *error)
{
    /* A runtime keeps its own files in TMPDIR, and cannot start if this host lacks the folder. */
    const char *tmpdir = env_get(env, "TMPDIR");
    if (tmpdir && access(tmpdir, W_OK) < 0)
        env_unset(env, "TMPDIR");
    /* Before a run, there is no scratch folder yet. */
    const char *scratch = env_get(env, "DLAUNCH_SCRATCH");
    scratch = scratch ? scratch : "/tmp/dlaunch-scratch-XXXXXX";
    SCOPED(container)
    container = {.image = spec->image,
                 .args = &spec->args,
                 .plain_entry = xasprintf("%s/" CONTAINER_PLAIN_ENTRY, scratch),
                 .has_pmi_fd = env_get(env, "PMI_FD") != NULL,
                 .has_nvidia_gpus = access("/dev/nvidiactl", F_OK) == 0,
                 .has_amd_gpus = access("/dev/kfd", F_OK) == 0};
    for (int i = 0; i < spec->mounts.count; i++)
        if (add_asked_mount(&container, spec->mounts.items[i], error) < 0)
            return -1;
    add_own_folder(&container, workdir, MOUNT_NEEDED);
    add_own_folder(&container, scratch, MOUNT_NEEDED);
    add_own_folder(&container, env_get(env, "TMPDIR"), MOUNT_HELPFUL);
    add_own_folder(&container, env_get(env, "PMIX_SERVER_TMPDIR"), MOUNT_HELPFUL);
    if (container.mount_count > 1)
        qsort(container.mounts, (size_t)container.mount_count, sizeof(struct mount),
              compare_targets);
    const struct container_runtime *runtime =
        choose(spec, env_get(env, "PATH"), if_absent, argv, error);
    if (runtime && runtime->mend_variables)
        runtime->mend_variables(env);
    return runtime ? runtime->add_arguments(&container, argv, error) : -1;
}

int container_command_line(const struct container_spec *spec, const char *workdir,
                           struct strlist *env, struct strlist *argv, struct error *error)
{
    return build(spec, workdir, false, env, argv, error);
}

int container_print(FILE *out, const struct job *job, const struct strlist *env,
                    struct error *error)
{
    if (!job->container.image)
        return 0;
    SCOPED(strlist) argv = {0};
    SCOPED(strlist) mended = strlist_copy(env->items);
    /* A login host may lack the runtime that the others have. */
    for (int if_absent = 0;
         build(&job->container, job->roles->workdir, if_absent, &mended, &argv, error) < 0;
         if_absent++)
        if (if_absent || argv.count > 0)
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
                "%s cannot mount %s, because of its \"%c\"\n  use a folder with a plainer name",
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
