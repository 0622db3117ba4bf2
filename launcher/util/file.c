#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024 };

ssize_t read_into(int fd, struct buffer *content)
{
    ssize_t length = read(fd, buffer_reserve(content, READ_SIZE), READ_SIZE);
    buffer_commit(content, length > 0 ? (size_t)length : 0);
    return length;
}

int file_read(const char *path, size_t limit, struct buffer *content, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (size_t total = 0; fd >= 0;) {
        ssize_t length = read_into(fd, content);
        if (length < 0)
            break;
        if (length == 0)
            return 0;
        total += (size_t)length;
        if (total > limit)
            return fail(error, EXIT_USAGE, "%s is larger than the limit of %zu MiB", path,
                        limit >> 20);
    }
    return fail(error, EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
}

char *file_read_start(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = xcalloc(READ_SIZE + 1, 1);
    return fd >= 0 && read(fd, text, READ_SIZE) > 0 ? TAKE(text) : NULL;
}

static int write_stream(FILE *out, void (*write)(FILE *, const void *), const void *subject)
{
    if (!out)
        return -1;
    write(out, subject);
    bool failed = ferror(out);
    return fclose(out) != 0 || failed ? -1 : 0;
}

static int replace(const char *path, mode_t mode, void (*write)(FILE *, const void *),
                   const void *subject, struct error *error)
{
    struct stat status;
    /* A device or a pipe, such as /dev/stdout, must not be renamed over. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        if (write_stream(fopen(path, "we"), write, subject) == 0)
            return 0;
        return fail(error, EXIT_INTERNAL, "cannot write %s: %s", path, strerror(errno));
    }
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    AUTO_FREE char *temporary = xasprintf("%s.%d.tmp", target, getpid());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0 && write_stream(fdopen(fd, "w"), write, subject) == 0 &&
        rename(temporary, target) == 0)
        return 0;
    fail(error, EXIT_INTERNAL, "cannot write %s: %s", path, strerror(errno));
    unlink(temporary);
    return -1;
}

int file_replace(const char *path, void (*write)(FILE *out, const void *subject),
                 const void *subject, struct error *error)
{
    return replace(path, 0666, write, subject, error);
}

int file_replace_privately(const char *path, void (*write)(FILE *out, const void *subject),
                           const void *subject, struct error *error)
{
    return replace(path, 0600, write, subject, error);
}

int file_create(const char *path, mode_t mode, const char *text, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool is_created = fd >= 0;
    if (is_created && write_fully(fd, text, strlen(text)) == 0 && close(take_fd(&fd)) == 0)
        return 0;
    int reason = errno;
    if (is_created)
        unlink(path);
    fail(error, EXIT_INTERNAL, "cannot write %s: %s", path, strerror(reason));
    error->system_error = reason;
    return -1;
}

void file_write_text(FILE *out, const void *text)
{
    fputs(text, out);
}

int file_in_memory(const char *text, char **path)
{
    AUTO_CLOSE int fd = memfd_create("dlaunch", MFD_CLOEXEC);
    if (fd < 0 || write_fully(fd, text, strlen(text)) < 0)
        return -1;
    *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
    return take_fd(&fd);
}

int write_fully(int fd, const void *data, size_t length)
{
    const char *rest = data;
    while (length > 0) {
        ssize_t written = write(fd, rest, length);
        if (written >= 0) {
            rest += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

void write_what_fits(int fd, struct buffer *pending)
{
    while (pending->length > 0 && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) != 0) {
        size_t length = pending->length < PIPE_BUF ? pending->length : PIPE_BUF;
        const char *newline = memrchr(pending->data, '\n', length);
        length = newline ? (size_t)(newline + 1 - pending->data) : length;
        write_fully(fd, pending->data, length);
        buffer_consume(pending, length);
    }
}

struct strlist paths_matching(const char *pattern)
{
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return (struct strlist){0};
    struct strlist paths = strlist_copy(found.gl_pathv);
    globfree(&found);
    return paths;
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

int make_folders(const char *path, struct error *error)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));
        if (mkdir(folder, 0777) < 0 && errno != EEXIST)
            return fail(error, EXIT_INTERNAL, "cannot create %s: %s", folder, strerror(errno));
    }
    return 0;
}

char *path_join(const char *folder, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

char *path_of_own_file(const char *relative)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return NULL;
    AUTO_FREE char *path = path_join(dirname(program), relative);
    return realpath(path, NULL);
}

char *path_of_user_file(const char *variable, const char *in_home, const char *name)
{
    const char *folder = getenv(variable);
    const char *home = getenv("HOME");
    if (folder && folder[0] == '/')
        return xasprintf("%s/dlaunch/%s", folder, name);
    return home && home[0] == '/' ? xasprintf("%s/%s/dlaunch/%s", home, in_home, name) : NULL;
}
