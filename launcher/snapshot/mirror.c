#include "snapshot/mirror.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/code.h"
#include "snapshot/links.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

/* Python's compiled files belong to the sources beside them, so they are neither linked nor moved.
 */
#define PYTHON_CACHE "__pycache__"

enum { COPY_SIZE = 1 << 30 };

static struct strlist list_entries(const char *folder)
{
    struct strlist names = {0};
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (!text_is_one_of(entry->d_name, NAMES(".", "..")))
            strlist_add(&names, entry->d_name);
    if (entries)
        closedir(entries);
    return names;
}

static int copy_link(const char *from, const char *to, struct error *error)
{
    char target[PATH_MAX] = "";
    if (readlink(from, target, sizeof(target) - 1) < 0 || symlink(target, to) < 0)
        return fail(error, EXIT_INTERNAL, "cannot write %s: %s", to, strerror(errno));
    return 0;
}

static bool is_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

int mirror_copy_file(const char *from, const char *to, struct error *error)
{
    AUTO_FREE char *folder = xstrdup(to);
    if (make_folders(dirname(folder), error) < 0)
        return -1;
    struct stat status;
    if (is_link(from) && (stat(from, &status) < 0 || S_ISDIR(status.st_mode)))
        return copy_link(from, to, error);
    AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0 || fstat(source, &status) < 0)
        return fail(error, EXIT_INTERNAL, "cannot read %s: %s", from, strerror(errno));
    AUTO_CLOSE int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = copy;
    while (copied >= 0 && (copied = sendfile(copy, source, NULL, COPY_SIZE)) > 0)
        continue;
    if (copied < 0 || fchmod(copy, status.st_mode & ACCESSPERMS) < 0 ||
        futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 ||
        close(take_fd(&copy)) < 0)
        return fail(error, EXIT_INTERNAL, "cannot write %s: %s", to, strerror(errno));
    return 0;
}

static void link_entries(const char *mirror, const char *original, const struct strlist *names,
                         bool may_be_hard, struct strlist *linked)
{
    for (int i = 0; i < names->count; i++) {
        AUTO_FREE char *link = path_join(mirror, names->items[i]);
        AUTO_FREE char *target = path_join(original, names->items[i]);
        if (!text_is_one_of(names->items[i], NAMES(SNAPSHOT_STORE, PYTHON_CACHE)))
            link_make(link, target, may_be_hard, linked);
    }
}

/* A hard link would change the status of files that have nothing to do with the job. */
void mirror_link_neighbours(const char *mirror, const char *original, int most,
                            struct strlist *linked)
{
    SCOPED(strlist) names = list_entries(original);
    if (names.count <= most)
        link_entries(mirror, original, &names, false, linked);
}

int mirror_build(const char *mirror, const char *code, const char *original, struct strlist *linked,
                 struct error *error)
{
    if (make_folders(mirror, error) < 0)
        return -1;
    SCOPED(strlist) names = list_entries(code);
    for (int i = 0; i < names.count; i++) {
        AUTO_FREE char *from = path_join(code, names.items[i]);
        AUTO_FREE char *to = path_join(mirror, names.items[i]);
        AUTO_FREE char *real = path_join(original, names.items[i]);
        if ((path_is_folder(from) && !is_link(from) ? mirror_build(to, from, real, linked, error)
                                                    : mirror_copy_file(from, to, error)) < 0)
            return -1;
    }
    SCOPED(strlist) others = list_entries(original);
    link_entries(mirror, original, &others, true, linked);
    return 0;
}

static bool has_same_content(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && !time_is_later(a->st_mtim, b->st_mtim) &&
           !time_is_later(b->st_mtim, a->st_mtim);
}

static int keep_back(const char *path, const char *why, struct error *error)
{
    return error->exit_code
               ? -1
               : fail(error, EXIT_INTERNAL, "%s is left in the snapshot: %s", path, why);
}

static int take_down_entry(const char *entry, const char *code, const char *original,
                           struct timespec began, struct error *error)
{
    struct stat made, frozen, real;
    if (lstat(entry, &made) < 0)
        return 0;
    bool was_code = lstat(code, &frozen) == 0, exists = stat(original, &real) == 0;
    if (strcmp(strrchr(entry, '/') + 1, PYTHON_CACHE) == 0)
        return tree_remove(entry);
    if (S_ISDIR(made.st_mode) && (was_code || (exists && S_ISDIR(real.st_mode))))
        return mirror_take_down(entry, code, original, began, error);
    char target[PATH_MAX] = "";
    bool is_frozen_link =
        readlink(code, target, sizeof(target) - 1) > 0 && link_leads_to(entry, target);
    bool is_own_link = link_leads_to(entry, original) || (exists && file_is_same(&made, &real));
    if (is_own_link || is_frozen_link || (was_code && has_same_content(&made, &frozen)))
        return unlink(entry);
    if (exists &&
        (was_code ? !has_same_content(&real, &frozen) : time_is_later(real.st_mtim, began)))
        return keep_back(entry, "the file that it would replace has changed meanwhile", error);
    AUTO_FREE char *folder = xstrdup(original);
    make_folders(dirname(folder), &(struct error){0});
    return rename(entry, original) < 0 ? keep_back(entry, strerror(errno), error) : 0;
}

int mirror_take_down(const char *mirror, const char *code, const char *original,
                     struct timespec began, struct error *error)
{
    SCOPED(strlist) names = list_entries(mirror);
    int result = 0;
    for (int i = 0; i < names.count; i++) {
        AUTO_FREE char *entry = path_join(mirror, names.items[i]);
        AUTO_FREE char *frozen = path_join(code, names.items[i]);
        AUTO_FREE char *real = path_join(original, names.items[i]);
        result |= take_down_entry(entry, frozen, real, began, error);
    }
    rmdir(mirror);
    return result;
}
