#include "run/output/logs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"

/* A job may have more ranks than a process may have open files, and the connections to the hosts
 * need most of those. So only some logs are open at a time. */
enum { OPEN_FILES = 2048, SHARE_OF_FILE_LIMIT = 8 };
enum { NO_LOG = -1, LOG_NAME_SIZE = 32 };

struct log_end {
    int restart_count; /* of the try that last wrote to the log */
    bool in_mid_line;
    size_t lost;  /* bytes that are missing at the log's end, where no line says so yet */
    int reason;   /* why they are missing, as an errno value */
    bool flagged; /* the log has its INCOMPLETE_SUFFIX file */
};

/* A log's key is twice its rank, and one more for stderr. */
struct logs {
    char *folder;
    struct open_log {
        int key;
        int fd;
    } open[OPEN_FILES];
    int open_limit;
    struct log_end *ends; /* by key */
    int end_count;
    int restart_count;
    char try_mark[80];
    atomic_int busy;    /* the key of the log that is being written */
    atomic_int failure; /* the first, as an errno value */
    int blocked;        /* the key of the log that was given up on */
    bool in_use;        /* by a thread that could not be ended */
};

static int open_file_allowance(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t share = limit.rlim_cur / SHARE_OF_FILE_LIMIT;
    return share < OPEN_FILES ? (int)share + 1 : OPEN_FILES;
}

char *logs_folder_prefix(const char *job_name)
{
    char *prefix = xasprintf("%.100s-", job_name);
    for (char *slash = prefix; (slash = strchr(slash, '/'));)
        *slash = '_';
    return prefix;
}

char *logs_make_folder(const char *parent, const char *job_name, const char *job_id,
                       struct error *error)
{
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    AUTO_FREE char *prefix = logs_folder_prefix(job_name);
    AUTO_FREE char *name = xasprintf("%s%s-%s", prefix, stamp, job_id);
    AUTO_FREE char *folder = path_join(parent, name);
    if (make_folders(parent, error) < 0)
        return NULL;
    if (mkdir(folder, 0777) < 0) {
        fail(error, EXIT_INTERNAL, "cannot create %s: %s", folder, strerror(errno));
        return NULL;
    }
    return TAKE(folder);
}

struct logs *logs_create(const char *folder)
{
    struct logs *logs = NEW(logs, .folder = xstrdup(folder), .open_limit = open_file_allowance(),
                            .busy = NO_LOG, .blocked = NO_LOG);
    for (int i = 0; i < OPEN_FILES; i++)
        logs->open[i] = (struct open_log){NO_LOG, -1};
    return logs;
}

void logs_destroy(struct logs *logs)
{
    if (!logs || logs->in_use)
        return;
    /* If the file server hangs, closing a log would hang too. */
    for (int i = 0; i < OPEN_FILES && !logs_are_blocked(logs); i++)
        close_on_return(&logs->open[i].fd);
    free(logs->ends);
    free(logs->folder);
    free(logs);
}

const char *logs_folder(const struct logs *logs)
{
    return logs->folder;
}

void logs_begin_try(struct logs *logs, int restart_count)
{
    if (!logs || logs_are_blocked(logs))
        return;
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    snprintf(logs->try_mark, sizeof(logs->try_mark), "==== dlaunch: try %d began at %s ====\n",
             restart_count, stamp);
    logs->restart_count = restart_count;
}

static const char *log_name(char name[LOG_NAME_SIZE], int key)
{
    snprintf(name, LOG_NAME_SIZE, "rank-%d.%s", key / 2, key % 2 ? "err" : "out");
    return name;
}

char *logs_path(const char *folder, int rank, enum stream stream)
{
    return path_join(folder, log_name((char[LOG_NAME_SIZE]){0}, 2 * rank + (stream == STREAM_ERR)));
}

/* Most ranks write to only one stream, so the logs of either stream may use every slot. */
static struct open_log *slot_of(struct logs *logs, int key)
{
    return &logs->open[(key / 2 + key % 2 * (logs->open_limit / 2)) % logs->open_limit];
}

/* It allocates nothing, since the thread may be cancelled in here. */
static int open_file(const struct logs *logs, int key, const char *suffix)
{
    char path[PATH_MAX + 2 * LOG_NAME_SIZE];
    snprintf(path, sizeof(path), "%s/%s%s", logs->folder, log_name((char[LOG_NAME_SIZE]){0}, key),
             suffix);
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

/* The flag is an empty file, because a full disk can usually still make one. */
static void flag_if_incomplete(struct logs *logs, int key)
{
    struct log_end *end = &logs->ends[key];
    if (end->lost == 0 || end->flagged)
        return;
    AUTO_CLOSE int fd = open_file(logs, key, INCOMPLETE_SUFFIX);
    end->flagged = fd >= 0;
}

/* Notes the failure that is in errno, by which a log has lost this many bytes. */
static void note_failure(struct logs *logs, int key, size_t lost)
{
    struct log_end *end = &logs->ends[key];
    end->reason = errno;
    end->lost += lost;
    flag_if_incomplete(logs, key);
    if (logs->failure)
        return;
    logs->failure = end->reason;
    warn_user("cannot write the logs in %s: %s; the job goes on, and logging resumes when it can",
              logs->folder, strerror(end->reason));
}

/* A file server may report a failed write only now, and it does not say how much was lost. */
static void close_log(struct logs *logs, struct open_log *log)
{
    if (log->fd >= 0 && close(take_fd(&log->fd)) < 0)
        note_failure(logs, log->key, 1);
    log->key = NO_LOG;
}

static int open_log(struct logs *logs, int key)
{
    struct open_log *log = slot_of(logs, key);
    if (log->key == key)
        return log->fd;
    close_log(logs, log);
    /* If the process is short of descriptors, the other logs give up theirs. */
    for (int other = 0;; other++) {
        *log = (struct open_log){key, open_file(logs, key, "")};
        if (log->fd >= 0 || errno != EMFILE || other == logs->open_limit)
            return log->fd;
        close_log(logs, &logs->open[other]);
    }
}

/* Returns how many bytes could not be written. If there are any, errno says why. */
static size_t put(struct log_end *end, int fd, const char *data, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, data, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            break;
        end->in_mid_line = data[written - 1] != '\n';
        data += written;
        length -= (size_t)written;
    }
    return length;
}

static bool put_line(struct log_end *end, int fd, const char *line)
{
    return put(end, fd, "\n", end->in_mid_line) == 0 && put(end, fd, line, strlen(line)) == 0;
}

/* Writes the lines of dlaunch's own that must come before any more output. */
static bool put_marks(const struct logs *logs, struct log_end *end, int fd)
{
    if (end->lost > 0) {
        char mark[200];
        snprintf(mark, sizeof(mark), "==== dlaunch: lost at least %zu byte%s here: %.100s ====\n",
                 end->lost, plural((long)end->lost), strerror(end->reason));
        if (!put_line(end, fd, mark))
            return false;
        end->lost = 0;
    }
    if (end->restart_count != logs->restart_count && !put_line(end, fd, logs->try_mark))
        return false;
    end->restart_count = logs->restart_count;
    return true;
}

static void append(struct logs *logs, int key, const char *data, size_t length)
{
    while (logs->end_count <= key)
        ARRAY_ADD(logs->ends, logs->end_count)->restart_count = 0;
    struct log_end *end = &logs->ends[key];
    flag_if_incomplete(logs, key);
    int fd = open_log(logs, key);
    bool ready = fd >= 0 && put_marks(logs, end, fd);
    size_t lost = ready ? put(end, fd, data, length) : length;
    if (ready && lost == 0)
        return;
    note_failure(logs, key, lost);
    /* The next write opens the log again, because a descriptor may stay broken. */
    close_log(logs, slot_of(logs, key));
}

void logs_write(struct logs *logs, const struct frame *frame)
{
    if (logs_are_blocked(logs))
        return;
    /* A rank's last frame is empty. It gives a silent rank its log too. */
    logs->busy = 2 * frame->rank + (frame->stream == STREAM_ERR);
    append(logs, logs->busy, frame->data, frame->length);
    for (int key = 2 * frame->rank; frame->stream == STREAM_END && key / 2 == frame->rank; key++)
        if (slot_of(logs, key)->key == key)
            close_log(logs, slot_of(logs, key));
    logs->busy = NO_LOG;
}

void logs_mark_gaps(struct logs *logs)
{
    for (int key = 0; logs && !logs_are_blocked(logs) && key < logs->end_count; key++) {
        if (logs->ends[key].lost == 0)
            continue;
        logs->busy = key;
        append(logs, key, NULL, 0);
        logs->busy = NO_LOG;
    }
}

void logs_writer_stopped(struct logs *logs, bool still_there)
{
    if (!logs_are_blocked(logs))
        logs->blocked = logs->busy;
    logs->in_use |= still_there;
}

bool logs_are_blocked(const struct logs *logs)
{
    return logs && logs->blocked != NO_LOG;
}

int logs_check(const struct logs *logs, struct error *error)
{
    if (logs_are_blocked(logs))
        return fail(error, EXIT_INTERNAL,
                    "the logs in %s are incomplete: a write to %s never returned, and the ranks' "
                    "output from then on is lost\n  check that file system, or move output.dir",
                    logs->folder, log_name((char[LOG_NAME_SIZE]){0}, logs->blocked));
    if (!logs->failure)
        return 0;
    return fail(error, EXIT_INTERNAL, "the logs in %s are incomplete: %s", logs->folder,
                strerror(logs->failure));
}
