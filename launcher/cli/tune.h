/* What `plan --tune` and `submit --tune` share with `dlaunch tune`. */
#pragma once

#include "cli/command.h"
#include "tune/run_tune.h"

/* The flags that `submit --tune` hands on. */
/* clang-format off */
#define TUNE_FLAGS \
    {"output", "FILE", "Where the winner's job file goes. It must not exist yet."}, \
    {"best", "WHICH", "What wins: the lowest or highest result, or the shortest time."}, \
    {"budget", "TIME", "End the tuning after this long, with the best candidate so far."}, \
    {"all", NULL, "Also run the candidates that are unlikely to win."}, \
    {"scaling", NULL, "Then run the winner on 1, 2, 4... hosts."}
/* clang-format on */

/* Fails if the flags are wrong, or if the job cannot be tuned. */
int tune_read_options(const struct invocation *invocation, struct tune_options *options,
                      struct error *error);

/* Lists the candidates. */
int plan_tuning(const struct invocation *invocation, struct error *error);
