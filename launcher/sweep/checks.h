/* What a single job may do, but the variants of a sweep may not: share a file or a port. */
#pragma once

#include "spec/sweep.h"

int sweep_check(const struct sweep *sweep, struct error *error);

/* Refuses a stdin that holds data, since no variant would get it. */
int sweep_check_stdin(const struct sweep *sweep, const char *job_file, struct error *error);
bool stdin_holds_input(const struct job *job, const char *job_file);
