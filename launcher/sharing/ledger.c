#include "sharing/ledger.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/address.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/siphash.h"
#include "util/text.h"

/* It is local to the host, and only root can remove another user's file from it. */
#define FOLDER "/dev/shm"
#define PREFIX_OF_ALL "dlaunch-claims-"
#define PREFIX_OF_SCOPE PREFIX_OF_ALL "%016" PRIx64 "-"

enum { FILE_LIMIT = 32 << 20 };

/* A job holds the lock for a moment. One that is suspended just then must not stop all others. */
static const double LOCK_PATIENCE = 5;

int ledger_lock(void)
{
    int folder = open(FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    double deadline = clock_now() + LOCK_PATIENCE;
    while (flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && clock_now() < deadline)
        poll(NULL, 0, 1);
    return folder;
}

static bool is_held(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Also removes what a killed job of this user has left, in any scope. */
static void read_file(int folder, const char *name, const struct sharing_scope *scope,
                      struct claims *others)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    bool is_own = status.st_uid == geteuid();
    if (!is_held(fd)) {
        /* An empty file may be one that its job is about to lock. */
        if (is_own && status.st_size > 0)
            unlinkat(folder, name, 0);
        return;
    }
    AUTO_FREE char *prefix = xasprintf(PREFIX_OF_SCOPE, scope->id);
    if (!text_starts_with(name, prefix) || (scope->is_one_users && !is_own))
        return;
    SCOPED(buffer) content = {0};
    while (content.length < FILE_LIMIT && read_into(fd, &content) > 0)
        continue;
    claims_unpack(others, &WIRE_FROM(&content));
}

static void read_all(const struct ledger *ledger, struct claims *others)
{
    DIR *folder = opendir(FOLDER);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));) {
        /* Closing any descriptor of its own file would cost this process its lock. */
        bool is_own = ledger->path && strcmp(file->d_name, basename(ledger->path)) == 0;
        if (!is_own && text_starts_with(file->d_name, PREFIX_OF_ALL))
            read_file(dirfd(folder), file->d_name, &ledger->scope, others);
    }
    closedir(folder);
}

static bool has_job_on_host(const struct claims *claims, const struct claim *wanted)
{
    FOR_EACH (claim, claims->items, claims->count)
        if (strcmp(claim->job_id, wanted->job_id) == 0 && claim_is_on(claim, wanted->host))
            return true;
    return false;
}

struct claims ledger_read_others(const struct ledger *ledger, const char *own_id,
                                 struct claims *reported)
{
    SCOPED(claims) local = {0};
    read_all(ledger, &local);
    SCOPED(claims) remote = *reported;
    *reported = (struct claims){0};
    FOR_EACH (claim, remote.items, remote.count)
        if (strcmp(claim->job_id, own_id) != 0 && !has_job_on_host(&local, claim))
            claims_add_copy(reported, claim);

    struct claims others = {0};
    FOR_EACH (claim, local.items, local.count)
        if (strcmp(claim->job_id, own_id) != 0)
            claims_add_copy(&others, claim);
    claims_add_all(&others, reported);
    return others;
}

void ledger_read_here(const struct ledger *ledger, struct claims *others)
{
    SCOPED(claims) all = {0};
    read_all(ledger, &all);
    FOR_EACH (claim, all.items, all.count)
        if (claim_is_on(claim, this_host_name()))
            claims_add_copy(others, claim);
}

static void create_file(struct ledger *ledger)
{
    AUTO_FREE char *path =
        xasprintf(FOLDER "/" PREFIX_OF_SCOPE "%016" PRIx64, ledger->scope.id, random_u64());
    ledger->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (ledger->fd < 0)
        return;
    ledger->path = TAKE(path);
    fcntl(ledger->fd, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    if (!ledger->scope.is_one_users)
        fchmod(ledger->fd, 0644);
}

void ledger_hold(struct ledger *ledger, const struct claims *claims)
{
    if (!ledger->path)
        create_file(ledger);
    SCOPED(buffer) content = {0};
    claims_pack(claims, &content);
    /* The claims say how many they are, so what is left of a longer list is never read. */
    if (ledger->path && pwrite(ledger->fd, content.data, content.length, 0) < 0)
        ledger_clear(ledger);
}

void ledger_clear(struct ledger *ledger)
{
    if (!ledger->path)
        return;
    unlink(ledger->path);
    close(ledger->fd);
    free(TAKE(ledger->path));
}
