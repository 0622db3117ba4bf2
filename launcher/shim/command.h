/* A rank's command: what to execute for it. */
#pragma once

#include <sys/types.h>

#include "spec/job.h"

struct rank_command {
    char *path;
    struct strlist argv;
    bool compound;         /* a shell stays between the shim and the program */
    bool looks_in_workdir; /* for a program that is not on PATH, as launchers do */
    bool in_image;         /* so its programs are not to be looked for on the host */
    char *mark; /* a NAME=VALUE that only the processes inside its container have; or NULL */
    int pmi_fd; /* to become CONTAINER_PMI_FD; or 0 */
    const uint64_t *limits; /* for it alone, since they may be too low for the shim; or NULL */
    pid_t tracer;           /* under Yama, it and its children may read the stack; or 0 */
};

/* Decides what to execute for `role`, from the current folder and the PATH of `env`. Fails with
 * EXIT_NOT_FOUND or EXIT_NOT_RUNNABLE. */
int rank_command_resolve(struct rank_command *command, const struct role *role,
                         const struct strlist *env, struct error *error);
void rank_command_clear(struct rank_command *command);

/* Puts the job's wrapper, such as a profiler, before `command`, if `rank` is among the chosen. */
int rank_command_wrap(struct rank_command *command, const struct wrap_spec *wrap, int rank,
                      const struct strlist *env, struct error *error);
