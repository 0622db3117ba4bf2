#include "snapshot/links.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/code.h"
#include "util/buffer.h"
#include "util/file.h"
#include "util/text.h"

enum { LIST_SIZE_LIMIT = 1 << 30 };

bool time_is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* A note is the inode of a hard link or 0, a space, and the target. */
void link_make(const char *link, const char *target, bool may_be_hard, struct strlist *made)
{
    struct stat status;
    if (may_be_hard && lstat(target, &status) == 0 && S_ISREG(status.st_mode) &&
        linkat(AT_FDCWD, target, AT_FDCWD, link, 0) == 0)
        strlist_addf(made, "%llu %s", (unsigned long long)status.st_ino, target);
    else if (symlink(target, link) == 0)
        strlist_addf(made, "0 %s", target);
    else if (errno != EEXIST)
        warn_user("the snapshot lacks %s: %s", target, strerror(errno));
}

static char *list_of(const char *tree)
{
    return xasprintf("%s.links", tree);
}

static void write_paths(FILE *out, const void *paths)
{
    const struct strlist *list = paths;
    for (int i = 0; i < list->count; i++)
        fwrite(list->items[i], 1, strlen(list->items[i]) + 1, out);
}

int links_save(const char *tree, const struct strlist *made, struct error *error)
{
    AUTO_FREE char *list = list_of(tree);
    return file_replace(list, write_paths, made, error);
}

/* The list is good for one use: once the mirror is being taken down, every link is missing. */
static struct strlist take_list(const char *tree)
{
    AUTO_FREE char *list = list_of(tree);
    SCOPED(buffer) text = {0};
    struct strlist linked = {0};
    if (file_read(list, LIST_SIZE_LIMIT, &text, &(struct error){0}) < 0 || unlink(list) < 0)
        return linked;
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        strlist_add(&linked, text.data + at);
    return linked;
}

bool link_leads_to(const char *link, const char *target)
{
    char text[PATH_MAX] = "";
    return readlink(link, text, sizeof(text) - 1) > 0 && strcmp(text, target) == 0;
}

static int move(const char *from, const char *to, struct error *error)
{
    if (rename(from, to) == 0)
        return 0;
    return fail(error, EXIT_INTERNAL,
                "the job has moved or replaced %s in its snapshot, but dlaunch cannot do the same "
                "in the project: %s",
                from, strerror(errno));
}

/* Data whose link has been renamed takes that link's place. A link that the job has made into the
 * tree is pointed at the real path. */
static int follow_link(const char *tree, const char *link, const struct strlist *made,
                       struct error *error)
{
    char target[PATH_MAX] = "";
    const char *real_place = link + strlen(tree);
    if (readlink(link, target, sizeof(target) - 1) < 0 || strcmp(target, real_place) == 0)
        return 0;
    if (path_below(tree, target) && unlink(link) == 0 && symlink(target + strlen(tree), link) < 0)
        return fail(error, EXIT_INTERNAL, "cannot make the link %s: %s", link, strerror(errno));
    AUTO_FREE char *note = xasprintf("0 %s", target);
    if (strlist_find(made, note) < 0 || access(target, F_OK) < 0)
        return 0;
    AUTO_FREE char *own_link = xasprintf("%s%s", tree, target);
    if (link_leads_to(own_link, target)) {
        warn_user("%s is only a link to %s, not a copy\n"
                  "  to copy a file in a job with snapshot, use cp -L",
                  real_place, target);
        return 0;
    }
    /* A folder cannot be renamed onto a link. */
    unlink(link);
    return move(target, link, error);
}

static struct strlist find_links(const char *tree)
{
    struct strlist links = {0};
    FTS *walk = fts_open((char *[]){(char *)tree, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_SL)
            strlist_add(&links, entry->fts_path);
    if (walk)
        fts_close(walk);
    return links;
}

/* The job may have moved the link to a folder that is not in the tree, and so means to keep this.
 */
static int set_aside(const char *path, struct error *error)
{
    AUTO_FREE char *place = NULL;
    int number = 0;
    do {
        free(place);
        place = xasprintf("%s.replaced-%d", path, ++number);
    } while (faccessat(AT_FDCWD, place, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
    tell_user("the job has replaced %s; the earlier one is now %s", path, place);
    return move(path, place, error);
}

/* Adds the path to `removed` if its link is gone. Data that has changed meanwhile stays in place.
 */
static int settle_link(const char *tree, const char *note, struct timespec began,
                       struct strlist *removed, struct error *error)
{
    char *path;
    ino_t inode = strtoull(note, &path, 10);
    AUTO_FREE char *link = xasprintf("%s%s", tree, ++path);
    struct stat real, entry;
    bool exists = lstat(path, &real) == 0;
    if (lstat(link, &entry) < 0) {
        STRLIST_ADD(removed, exists ? path : NULL);
        return 0;
    }
    /* The file may have left the project meanwhile, and must not come back as a result. */
    if (inode == entry.st_ino && !time_is_later(entry.st_mtim, began))
        unlink(link);
    bool is_replaced = !inode && exists && !link_leads_to(link, path);
    return is_replaced && !time_is_later(real.st_mtim, began) ? set_aside(path, error) : 0;
}

int links_settle(const char *tree, struct timespec began, struct error *error)
{
    SCOPED(strlist) made = take_list(tree);
    SCOPED(strlist) links = find_links(tree);
    SCOPED(strlist) removed = {0};
    for (int i = 0; i < links.count; i++)
        if (follow_link(tree, links.items[i], &made, error) < 0)
            return -1;
    for (int i = 0; i < made.count; i++)
        if (settle_link(tree, made.items[i], began, &removed, error) < 0)
            return -1;
    if (removed.count > 0)
        warn_user("a job with snapshot removes nothing from the project, so %s%s is still there",
                  removed.items[0], removed.count > 1 ? ", among others," : "");
    return 0;
}
