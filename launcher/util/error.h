/* A function that fails returns -1 or NULL, and writes why into its caller's `struct error`. */
#pragma once

#include <stdbool.h>

#include "util/alloc.h"
#include "util/exit_code.h"

/* The first line says what is wrong, with the numbers; indented lines say what to do next. */
struct error {
    int exit_code;
    bool located;     /* the text opens with file:line, so it needs no program name */
    int system_error; /* the errno value behind it, where a function promises that; otherwise 0 */
    char text[8192];
};

/* Both return -1, so that `return fail(...)` reads naturally. Arguments may point into `error`. */
int fail(struct error *error, int exit_code, const char *format, ...) PRINTF_LIKE(3);
int error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The caller frees it. */
char *error_first_line(const struct error *error);

/* Writes the error to stderr and returns its exit code. */
int error_print(const struct error *error);

/* Writes "dlaunch: warning: ..." to stderr. */
void warn_user(const char *format, ...) PRINTF_LIKE(1);

/* Writes "dlaunch: ..." to stderr. */
void tell_user(const char *format, ...) PRINTF_LIKE(1);

/* From now on, each of those messages is preceded by `wipe`, which may clear a terminal's line, and
 * names `subject` first. The texts are not copied. */
void speak_about(const char *wipe, const char *subject);

/* True when `fd` is a terminal that shows colour, and NO_COLOR is unset or empty. */
bool colour_wanted(int fd);

/* "" for one and "s" otherwise: printf("%d rank%s", n, plural(n)). */
const char *plural(long count);
