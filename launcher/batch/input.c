#include "batch/input.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "batch/script.h"
#include "util/file.h"
#include "util/proc.h"

/* The program before a `|` starts at the same time as this one, and needs a moment to write. */
enum { WRITER_PATIENCE_MS = 500 };

/* What the parent process has to do with this one's stdin. */
enum stdin_source {
    SOURCE_UNKNOWN,    /* the parent cannot be looked into, as with sshd and sudo */
    SOURCE_INHERITED,  /* it is the parent's stdin too, so it may be meant for the parent */
    SOURCE_PARENT,     /* the parent holds it otherwise, as Python's subprocess does */
    SOURCE_REDIRECTED, /* a shell has set it up for this command alone */
};

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat other;
    return path && stat(path, &other) == 0 && file_is_same(file, &other);
}

static enum stdin_source find_source(const struct stat *input)
{
    switch (proc_find_descriptor(getppid(), input)) {
    case DESCRIPTORS_HIDDEN:
        return SOURCE_UNKNOWN;
    case DESCRIPTOR_NONE:
        return SOURCE_REDIRECTED;
    case STDIN_FILENO:
        return SOURCE_INHERITED;
    default:
        return SOURCE_PARENT;
    }
}

static bool is_meant_for_job(enum stdin_source source)
{
    return source == SOURCE_PARENT || source == SOURCE_REDIRECTED;
}

/* Fails if `refuse` is set. Otherwise the data may be meant for another program, so this only
 * warns. */
static int object_to_stdin(const char *what, bool refuse, struct error *error)
{
    fail(error, EXIT_USAGE,
         "stdin is %s, which a queued job cannot read\n"
         "  put the data in a file and name it as `input`; if the job needs none, add </dev/null",
         what);
    if (!refuse)
        warn_user("%s", error->text);
    return refuse ? -1 : 0;
}

static int check_pipe(enum stdin_source source, struct error *error)
{
    int patience = source == SOURCE_INHERITED ? 0 : WRITER_PATIENCE_MS;
    bool idle = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, patience) == 0;
    int waiting_bytes = 0;
    if (ioctl(STDIN_FILENO, FIONREAD, &waiting_bytes) == 0 && waiting_bytes > 0)
        return object_to_stdin("a pipe with data", is_meant_for_job(source), error);
    return idle && source == SOURCE_REDIRECTED ? object_to_stdin("a pipe", false, error) : 0;
}

static int adopt_file(struct job *job, const struct stat *input, enum stdin_source source,
                      struct error *error)
{
    bool meant = is_meant_for_job(source);
    bool begun = lseek(STDIN_FILENO, 0, SEEK_CUR) > 0;
    if (!meant && (begun || job->input || input->st_size == 0))
        return 0;
    if (begun)
        return object_to_stdin("a file that has been read in part", true, error);
    AUTO_FREE char *path = realpath("/proc/self/fd/0", NULL);
    if (!leads_to(path, input))
        return input->st_size ? object_to_stdin("a file without a name", meant, error) : 0;
    if (job->input)
        return fail(error, EXIT_USAGE,
                    "stdin is %s, but the job's `input` is %s\n  leave out one of the two", path,
                    job->input);
    job->input = TAKE(path);
    if (!meant)
        tell_user("the job's `input` is %s, since that is stdin", job->input);
    return 0;
}

static int adopt_stdin(struct job *job, const char *job_file, struct error *error)
{
    struct stat input;
    if (job->stdin_rank == STDIN_NONE || fstat(STDIN_FILENO, &input) < 0 ||
        leads_to(job_file, &input) || leads_to(job->input, &input))
        return 0;
    if (S_ISREG(input.st_mode))
        return adopt_file(job, &input, find_source(&input), error);
    if (!S_ISFIFO(input.st_mode) && !S_ISSOCK(input.st_mode))
        return 0;
    enum stdin_source source = find_source(&input);
    return job->input && !is_meant_for_job(source) ? 0 : check_pipe(source, error);
}

/* Without this check, the job would fail only after its wait in the queue. */
static int check_readable(const struct job *job, const struct batch_system *system,
                          struct error *error)
{
    int obstacle = access(job->input, R_OK) < 0 ? errno : 0;
    if (!obstacle && path_is_folder(job->input))
        obstacle = EISDIR;
    bool may_appear = job->setup.count || job->batch.setup.count ||
                      batch_find_extra(job, system->deferring_options);
    if (!obstacle || (obstacle == ENOENT && may_appear))
        return 0;
    return fail(error, EXIT_USAGE, "cannot read the job's `input`, %s: %s", job->input,
                strerror(obstacle));
}

int batch_input_settle(struct job *job, const char *job_file, const struct batch_system *system,
                       struct error *error)
{
    if (adopt_stdin(job, job_file, error) < 0)
        return -1;
    return job->input ? check_readable(job, system, error) : 0;
}
