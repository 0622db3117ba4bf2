/* An MPI program that works in steps for SECONDS, with a fault planted in one rank.
 *
 *   planted SECONDS [RANK FAULT AMOUNT]
 *
 * The table at the end has the faults, and says what AMOUNT is for each. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20 };
static const double STEP_SECONDS = 0.01;

static char block[MIB / 16];

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void work(double seconds)
{
    volatile double sum = 0;
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 20000; i++)
            sum += i;
}

static void *work_for_ever(void *unused)
{
    for (;;)
        work(1);
    return unused;
}

static void take_memory(size_t bytes)
{
    if (bytes > 0 && mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        abort();
}

static void bind_to(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

static void start_threads(int count)
{
    pthread_t thread;
    while (--count > 0)
        pthread_create(&thread, NULL, work_for_ever, NULL);
}

static void start_threads_on_one_cpu(int count)
{
    bind_to(sched_getcpu());
    start_threads(count);
}

static void hold_memory(int megabytes)
{
    take_memory((size_t)megabytes * MIB);
}

static void hold_memory_near(int cpu)
{
    cpu_set_t own;
    sched_getaffinity(0, sizeof(own), &own);
    bind_to(cpu);
    hold_memory(200);
    sched_setaffinity(0, sizeof(own), &own);
}

static void work_longer(int percent)
{
    work(STEP_SECONDS * percent / 100);
}

static void leak(int megabytes)
{
    static double leaked_until;
    double now = seconds_on(CLOCK_MONOTONIC);
    take_memory(leaked_until > 0 ? (size_t)((now - leaked_until) * megabytes * MIB) : 0);
    leaked_until = now;
}

static void write_file(int flags, int steps)
{
    int fd = open("planted.data", O_WRONLY | O_CREAT | flags, 0600);
    for (double end = seconds_on(CLOCK_MONOTONIC) + steps * STEP_SECONDS;
         seconds_on(CLOCK_MONOTONIC) < end;)
        if (pwrite(fd, block, sizeof(block), 0) < 0)
            abort();
    close(fd);
}

static void write_to_disk(int steps)
{
    write_file(O_SYNC, steps);
}

static void write_to_cache(int steps)
{
    write_file(0, steps);
}

static const struct fault {
    const char *name;
    void (*at_start)(int amount);
    void (*in_each_step)(int amount);
} faults[] = {
    {"threads", start_threads, NULL},           /* how many */
    {"rebind", start_threads_on_one_cpu, NULL}, /* the same */
    {"hold", hold_memory, NULL},                /* megabytes */
    {"remote", hold_memory_near, NULL},         /* the CPU that first touches the memory */
    {"slow", NULL, work_longer},                /* percent more work */
    {"leak", NULL, leak},                       /* megabytes a second */
    {"sync", NULL, write_to_disk},              /* times as long as the work */
    {"write", NULL, write_to_cache},            /* the same */
};

int main(int argc, char **argv)
{
    int rank, level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    struct fault fault = {0};
    for (size_t i = 0; argc == 5 && i < sizeof(faults) / sizeof(*faults); i++)
        if (strcmp(faults[i].name, argv[3]) == 0 && strtol(argv[2], NULL, 10) == rank)
            fault = faults[i];
    int amount = argc == 5 ? (int)strtol(argv[4], NULL, 10) : 0;
    if (fault.at_start)
        fault.at_start(amount);
    double end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[1], NULL);
    for (int goes_on = 1; goes_on;) {
        work(STEP_SECONDS);
        if (fault.in_each_step)
            fault.in_each_step(amount);
        int has_time = seconds_on(CLOCK_MONOTONIC) < end;
        MPI_Allreduce(&has_time, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
