/* Whole files and their paths. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "util/buffer.h"
#include "util/error.h"
#include "util/strlist.h"

/* Appends the file to `content`. One of more than `limit` bytes is refused, as EXIT_USAGE. */
int file_read(const char *path, size_t limit, struct buffer *content, struct error *error);

/* The first 64 KiB of a regular file, or NULL. The caller frees it. */
char *file_read_start(const char *path);

/* Calls `write` on a temporary file that then replaces `path`, so no reader sees half of it. */
int file_replace(const char *path, void (*write)(FILE *out, const void *subject),
                 const void *subject, struct error *error);

/* The same for a file that only its owner may read, from its first byte on. */
int file_replace_privately(const char *path, void (*write)(FILE *out, const void *subject),
                           const void *subject, struct error *error);

/* Writes a file that must not exist yet. A failure leaves no new file, and sets `system_error`. */
int file_create(const char *path, mode_t mode, const char *text, struct error *error);

/* A `write` for file_replace(), whose subject is a text. */
void file_write_text(FILE *out, const void *text);

/* A file in memory that holds `text`, and that no other user can open. The user's own processes
 * find it at `*path` until the returned descriptor is closed. The caller frees the path. Returns -1
 * with errno set. */
int file_in_memory(const char *text, char **path);

/* Appends what one read() gives to `content`, and returns what that read() returned. */
ssize_t read_into(int fd, struct buffer *content);

/* Writes all the bytes, waiting for room if need be. Returns -1 with errno set. */
int write_fully(int fd, const void *data, size_t length);

/* Moves text out of `pending` for as long as `fd` has room: whole lines, in pieces that a pipe
 * takes at once and unmixed. What cannot be written is dropped. */
void write_what_fits(int fd, struct buffer *pending);

bool path_is_folder(const char *path);

/* The paths that a shell pattern with braces matches; none if there are none. */
struct strlist paths_matching(const char *pattern);

bool file_is_same(const struct stat *one, const struct stat *other);

/* Like mkdir -p. */
int make_folders(const char *path, struct error *error);

/* `path` as seen from `folder`. The caller frees the result. */
char *path_join(const char *folder, const char *path);

/* A file of this installation, given relative to the folder of the running program. So a moved
 * installation keeps working. The caller frees the result, which is NULL if there is no such file.
 */
char *path_of_own_file(const char *relative);

/* `name` in one of this user's folders for dlaunch; NULL without a home. The caller frees it. */
#define USER_CACHE "XDG_CACHE_HOME", ".cache"
#define USER_CONFIG "XDG_CONFIG_HOME", ".config"
#define USER_STATE "XDG_STATE_HOME", ".local/state"
char *path_of_user_file(const char *variable, const char *in_home, const char *name);
