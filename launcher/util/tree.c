#include "util/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"

static int remove_entry(int parent, const char *name);

static void remove_contents(int parent, const char *name)
{
    AUTO_CLOSE int handle = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return;
    /* An unpacked archive may have folders that even their owner cannot read or write to. */
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", handle);
    chmod(path, S_IRWXU);
    DIR *folder = opendir(path);
    close_on_return(&handle);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_entry(dirfd(folder), entry->d_name);
    closedir(folder);
}

/* A device number does not show a bind mount from the same file system. But Linux refuses to remove
 * a mount point, with EBUSY, before it looks inside. So a folder is entered only once the kernel
 * has said that its contents are all that keeps it from being removed. */
static int remove_entry(int parent, const char *name)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    if (errno == ENOTDIR)
        return unlinkat(parent, name, 0);
    if (errno != ENOTEMPTY && errno != EEXIST)
        return -1;
    remove_contents(parent, name);
    return unlinkat(parent, name, AT_REMOVEDIR);
}

int tree_remove(const char *path)
{
    return remove_entry(AT_FDCWD, path);
}
