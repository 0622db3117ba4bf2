#include "watch/activity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "hardware/binding.h"

/* A thread is busy if it runs, or waits for a CPU, for this share of the time. */
static const double BUSY_SHARE = 0.25;

enum { BLOCK_BYTES = 512 };

struct known_thread {
    pid_t id;
    struct thread_times times;
};

/* What one look adds up. */
struct census {
    double interval;
    struct activity now;
    double cpu_seconds, read_bytes, written_bytes;
    struct thread_times busy; /* of the busy threads, since the last look */
    int traits;
};

static int by_id(const void *a, const void *b)
{
    return ((const struct known_thread *)a)->id - ((const struct known_thread *)b)->id;
}

static void add_process(struct activity *now, pid_t pid)
{
    FOR_EACH (known, now->processes, now->process_count)
        if (known->pid == pid)
            return;
    struct process process = proc_read(pid);
    if (process.state)
        *ARRAY_ADD(now->processes, now->process_count) = process;
}

/* Reading all of /proc would cost far more on a large host. */
static void add_children(struct census *census, pid_t pid, pid_t thread)
{
    int count;
    AUTO_FREE pid_t *children = proc_children(pid, thread, &count);
    if (count < 0 && pid == getpid())
        census->traits |= TRAIT_LACKS_CHILDREN;
    for (int i = 0; i < count; i++)
        add_process(&census->now, children[i]);
}

static void count_thread(struct census *census, const struct activity *before, pid_t pid, pid_t id)
{
    struct activity *now = &census->now;
    struct known_thread thread = {.id = id};
    if (!proc_read_times(pid, id, &thread.times)) {
        add_children(census, pid, id);
        return;
    }
    *ARRAY_ADD(now->threads, now->thread_count) = thread;
    const struct known_thread *known =
        before->threads
            ? bsearch(&thread, before->threads, (size_t)before->thread_count, sizeof(thread), by_id)
            : NULL;
    double running = thread.times.running - (known ? known->times.running : 0);
    double waiting = thread.times.waiting - (known ? known->times.waiting : 0);
    /* A thread that has not run has started no process. */
    if (running != 0)
        add_children(census, pid, id);
    if (running + waiting < BUSY_SHARE * census->interval)
        return;
    now->busy_threads++;
    census->busy.running += running;
    census->busy.waiting += waiting;
    AUTO_BITMAP cpus = binding_cpus_of(id);
    hwloc_bitmap_or(now->busy_cpus, now->busy_cpus, cpus);
}

static void count_process(struct census *census, const struct activity *before,
                          struct process process)
{
    struct totals *totals = &census->now.totals;
    census->cpu_seconds += proc_seconds(process.cpu_ticks);
    totals->system_seconds += proc_seconds(process.system_ticks);

    SCOPED(buffer) io = proc_read_file(process.pid, "io");
    census->read_bytes += proc_field(&io, "read_bytes");
    census->written_bytes += proc_field(&io, "write_bytes");
    totals->moved_bytes += proc_field(&io, "rchar") + proc_field(&io, "wchar");
    totals->calls += proc_field(&io, "syscr") + proc_field(&io, "syscw");

    int count;
    AUTO_FREE pid_t *threads = proc_threads(process.pid, &count);
    for (int i = 0; i < count; i++)
        count_thread(census, before, process.pid, threads[i]);
}

/* A process that was the rank's at the last look still is, unless its id has been given anew. */
static void add_lasting(struct activity *now, const struct activity *before)
{
    FOR_EACH (known, before->processes, before->process_count) {
        struct process process = proc_read(known->pid);
        bool lasts = process.state && process.began == known->began;
        if (lasts)
            *ARRAY_ADD(now->processes, now->process_count) = process;
        bool was_lasting = known - before->processes < before->lasting_count;
        now->has_changed |=
            lasts != was_lasting || (lasts && strcmp(process.name, known->name) != 0);
    }
    now->lasting_count = now->process_count;
}

static void raise_figure(struct reading *reading, enum figure figure, double value)
{
    reading->figures[figure] = fmaxf(reading->figures[figure], (float)value);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct census census_of_reaped(void)
{
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped);
    return (struct census){.cpu_seconds = seconds_of(reaped.ru_utime) + seconds_of(reaped.ru_stime),
                           .read_bytes = (double)reaped.ru_inblock * BLOCK_BYTES,
                           .written_bytes = (double)reaped.ru_oublock * BLOCK_BYTES,
                           .now.totals.system_seconds = seconds_of(reaped.ru_stime)};
}

/* A process that ends during a look can be missed, so a sum may dip for a moment. */
static void note_sums(struct reading *reading, const struct census *census)
{
    raise_figure(reading, FIGURE_CPU_SECONDS, census->cpu_seconds);
    raise_figure(reading, FIGURE_READ_BYTES, census->read_bytes);
    raise_figure(reading, FIGURE_WRITTEN_BYTES, census->written_bytes);
}

void activity_note_reaped(struct reading *reading)
{
    struct census census = census_of_reaped();
    note_sums(reading, &census);
}

static void note_crowding(struct reading *reading, const struct census *census)
{
    float *figures = reading->figures;
    double wanted = census->busy.running + census->busy.waiting;
    /* A burst of many threads counts for as long as it has lasted, and not once for each thread. */
    float waited = (float)(census->busy.waiting / fmax(1, wanted / census->interval));
    figures[FIGURE_BUSY_SECONDS] += (float)wanted;
    figures[FIGURE_CPU_WAIT] += waited;

    AUTO_BITMAP own = binding_cpus_of(0);
    int threads = census->now.busy_threads, usable = hwloc_bitmap_weight(census->now.busy_cpus);
    if (usable == 0 || threads <= usable)
        return;
    bool is_self_bound = usable < hwloc_bitmap_weight(own);
    figures[is_self_bound ? FIGURE_SELF_BOUND_WAIT : FIGURE_OUTNUMBERED_WAIT] += waited;
    if (is_self_bound)
        figures[FIGURE_SELF_BOUND_CPUS] = (float)usable;
}

void activity_look(struct activity *activity, double interval, struct reading *reading)
{
    struct census census = census_of_reaped();
    struct activity *now = &census.now;
    census.interval = interval;
    now->busy_cpus = hwloc_bitmap_alloc();
    add_lasting(now, activity);
    add_children(&census, getpid(), getpid());
    for (int i = 0; i < now->process_count; i++)
        count_process(&census, activity, now->processes[i]);
    if (now->thread_count > 1)
        qsort(now->threads, (size_t)now->thread_count, sizeof(*now->threads), by_id);

    if (!proc_read_times(getpid(), getpid(), &(struct thread_times){0}))
        census.traits |= TRAIT_LACKS_SCHEDSTAT;
    reading->traits |= census.traits;
    now->cores_used = fmax(0, census.cpu_seconds - reading->figures[FIGURE_CPU_SECONDS]) / interval;
    now->totals.stored_bytes = census.read_bytes + census.written_bytes;
    note_sums(reading, &census);
    note_crowding(reading, &census);
    raise_figure(reading, FIGURE_BUSY_THREADS,
                 MIN(now->busy_threads, MAX(activity->busy_threads, 1)));
    activity_clear(activity);
    *activity = *now;
}

void activity_clear(struct activity *activity)
{
    free(activity->processes);
    free(activity->threads);
    hwloc_bitmap_free(activity->busy_cpus);
}
