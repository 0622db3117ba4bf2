/* Where the main thread of a rank's program spends its time: with the other ranks, in I/O, or at
 * its own work. The kernel counts exactly how long the thread runs and sleeps. Samples say what
 * for. */
#pragma once

#include "watch/activity.h"
#include "watch/profile.h"

enum sleep_reason { SLEEP_FOR_PEERS, SLEEP_FOR_IO, SLEEP_FOR_OTHER, SLEEP_REASON_COUNT };

/* `{0}` follows no program yet. */
struct main_thread {
    pid_t pid;
    struct address_map map;
    bool wants_glances; /* before the next look, since it sleeps at times */

    /* The rest is for main_thread.c alone. */
    double library_size; /* when the map was read */
    struct profile *profile;
    struct thread_times times;
    double sleeps; /* how often it has given way */
    struct process ticks;
    struct totals totals;
    /* Recent counts, which fade. */
    double in_runtime, in_runtime_for_mpi, system_seconds;
    /* Sums over all programs that were followed. */
    double asleep, glanced[SLEEP_REASON_COUNT];
    double running_for_peers, running_for_io;
};

/* Follows this process from now on, if it is another. */
void main_thread_follow(struct main_thread *thread, pid_t pid);
void main_thread_read_map(struct main_thread *thread);

/* If the thread is asleep, notes why. The glance stands for `seconds` of the time. */
void main_thread_glance(struct main_thread *thread, double seconds, struct reading *reading);

/* Brings `reading` up to date. The last look was `interval` seconds ago, and the next is to come in
 * `next_interval`. */
void main_thread_look(struct main_thread *thread, const struct activity *activity, double interval,
                      double next_interval, struct reading *reading);

void main_thread_clear(struct main_thread *thread);
