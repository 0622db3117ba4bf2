/* Container runtimes. Each only says how to start a program in an image with some folders mounted,
 * on the host's network and shared memory. The rest is the same for all: see shim/container.c. */
#pragma once

#include <stdio.h>

#include "spec/job.h"

/* Where a rank in a container finds the launcher's PMI connection. */
enum { CONTAINER_PMI_FD = 3 };

/* A script in the scratch folder that only runs its arguments. */
#define CONTAINER_PLAIN_ENTRY ".entry.sh"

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
    char *plain_entry; /* see CONTAINER_PLAIN_ENTRY */
    bool has_pmi_fd;
    bool has_nvidia_gpus, has_amd_gpus;
};

struct container_runtime {
    const char *name;
    const char *program;
    const char *const *images; /* shell patterns; that of a folder ends in a slash */
    /* Adds what comes between `program` and the command. */
    int (*add_arguments)(const struct container *container, struct strlist *argv,
                         struct error *error);

    /* The rest is optional. */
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
