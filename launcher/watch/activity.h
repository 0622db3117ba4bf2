/* Which processes a rank has, and how their threads fare on the CPUs. */
#pragma once

#include "hardware/bitmap.h"
#include "protocol/figures.h"
#include "util/proc.h"

/* What all of a rank's processes have done so far, those that have ended included. */
struct totals {
    double system_seconds;
    double stored_bytes; /* read from storage, or written to it */
    double moved_bytes;  /* by any read() or write(), and the number of those calls */
    double calls;
};

/* `{0}` has seen nothing yet. */
struct activity {
    struct process *processes; /* the descendants of this one, parents before their children */
    int process_count;
    int lasting_count; /* so many of the first were there at the last look too */
    bool has_changed;  /* those are not the same as then, or one has changed its program */
    struct totals totals;
    double cores_used;        /* since the last look */
    hwloc_bitmap_t busy_cpus; /* that the busy threads may run on; empty if none is busy */

    /* The rest is for activity.c alone. */
    struct known_thread *threads; /* in the order of their ids */
    int thread_count;
    int busy_threads;
};

/* Brings `reading` up to date, `interval` seconds after the last look. */
void activity_look(struct activity *activity, double interval, struct reading *reading);
void activity_clear(struct activity *activity);

/* Raises the CPU time and the bytes in `reading` to those of the processes that this one has
 * reaped. */
void activity_note_reaped(struct reading *reading);
