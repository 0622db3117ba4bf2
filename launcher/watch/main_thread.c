#include "watch/main_thread.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/text.h"

enum { STACK_WORDS = 128, SCRIPT_DEPTH = 4, MOST_DESCRIPTORS = 256 };

/* How much of the recent counts is left after each look. */
static const double FADING = 0.9;

/* These bound how much time in the kernel a sign of MPI or of I/O can account for. */
static const double KERNEL_PER_RUNTIME = 30, SLOWEST_COPY = 200e6, SLOWEST_CALL = 50e-6;

/* Less of the time than this is not worth a closer look. */
static const double NOTABLE_SHARE = 0.03;

static const double BRIEF_SLEEP = 1e-3, SMALLEST_BLOCK = 512;

/* What /proc/PID/syscall shows of a sleeping thread. */
struct system_call {
    long number;
    uint64_t first_argument, stack, address;
};

void main_thread_read_map(struct main_thread *thread)
{
    SCOPED(buffer) text = proc_read_file(thread->pid, "maps");
    if (text.length == 0)
        return;
    address_map_clear(&thread->map);
    thread->map = address_map_parse(text.data);
}

void main_thread_clear(struct main_thread *thread)
{
    address_map_clear(&thread->map);
    profile_destroy(TAKE(thread->profile));
}

void main_thread_follow(struct main_thread *thread, pid_t pid)
{
    if (thread->pid == pid)
        return;
    main_thread_clear(thread);
    thread->pid = pid;
    thread->library_size = -1;
    thread->sleeps = 0;
    thread->times = (struct thread_times){0};
    thread->ticks = (struct process){0};
}

/* The file has "running", or the call's number, its arguments, the stack and the address. Outside a
 * call, as in a page fault, the number is -1 and there are no arguments. */
static bool read_call(pid_t pid, struct system_call *call, int *traits)
{
    errno = 0;
    SCOPED(buffer) text = proc_read_file(pid, "syscall");
    if (text.length == 0 && (errno == EPERM || errno == ENOSYS))
        *traits |= TRAIT_LACKS_PTRACE;
    if (text.length == 0) {
        *call = (struct system_call){.number = -1};
        return proc_read(pid).state != 'R';
    }
    char *rest;
    *call = (struct system_call){.number = strtol(text.data, &rest, 10)};
    if (rest == text.data)
        return false;
    for (int i = 0; *rest == ' '; i++) {
        call->stack = call->address;
        call->address = strtoull(rest, &rest, 16);
        call->first_argument = i == 0 ? call->address : call->first_argument;
    }
    return true;
}

static bool is_one_of(long number, const long *numbers)
{
    while (*numbers >= 0 && *numbers != number)
        numbers++;
    return *numbers >= 0;
}

static bool is_file(pid_t pid, int fd)
{
    AUTO_FREE char *name = xasprintf("fd/%d", fd);
    AUTO_FREE char *path = proc_read_link(pid, name);
    bool is_special = text_matches_any(path, NAMES("/dev/*", "/proc/*", "/sys/*", "/memfd:*"));
    return *path == '/' && (!is_special || text_starts_with(path, "/dev/shm/"));
}

static bool has_file_open(const struct activity *activity)
{
    FOR_EACH (process, activity->processes, activity->process_count) {
        int count;
        AUTO_FREE int *descriptors = proc_descriptors(process->pid, &count);
        for (int i = 0; i < count && i < MOST_DESCRIPTORS; i++)
            if (is_file(process->pid, descriptors[i]))
                return true;
    }
    return false;
}

static bool is_on_file(pid_t pid, const struct system_call *call)
{
    static const long transfers[] = {SYS_read,  SYS_write,     SYS_pread64,  SYS_pwrite64,
                                     SYS_readv, SYS_writev,    SYS_preadv,   SYS_pwritev,
                                     SYS_fsync, SYS_fdatasync, SYS_sendfile, SYS_copy_file_range,
                                     -1};
    return is_one_of(call->number, transfers) && is_file(pid, (int)call->first_argument);
}

/* A script that waits for its command is doing what that command does. Most local disks are waited
 * for in the state D, but a network file system may sleep in any other. */
static bool waits_for_io(pid_t pid, struct system_call call)
{
    for (int depth = 0;
         depth < SCRIPT_DEPTH && (call.number == SYS_wait4 || call.number == SYS_waitid); depth++) {
        int count, traits = 0;
        AUTO_FREE pid_t *children = proc_children(pid, pid, &count);
        if (count <= 0 || !read_call(children[count - 1], &call, &traits))
            return false;
        pid = children[count - 1];
    }
    return call.number == SYS_io_getevents || is_on_file(pid, &call) || proc_read(pid).state == 'D';
}

/* The stack is copied while the thread goes on, so it may have changed meanwhile. */
static bool waits_for_peers(const struct main_thread *thread, const struct system_call *call)
{
    int traits = thread->map.traits;
    if (!(traits & (TRAIT_USES_MPI | TRAIT_USES_COLLECTIVES)))
        return false;
    enum code_owner owner = address_map_owner(&thread->map, call->address);
    if (owner == CODE_RUNTIME) {
        uint64_t stack[STACK_WORDS];
        struct iovec ours = {stack, sizeof(stack)};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is one in another process. */
        struct iovec its = {(void *)(uintptr_t)call->stack, sizeof(stack)};
        ssize_t length = process_vm_readv(thread->pid, &ours, 1, &its, 1, 0);
        owner = address_map_caller(&thread->map, stack,
                                   length > 0 ? (size_t)length / sizeof(*stack) : 0);
    }
    /* With a GPU, a framework sleeps in the same way while its own work is being done. */
    bool is_collective =
        owner == CODE_FRAMEWORK && call->number == SYS_futex && !(traits & TRAIT_USES_GPU);
    return owner == CODE_MPI || is_collective;
}

void main_thread_glance(struct main_thread *thread, double seconds, struct reading *reading)
{
    struct system_call call;
    if (!read_call(thread->pid, &call, &reading->traits))
        return;
    enum sleep_reason reason = waits_for_io(thread->pid, call)  ? SLEEP_FOR_IO
                               : waits_for_peers(thread, &call) ? SLEEP_FOR_PEERS
                                                                : SLEEP_FOR_OTHER;
    thread->glanced[reason] += seconds;
}

/* The thread's sleep is divided as the glances were. */
static double asleep_for(const struct main_thread *thread, enum sleep_reason reason)
{
    double all = 0;
    for (int i = 0; i < SLEEP_REASON_COUNT; i++)
        all += thread->glanced[i];
    return all > 0 ? thread->asleep * thread->glanced[reason] / all : 0;
}

/* A virtual machine's stolen time looks like sleep too, but the thread has then not given way. */
static void count_sleep(struct main_thread *thread, const struct activity *activity,
                        double interval, double awake, double sleeps)
{
    double seconds = sleeps > 0 || awake < interval / 2 ? fmax(0, interval - awake) : 0;
    thread->asleep += seconds;
    bool is_sleepy = seconds > NOTABLE_SHARE * interval;
    thread->wants_glances = is_sleepy || (thread->map.traits & TRAIT_USES_COLLECTIVES);
    /* A fast disk answers before a glance has got going. Such sleeps show in their number, and in
     * the bytes that come with them. */
    bool are_brief = is_sleepy && seconds < sleeps * BRIEF_SLEEP;
    if (are_brief &&
        activity->totals.stored_bytes - thread->totals.stored_bytes >= sleeps * SMALLEST_BLOCK)
        thread->glanced[SLEEP_FOR_IO] += seconds;
}

/* No sample is taken inside the kernel, though a library that polls a socket is mostly there. That
 * time goes to MPI as far as the samples in the runtime have done lately. */
static double mpi_share_of_kernel(struct main_thread *thread, struct profile_counts counts,
                                  double system_seconds)
{
    thread->in_runtime = FADING * thread->in_runtime + counts.in_runtime * counts.seconds_each;
    thread->in_runtime_for_mpi =
        FADING * thread->in_runtime_for_mpi + counts.in_runtime_for_mpi * counts.seconds_each;
    thread->system_seconds = FADING * thread->system_seconds + system_seconds;
    return thread->in_runtime_for_mpi /
           fmax(fmax(thread->in_runtime, thread->system_seconds / KERNEL_PER_RUNTIME), 1e-9);
}

/* Returns the seconds in the kernel that went to MPI. `awake` includes the waits for a CPU. */
static double count_running_in_mpi(struct main_thread *thread, double awake, double next_interval,
                                   struct reading *reading)
{
    struct process before = thread->ticks;
    thread->ticks = proc_read_thread(thread->pid, thread->pid);
    if (!thread->profile) {
        thread->profile = profile_create(thread->pid, next_interval);
        if (!thread->profile && errno != ESRCH)
            reading->traits |= TRAIT_LACKS_PERF;
        return 0;
    }
    struct profile_counts counts = profile_take(thread->profile, &thread->map, next_interval);
    double all = proc_seconds(thread->ticks.cpu_ticks) - proc_seconds(before.cpu_ticks);
    double system = proc_seconds(thread->ticks.system_ticks) - proc_seconds(before.system_ticks);
    if (all <= 0)
        return 0;
    double in_kernel = system * mpi_share_of_kernel(thread, counts, system);
    double in_library = counts.all > 0 ? (all - system) * counts.in_mpi / counts.all : 0;
    thread->running_for_peers += awake * (in_kernel + in_library) / all;
    reading->figures[FIGURE_PEER_SAMPLES] += (float)counts.all;
    return in_kernel;
}

/* Copying to and from the page cache is time in the kernel, and no sleep. The kernel counts the
 * bytes of sockets and pipes with those, so only the bytes of storage count where no file is open,
 * or where a library may be using sockets unseen. */
static void count_running_in_io(struct main_thread *thread, const struct activity *activity,
                                double interval, double kernel_for_mpi)
{
    struct totals now = activity->totals, before = thread->totals;
    thread->totals = now;
    bool hides_sockets = (thread->map.traits & TRAIT_USES_COLLECTIVES) ||
                         ((thread->map.traits & TRAIT_USES_MPI) && !thread->profile);
    double most = (now.stored_bytes - before.stored_bytes) / SLOWEST_COPY;
    double in_kernel = now.system_seconds - before.system_seconds - kernel_for_mpi;
    if (!hides_sockets && in_kernel > fmax(most, NOTABLE_SHARE * interval) &&
        has_file_open(activity))
        most += (now.moved_bytes - before.moved_bytes) / SLOWEST_COPY +
                (now.calls - before.calls) * SLOWEST_CALL;
    double seconds = fmin(most, in_kernel);
    thread->running_for_io += fmax(0, fmin(interval, seconds / fmax(1, activity->cores_used)));
}

void main_thread_look(struct main_thread *thread, const struct activity *activity, double interval,
                      double next_interval, struct reading *reading)
{
    SCOPED(buffer) status = proc_read_file(thread->pid, "status");
    double library_size = proc_field(&status, "VmLib") + proc_field(&status, "VmExe");
    if (library_size != thread->library_size)
        main_thread_read_map(thread);
    thread->library_size = library_size;
    reading->traits |= thread->map.traits;

    struct thread_times before = thread->times;
    proc_read_times(thread->pid, thread->pid, &thread->times);
    double awake = thread->times.running + thread->times.waiting - before.running - before.waiting;
    /* A program that is new to us may have been running for long. */
    if (before.running == 0)
        awake = fmin(awake, interval);
    double sleeps = proc_field(&status, "voluntary_ctxt_switches");
    count_sleep(thread, activity, interval, awake, sleeps - thread->sleeps);
    thread->sleeps = sleeps;

    bool is_profiled =
        (thread->map.traits & TRAIT_USES_MPI) && !(reading->traits & TRAIT_LACKS_PERF);
    double kernel_for_mpi =
        is_profiled ? count_running_in_mpi(thread, awake, next_interval, reading) : 0;
    count_running_in_io(thread, activity, interval, kernel_for_mpi);

    float *figures = reading->figures;
    figures[FIGURE_PEER_WAIT] =
        (float)(thread->running_for_peers + asleep_for(thread, SLEEP_FOR_PEERS));
    figures[FIGURE_IO_WAIT] = (float)(thread->running_for_io + asleep_for(thread, SLEEP_FOR_IO));
}
