/* Text that a person wrote, and errors that point into it. */
#pragma once

#include "util/error.h"

/* A file, or one flag of the command line. */
struct source {
    char *name;   /* the path as it was given, or the flag */
    char *text;   /* a file's, with \n ending its lines; NULL for a flag */
    char *folder; /* from which its paths count, once source_fix_folder() has settled that */
};

struct location {
    const struct source *source;
    int line, column; /* from 0, in characters */
};

/* Both take the bytes as editors save them: UTF-8 or UTF-16, any byte-order mark, any line ends. */
struct source *source_read(const char *path, size_t size_limit, struct error *error);
struct source *source_decode(const char *name, const char *bytes, size_t length,
                             struct error *error);

struct source *source_of_flag(const char *flag);
void source_destroy(struct source *source);
DEFINE_AUTO(source)

/* The place of the byte at `offset` in a file's text. */
struct location source_locate(const struct source *source, size_t offset);

/* The text from the start of that line on. */
const char *source_line(struct location location);

/* Makes absolute a path that was written in `source`: from a file's folder, or from the current one
 * for a flag or a pipe. A leading ~/ is the home folder. The caller frees the result. */
char *source_resolve_path(const struct source *source, const char *path, struct error *error);

/* From now on, its paths mean the same from any folder and on any host. */
int source_fix_folder(struct source *source, struct error *error);

/* Opens the error with its place, and shows the line there with a caret. Both return -1. */
int error_locate(struct error *error, struct location location);
int fail_at(struct error *error, struct location location, const char *format, ...) PRINTF_LIKE(3);
