#include "watch/watcher.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "hardware/binding.h"
#include "protocol/messages.h"
#include "relay/usage.h"
#include "util/clock.h"
#include "watch/footprint.h"
#include "watch/main_thread.h"
#include "watch/remote_pages.h"

/* Looks come often at first, so that a short job has figures too, and then more and more seldom. */
static const double SHORTEST_INTERVAL = 0.25, LONGEST_INTERVAL = 10, LOOKS_IN_AGE = 40;

/* The time between two looks is at least this many times what a look costs. */
static const double REST_FACTOR = 1000;

/* A wake-up that comes this late shows that the job was suspended. That time does not count. */
static const double SUSPENSION = 2;

enum { GLANCES_IN_INTERVAL = 5, LOOKS_BETWEEN_SURVEYS = 8, STACK_BYTES = 512 << 10 };

/* All of this belongs to the thread. */
struct lookout {
    int socket; /* the shim closes its end when the thread is to stop */
    double began_at;
    double interval;
    double cost; /* of a look, lately */
    int looks;
    struct reading reading;
    struct activity activity;
    struct footprint footprint;
    struct main_thread program;
    double surveyed_memory;
};

static double own_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* A young job's first looks cost most, and must not leave it unwatched for its whole life. */
static double choose_interval(const struct lookout *lookout, double age)
{
    double usual = fmin(LONGEST_INTERVAL, fmax(SHORTEST_INTERVAL, age / LOOKS_IN_AGE));
    return fmax(usual, fmin(REST_FACTOR * lookout->cost, age / 8));
}

static void survey_pages(struct lookout *lookout)
{
    const float *figures = lookout->reading.figures;
    /* What is left while a program frees its memory says little about its run. */
    if (figures[FIGURE_PRIVATE_MEMORY] < lookout->surveyed_memory / 2)
        return;
    lookout->surveyed_memory = figures[FIGURE_PRIVATE_MEMORY];
    AUTO_BITMAP cpus = binding_cpus_of(lookout->program.pid);
    if (hwloc_bitmap_iszero(cpus))
        return;
    hwloc_bitmap_or(cpus, cpus, lookout->activity.busy_cpus);
    AUTO_BITMAP remote = remote_domains_of(cpus);
    if (hwloc_bitmap_iszero(remote)) {
        lookout->reading.figures[FIGURE_REMOTE_MEMORY] = 0;
        return;
    }
    main_thread_read_map(&lookout->program);
    remote_pages_look(lookout->program.pid, &lookout->program.map, remote, &lookout->reading);
}

static void look(struct lookout *lookout)
{
    struct reading *reading = &lookout->reading;
    struct activity *activity = &lookout->activity;
    double cpu_before = own_cpu_seconds();
    double age = clock_now() - lookout->began_at;
    double interval = age - reading->figures[FIGURE_WATCHED_SECONDS];
    lookout->interval = choose_interval(lookout, age);

    activity_look(activity, interval, reading);
    footprint_look(&lookout->footprint, activity->processes, activity->process_count, reading);
    /* What costs more, and seldom changes, is looked at only now and then. */
    bool is_survey = lookout->looks++ % LOOKS_BETWEEN_SURVEYS == 0 ||
                     reading->figures[FIGURE_PRIVATE_MEMORY] > 1.5 * lookout->surveyed_memory;
    if (activity->process_count > 0) {
        /* A script that runs many short commands is itself the program. */
        int candidates =
            activity->lasting_count ? activity->lasting_count : activity->process_count;
        if (activity->has_changed || is_survey)
            main_thread_follow(&lookout->program,
                               usage_find_program(activity->processes, candidates));
        main_thread_look(&lookout->program, activity, interval, lookout->interval, reading);
        if (is_survey)
            survey_pages(lookout);
    }
    reading->figures[FIGURE_SECONDS] = reading->figures[FIGURE_WATCHED_SECONDS] = (float)age;
    lookout->cost += (own_cpu_seconds() - cpu_before - lookout->cost) / 4;
}

/* Returns false if the thread is to stop. */
static bool rest(struct lookout *lookout)
{
    int pieces = lookout->program.wants_glances ? GLANCES_IN_INTERVAL : 1;
    double piece = lookout->interval / pieces;
    for (int i = 0; i < pieces; i++) {
        /* The pieces vary, so that the glances do not keep step with a program's own rhythm. */
        double seconds = pieces > 1 ? piece * (0.5 + drand48()) : piece;
        double due = clock_now() + seconds;
        if (poll(&(struct pollfd){lookout->socket, POLLIN, 0}, 1, (int)(1000 * seconds)) > 0)
            return false;
        if (clock_now() > due + SUSPENSION)
            lookout->began_at += clock_now() - due;
        if (pieces > 1)
            main_thread_glance(&lookout->program, piece, &lookout->reading);
    }
    /* A glance is worth several samples: the length of the sleep is exact, and only its cause is
     * not. */
    if (lookout->program.map.traits & TRAIT_USES_COLLECTIVES)
        lookout->reading.figures[FIGURE_PEER_SAMPLES] += 4 * GLANCES_IN_INTERVAL;
    return true;
}

static void *keep_watch(void *context)
{
    AUTO_FREE struct lookout *lookout = context;
    pthread_setname_np(pthread_self(), "dlaunch-watch");
    do {
        look(lookout);
        send(lookout->socket, &lookout->reading, sizeof(lookout->reading), MSG_NOSIGNAL);
    } while (rest(lookout));
    activity_clear(&lookout->activity);
    footprint_clear(&lookout->footprint);
    main_thread_clear(&lookout->program);
    close(lookout->socket);
    return NULL;
}

static void pass_on(struct watcher *watcher)
{
    SCOPED(buffer) body = {0};
    reading_transfer(WIRE_TO(&body), &watcher->latest);
    channel_send(*watcher->relay, MESSAGE_READING, &body);
}

static void on_reading(void *owner)
{
    struct watcher *watcher = owner;
    while (recv(watcher->readings.fd, &watcher->latest, sizeof(watcher->latest), MSG_DONTWAIT) >
           0) {
        /* The thread's count of the time leaves out any suspension. */
        watcher->began_at = clock_now() - watcher->latest.figures[FIGURE_SECONDS];
        pass_on(watcher);
    }
}

/* The thread inherits the shim's mask, so signals still wait for the shim's loop. If there can be
 * no thread, the rank has only the figures of its exit. */
static void start_thread(struct watcher *watcher)
{
    int ends[2];
    watcher->readings.fd = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    struct lookout *lookout = NEW(lookout, .socket = ends[1], .began_at = watcher->began_at);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, keep_watch, lookout) == 0) {
        loop_add(watcher->loop, &watcher->readings, ends[0], on_reading, watcher);
    } else {
        close(ends[0]);
        close(ends[1]);
        free(lookout);
    }
    pthread_attr_destroy(&attributes);
}

double watcher_tick(struct watcher *watcher)
{
    if (!watcher->loop || watcher->has_thread)
        return NEVER;
    if (clock_now() < watcher->began_at + SHORTEST_INTERVAL)
        return watcher->began_at + SHORTEST_INTERVAL;
    watcher->has_thread = true;
    start_thread(watcher);
    return NEVER;
}

uint64_t watcher_finish(struct watcher *watcher, uint64_t peak_memory)
{
    if (!watcher->loop)
        return peak_memory;
    if (watcher->has_thread) {
        on_reading(watcher);
        loop_close(watcher->loop, &watcher->readings);
    }
    watcher->loop = NULL;
    float *figures = watcher->latest.figures;
    activity_note_reaped(&watcher->latest);
    figures[FIGURE_SECONDS] = (float)(clock_now() - watcher->began_at);
    figures[FIGURE_PEAK_MEMORY] = fmaxf(figures[FIGURE_PEAK_MEMORY], (float)peak_memory);
    pass_on(watcher);
    return (uint64_t)figures[FIGURE_PEAK_MEMORY];
}
