/* What a job runs on a host besides its ranks: health_check, host_setup and the like. Their output
 * is shown only if they fail. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"
#include "util/strlist.h"

struct task {
    const char *name; /* for messages */
    const char *const *argv;
    const char *script; /* for the shell in `argv` to run, without showing it in ps; or NULL */
    const struct strlist *env;
    const uint64_t *limits;
    double time_limit;
    const char *time_limit_key;
    /* If set, a task that is cancelled may go on until the time that this returns. */
    double (*on_cancel)(void *owner);
    void *owner;
};

/* Runs the task to its end, or until `cancel` (or -1) is readable. Processes that a successful task
 * has put in the background live on, as descendants of this process. */
int task_run(const struct task *task, int cancel, struct error *error);

/* Waits until `fd` is readable, and meanwhile takes the output of those background processes.
 * Returns false if the deadline comes first. */
bool task_idle(int fd, double deadline);
