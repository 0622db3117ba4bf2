/* Finding other programs, and asking them short questions. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

/* Looks for `name` as a shell would, along `search_path` (NULL for the system's default). The
 * caller frees the result. NULL comes with errno: ENOENT, or why the file found cannot be run. */
char *program_find(const char *name, const char *search_path);
bool program_is_installed(const char *name, const char *search_path);

struct program_call {
    char *const *argv;  /* argv[0] is looked for on PATH */
    char *const *env;   /* NULL for this process's own */
    const char *input;  /* NULL for none */
    double time_limit;  /* in seconds, or NEVER */
    struct buffer *out; /* gathers stdout */
    struct buffer *err; /* gathers stderr; may be the same as `out` */
};

/* Runs a program to its end and returns its exit code, or -1 if it did not start or end in time. */
int program_run(const struct program_call *call, struct error *error);

/* The code that a shell would show for a wait() status. */
int exit_code_of(int wait_status);
