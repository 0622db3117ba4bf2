#include "watch/profile.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* This is no round number, so that the samples do not keep step with a program's own rhythm. */
static const double SAMPLES_IN_INTERVAL = 24.31;

/* The ring has room for the samples of four intervals. */
enum { RING_BYTES = 32 << 10, STACK_WORDS = 32 };

/* A PERF_RECORD_SAMPLE of a thread in user mode. */
struct sample_record {
    struct perf_event_header header;
    uint64_t address;
    uint64_t stack_room;
    uint64_t stack[STACK_WORDS];
    uint64_t stack_bytes;
};

struct profile {
    int fd;
    struct perf_event_mmap_page *control; /* the ring follows this page */
    size_t mapped_bytes;
    uint64_t nanoseconds; /* between two samples */
};

static uint64_t nanoseconds_for(double interval)
{
    return (uint64_t)(1e9 * interval / SAMPLES_IN_INTERVAL);
}

struct profile *profile_create(pid_t thread, double interval)
{
    /* Without the kernel's own code, an ordinary user may do this under perf_event_paranoid 2. */
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(event),
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = nanoseconds_for(interval),
                                    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_STACK_USER,
                                    .sample_stack_user = STACK_WORDS * sizeof(uint64_t),
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    AUTO_CLOSE int fd =
        (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = page + MAX(page, RING_BYTES);
    void *control =
        fd < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return NULL;
    return NEW(profile, take_fd(&fd), control, bytes, event.sample_period);
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    munmap(profile->control, profile->mapped_bytes);
    close(profile->fd);
    free(profile);
}

/* A record may wrap around the ring's end. */
static void copy_from_ring(const struct perf_event_mmap_page *control, uint64_t position, void *out,
                           size_t length)
{
    const char *ring = (const char *)control + control->data_offset;
    size_t start = position % control->data_size;
    size_t first = MIN(length, control->data_size - start);
    memcpy(out, ring + start, first);
    memcpy((char *)out + first, ring, length - first);
}

static void count_sample(struct profile_counts *counts, const struct sample_record *sample,
                         const struct address_map *map)
{
    enum code_owner owner = address_map_owner(map, sample->address);
    if (owner == CODE_RUNTIME) {
        owner = address_map_caller(map, sample->stack,
                                   MIN(STACK_WORDS, sample->stack_bytes / sizeof(uint64_t)));
        counts->in_runtime++;
        counts->in_runtime_for_mpi += owner == CODE_MPI;
    }
    counts->all++;
    counts->in_mpi += owner == CODE_MPI;
}

struct profile_counts profile_take(struct profile *profile, const struct address_map *map,
                                   double interval)
{
    struct perf_event_mmap_page *control = profile->control;
    struct profile_counts counts = {.seconds_each = (double)profile->nanoseconds / 1e9};
    uint64_t end = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    struct sample_record record;
    for (uint64_t position = control->data_tail; position < end; position += record.header.size) {
        copy_from_ring(control, position, &record, sizeof(record));
        if (record.header.type == PERF_RECORD_SAMPLE && record.header.size == sizeof(record))
            count_sample(&counts, &record, map);
    }
    __atomic_store_n(&control->data_tail, end, __ATOMIC_RELEASE);

    uint64_t wanted = nanoseconds_for(interval);
    if (wanted != profile->nanoseconds && ioctl(profile->fd, PERF_EVENT_IOC_PERIOD, &wanted) == 0)
        profile->nanoseconds = wanted;
    return counts;
}
