#include "shim/mpi_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "util/env.h"
#include "util/process.h"

/* The guard's descriptors get high numbers. Scripts redirect low ones, and programs reuse them. */
enum { FIRST_INHERITED = 60 };
enum { LEASE_RETRY_NS = 2000000 };

struct mpi_guard {
    const struct briefing *briefing;
    struct loop *loop;
    struct watch socket;
    /* A lease on the file holds up whoever opens it, and sends SIGIO. */
    int file;
    struct watch lease_broken;
    struct watch lease_retry;
    void (*caught)(void *owner, const struct error *error);
    void *owner;
};

static bool read_library(pid_t pid, struct mpi_library *library)
{
    SCOPED(strlist) files = proc_mapped_files(pid);
    return mpi_library_recognise(library, &files);
}

/* A rank may run an mpirun of its own. The guard leaves that mpirun's processes alone. */
static bool has_own_launcher(pid_t pid)
{
    SCOPED(strlist) env = proc_read_environment(pid);
    const char *its = env_get(&env, PMIX_JOB_VARIABLE);
    const char *ours = getenv(PMIX_JOB_VARIABLE);
    return its && (!ours || strcmp(its, ours) != 0);
}

/* Returns the descendant that has loaded an MPI library, or 0. `by_pmix` says whether to look for a
 * library that starts through PMIx, or for one that does not. */
static pid_t find_culprit(bool by_pmix, struct mpi_library *library)
{
    int total, count;
    AUTO_FREE struct process *all = proc_list(&total);
    AUTO_FREE pid_t *descendants = proc_descendants(getpid(), all, total, &count);
    for (int i = 0; i < count; i++) {
        pid_t pid = descendants[i];
        if (read_library(pid, library) &&
            (library->kind->started_by == STARTED_BY_PMIX) == by_pmix && !has_own_launcher(pid))
            return pid;
        mpi_library_clear(library);
    }
    return 0;
}

static void report(struct mpi_guard *guard, pid_t culprit, const struct mpi_library *library)
{
    AUTO_FREE char *described = culprit ? mpi_library_describe(library) : xstrdup("a PMI client");
    const struct flavour *flavour = guard->briefing->flavour;
    struct error error;
    fail(&error, EXIT_USAGE, "%s has started %s, ", culprit ? proc_read(culprit).name : "a program",
         described);
    if (!guard->briefing->uses_mpi) {
        error_append(&error, "but the job says `mpi: false`\n"
                             "  remove `mpi: false` from the job");
    } else if (!flavour) {
        error_append(&error, "which cannot join this launcher's job: every process would run as "
                             "rank 0 of 1\n  use that library's own mpirun, or dlaunch");
    } else if (guard->briefing->follows_line) {
        error_append(
            &error,
            "which cannot join this line's job: every process would run as rank 0 of 1\n  use that "
            "library's own mpirun, or give srun the right --mpi; or set launcher.allow_mismatch");
    } else if (getenv(MPI_OBSTACLE_VARIABLE)) {
        error_append(&error, "but %s", getenv(MPI_OBSTACLE_VARIABLE));
    } else {
        bool is_namesake = culprit && library->kind == flavour->library;
        error_append(&error,
                     "which cannot join a job launched by %s%s: every process would run as "
                     "rank 0 of 1\n  give that library's launcher with --launcher",
                     is_namesake ? "another version of " : "", flavour->title);
        if (culprit && !is_namesake)
            error_append(&error, " %s", library->kind->launcher);
        error_append(&error, ", or set launcher.allow_mismatch");
    }
    /* The descriptors stay open, so the process waits until it is stopped. */
    loop_watch(guard->loop, &guard->socket, 0);
    loop_watch(guard->loop, &guard->lease_broken, 0);
    guard->caught(guard->owner, &error);
}

static void on_socket(void *owner)
{
    SCOPED(mpi_library) library = {0};
    report(owner, find_culprit(false, &library), &library);
}

/* The lease is refused while another process has the file open, so a timer tries again. */
static void take_lease(void *owner)
{
    struct mpi_guard *guard = owner;
    bool taken = fcntl(guard->file, F_SETLEASE, F_WRLCK) == 0;
    struct itimerspec retry = {.it_value.tv_nsec = !taken && errno == EAGAIN ? LEASE_RETRY_NS : 0};
    timerfd_settime(guard->lease_retry.fd, 0, &retry, NULL);
}

static void on_lease_broken(void *owner)
{
    struct mpi_guard *guard = owner;
    signals_next(guard->lease_broken.fd);
    SCOPED(mpi_library) library = {0};
    pid_t culprit = find_culprit(true, &library);
    if (culprit) {
        report(guard, culprit, &library);
        return;
    }
    fcntl(guard->file, F_SETLEASE, F_UNLCK);
    timerfd_settime(guard->lease_retry.fd, 0,
                    &(struct itimerspec){.it_value.tv_nsec = LEASE_RETRY_NS}, NULL);
}

/* A lease needs the only descriptor of a file, and one that cannot write. */
static int open_empty_file(void)
{
    AUTO_CLOSE int writable = memfd_create("dlaunch-mpi-guard", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", writable);
    AUTO_CLOSE int readable = open(path, O_RDONLY | O_CLOEXEC);
    return fcntl(readable, F_DUPFD, FIRST_INHERITED);
}

void mpi_guard_install(const struct briefing *briefing, struct strlist *env, struct loop *loop,
                       void (*caught)(void *owner, const struct error *error), void *owner)
{
    env_unset(env, MPI_OBSTACLE_VARIABLE);
    int ends[2];
    if (!briefing->guard_mpi || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    AUTO_CLOSE int far_end = ends[1];
    static struct mpi_guard guard;
    guard = (struct mpi_guard){.briefing = briefing,
                               .loop = loop,
                               .file = open_empty_file(),
                               .caught = caught,
                               .owner = owner};
    loop_add(loop, &guard.socket, ends[0], on_socket, &guard);
    loop_add(loop, &guard.lease_broken, signals_watch((int[]){SIGIO, 0}), on_lease_broken, &guard);
    loop_add(loop, &guard.lease_retry, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), take_lease,
             &guard);
    take_lease(&guard);

    AUTO_FREE char *file = xasprintf("/proc/%d/fd/%d", getpid(), guard.file);
    AUTO_FREE char *inherited = xasprintf("/proc/self/fd/%d", guard.file);
    struct init_hooks hooks = {fcntl(far_end, F_DUPFD, FIRST_INHERITED), file, inherited,
                               .always = !briefing->uses_mpi || getenv(MPI_OBSTACLE_VARIABLE)};
    mpi_add_init_hooks(&hooks, env);
}
