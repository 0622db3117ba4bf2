#include "relay/usage.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "containers/container.h"
#include "util/clock.h"
#include "util/proc.h"
#include "util/text.h"

/* The kernel counts CPU time in hundredths of a second, so this resolves 5%. */
enum { CPU_WINDOW_MS = 200 };

enum rank_state usage_state_of(pid_t pid)
{
    switch (proc_read(pid).state) {
    case 'R':
        return STATE_RUNNING;
    case 'D':
        return STATE_IN_KERNEL;
    case 'T':
        return STATE_STOPPED;
    case 't':
        return STATE_TRACED;
    case 'Z':
    case 'X':
    case 0:
        return STATE_EXITED;
    default:
        return STATE_SLEEPING;
    }
}

/* A helper starts the program or carries its output. It may use more memory than the program. */
static bool is_helper(const struct process *process)
{
    const char *const *helpers =
        NAMES("sh", "bash", "dash", "zsh", "ksh", "tcsh", "busybox", "time", "timeout", "tee", "uv",
              "pixi", "conda", "*mamba", "perf", "perf_*", "strace", "ltrace", "gdb", "gdbserver",
              "nsys*", "ncu*", "py-spy");
    AUTO_FREE char *path = proc_executable(process->pid);
    return text_matches_any(basename(path), helpers) || container_is_helper(basename(path)) ||
           text_matches_any(process->name, NAMES("conda"));
}

/* A rank's processes, parents before their children. */
struct family {
    pid_t *pids;
    int count;
    double cpu_before, measured_at;
};

/* Python's multiprocessing may also start its workers afresh. */
static bool is_worker(pid_t pid)
{
    static const char mark[] = "from multiprocessing.";
    SCOPED(buffer) words = proc_read_file(pid, "cmdline");
    return proc_read(pid).is_copy || memmem(buffer_text(&words), words.length, mark, strlen(mark));
}

/* Returns the process that `pid` works for, if `pid` is a worker such as a data loader's. A program
 * that a script has started is no worker, even if both use the same interpreter. */
static pid_t original_of(pid_t pid)
{
    AUTO_FREE char *executable = proc_executable(pid);
    for (;;) {
        struct process parent = proc_read(proc_read(pid).parent);
        AUTO_FREE char *parents = proc_executable(parent.pid);
        if (!*parents || strcmp(parents, executable) != 0 || is_helper(&parent) || !is_worker(pid))
            return pid;
        pid = parent.pid;
    }
}

pid_t usage_find_program(const struct process *processes, int count)
{
    const struct process *largest = NULL;
    FOR_EACH (process, processes, count)
        if (process->resident_pages > (largest ? largest->resident_pages : 0) &&
            !is_helper(process))
            largest = process;
    return largest ? original_of(largest->pid) : processes->pid;
}

static void describe_program(struct sample *sample, const struct family *family)
{
    AUTO_FREE struct process *processes = xcalloc((size_t)family->count, sizeof(*processes));
    for (int i = 0; i < family->count; i++) {
        processes[i] = proc_read(family->pids[i]);
        sample->memory += processes[i].resident_pages * (uint64_t)sysconf(_SC_PAGESIZE);
    }
    if (family->count > 0)
        sample->pid = usage_find_program(processes, family->count);
    sample->state = usage_state_of(sample->pid);
}

static double cpu_seconds(const struct family *family)
{
    uint64_t ticks = 0;
    for (int i = 0; i < family->count; i++)
        ticks += proc_read(family->pids[i]).cpu_ticks;
    return proc_seconds(ticks);
}

static void measure_cpu(struct sample *samples, struct family *families, int count)
{
    for (int i = 0; i < count; i++) {
        families[i].cpu_before = cpu_seconds(&families[i]);
        families[i].measured_at = clock_now();
    }
    poll(NULL, 0, CPU_WINDOW_MS);
    for (int i = 0; i < count; i++) {
        double used = fmax(0, cpu_seconds(&families[i]) - families[i].cpu_before);
        samples[i].cpu = (int)lround(100 * used / (clock_now() - families[i].measured_at));
    }
}

void usage_measure(struct sample *samples, int count, bool with_cpu)
{
    int total;
    AUTO_FREE struct process *all = proc_list(&total);
    AUTO_FREE struct family *families = xcalloc((size_t)count, sizeof(*families));
    for (int i = 0; i < count; i++) {
        pid_t shim = proc_read(samples[i].pid).parent;
        if (shim > 1)
            families[i].pids = proc_descendants(shim, all, total, &families[i].count);
        describe_program(&samples[i], &families[i]);
    }
    if (with_cpu)
        measure_cpu(samples, families, count);
    for (int i = 0; i < count; i++)
        free(families[i].pids);
}
