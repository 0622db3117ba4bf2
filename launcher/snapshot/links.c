#include "snapshot/links.h"

#include <errno.h>
#include <fts.h>
#include <libgen.h>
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

int links_save(const char *tree, const struct strlist *linked, struct error *error)
{
    AUTO_FREE char *list = list_of(tree);
    return file_replace(list, write_paths, linked, error);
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
    if (rename(from, to) == 0 || errno == ENOENT)
        return 0;
    return fail(error, EXIT_INTERNAL, "the job has moved or removed %s, but dlaunch cannot: %s",
                from, strerror(errno));
}

static int follow_link(const char *tree, const char *link, const struct strlist *linked,
                       struct error *error)
{
    char target[PATH_MAX] = "";
    const char *real_place = link + strlen(tree);
    if (readlink(link, target, sizeof(target) - 1) < 0 || strcmp(target, real_place) == 0)
        return 0;
    if (path_below(tree, target) && unlink(link) == 0 && symlink(target + strlen(tree), link) < 0)
        return fail(error, EXIT_INTERNAL, "cannot make the link %s: %s", link, strerror(errno));
    if (strlist_find(linked, target) < 0)
        return 0;
    AUTO_FREE char *own_link = xasprintf("%s%s", tree, target);
    if (link_leads_to(own_link, target)) {
        warn_user("%s is a link to %s, and no copy of it\n"
                  "  with snapshot, a job needs cp -L to copy a folder",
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

static bool was_removed(const char *tree, const char *path)
{
    AUTO_FREE char *link = xasprintf("%s%s", tree, path);
    struct stat real, made;
    if (lstat(path, &real) < 0 || link_leads_to(link, path))
        return false;
    return lstat(link, &made) < 0 || S_ISDIR(real.st_mode) || S_ISDIR(made.st_mode);
}

/* Nothing is deleted, since a job may remove a link where it would have left the data alone. */
static int set_aside_removed(const char *tree, const struct strlist *linked, struct error *error)
{
    AUTO_FREE char *bin = xasprintf("%s.removed-XXXXXX", tree);
    int count = 0;
    for (int i = 0; i < linked->count; i++) {
        if (!was_removed(tree, linked->items[i]))
            continue;
        if (count++ == 0 && mkdtemp(bin))
            tell_user("what the job has removed, such as %s, is kept in %s", linked->items[i], bin);
        AUTO_FREE char *place = xasprintf("%s%s", bin, linked->items[i]);
        AUTO_FREE char *folder = xstrdup(place);
        if (make_folders(dirname(folder), error) < 0 || move(linked->items[i], place, error) < 0)
            return -1;
    }
    return 0;
}

int links_settle(const char *tree, struct error *error)
{
    SCOPED(strlist) linked = take_list(tree);
    SCOPED(strlist) links = find_links(tree);
    for (int i = 0; i < links.count; i++)
        if (follow_link(tree, links.items[i], &linked, error) < 0)
            return -1;
    return path_is_folder(tree) ? set_aside_removed(tree, &linked, error) : 0;
}
