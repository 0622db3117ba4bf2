/* The processes of the job's `setup`. Bash runs below a process of its own, dlaunch-setup, which
 * inherits whatever bash leaves in the background, and kills it when dlaunch ends in any way. */
#pragma once

#include "util/error.h"

/* Runs bash in `folder`, with `output` as its stdout, and gives this process the limits that bash
 * ended with. Returns bash's exit code, or -1. Call it at most once. */
int setup_shell_run(char *const *argv, const char *folder, int output, double time_limit,
                    struct error *error);
