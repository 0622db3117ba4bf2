/* Container runtimes. Each only says how to start a program in an image with some folders mounted,
 * on the host's network and shared memory. The rest is the same for all: see shim/container.c. */
#pragma once

#include <stdio.h>

#include "containers/gpus.h"
#include "spec/job.h"

/* Where a rank in a container finds the launcher's PMI connection. */
enum { CONTAINER_PMI_FD = 3 };

struct mount {
    char *source, *target;
    bool read_only;
    enum {
        MOUNT_ASKED,   /* by container.mounts */
        MOUNT_NEEDED,  /* the working directory or the scratch folder, under its own name */
        MOUNT_HELPFUL, /* a folder of the launcher's, likewise */
    } reason;
};

struct container {
    const char *image;
    const struct strlist *args;
    struct mount *mounts;
    int mount_count;
    const char *scratch;
    const struct strlist *env; /* the runtime's */
    bool is_first;             /* of the host: see first_script */
    bool has_pmi_fd;
    struct container_gpus gpus;
};

struct container_runtime {
    const char *name;
    const char *program;
    const char *const *images; /* shell patterns; that of a folder ends in a slash */
    /* Adds what comes between `program` and the command. */
    int (*add_arguments)(const struct container *container, struct strlist *argv,
                         struct error *error);

    /* The rest is optional. */
    int (*create_files)(const char *scratch, struct error *error); /* that its arguments name */
    /* Shell lines for the host's first container. They may leave notes in the folder $scratch. */
    const char *first_script;
    /* Shell lines for the host, after its last rank. $0 is the runtime's program. */
    const char *cleanup_script;
    void (*mend_variables)(struct strlist *env); /* adds those without which it cannot start */
    const char *const *helpers; /* patterns for its programs that stay beside a rank's */
};

extern const struct container_runtime apptainer_runtime, singularity_runtime, charliecloud_runtime,
    enroot_runtime, podman_runtime;

/* Adds all that comes before the command. The runtime is looked for on the PATH of `env`, which
 * also names the scratch folder and the launcher's connection. `workdir` may be NULL. `env` is
 * changed where the runtime could not start with it. */
int container_command_line(const struct container_spec *spec, const char *workdir,
                           struct strlist *env, struct strlist *argv, struct error *error);

/* The same for the host's first container, whose command is the shell `script`. The others rely on
 * the files that this leaves in the scratch folder. */
int container_first_command_line(const struct container_spec *spec, const char *workdir,
                                 const char *script, struct strlist *env, struct strlist *argv,
                                 struct error *error);

/* Adds the command that removes what killed containers have left on this host. Returns false if
 * the runtime needs none. */
bool container_cleanup_line(const struct container_spec *spec, struct strlist *env,
                            struct strlist *argv);

/* What first_script has written to the file `name`, or NULL. The caller frees it. */
char *container_read_note(const struct container *container, const char *name);

/* For `plan`: shows that line, if the job has a container. */
int container_print(FILE *out, const struct job *job, const struct strlist *env,
                    struct error *error);

/* Whether a program of that file name belongs to a runtime, and is therefore no rank's own. */
bool container_is_helper(const char *name);

/* For a runtime that splits its options at them: fails if a mount has any of the `characters`. */
int container_refuse_characters(const struct mount *mount, const char *characters,
                                const char *runtime, struct error *error);

/* Variables that would lead the MPI library in an image to the host's files. */
extern const char *const container_host_variables[];

/* Shell lines, run inside, that let MPI libraries reach their peers, and others the GPUs. */
extern const char container_library_settings[];
