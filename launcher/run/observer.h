/* A feature of a run is an observer: one file in run/observers, and one row in that folder's table.
 * An observer is told of every event, may add events, and may ask for a wake-up. The rest of the
 * run knows nothing of it. */
#pragma once

#include "run/core/events.h"
#include "util/wire.h"

struct host_link;
struct run;

/* Every function is optional. `self` is the observer's state: `size` bytes that start as zeros. */
struct observer {
    size_t size;
    /* Returns false if the run has no use for this observer, which is then never called again. */
    bool (*begin)(void *self, struct run *run);
    /* The event is already part of run->events, run->progress and run->recovery. */
    void (*on_event)(void *self, struct run *run, const struct event *event);
    /* Is offered each message from a relay that the launch has no use for. True takes it. */
    bool (*on_message)(void *self, struct host_link *host, int type, struct wire *body);
    /* Called each time that the run is about to sleep. Ask for the next wake-up here, with
     * run_wake_at(), because earlier requests are forgotten. */
    void (*on_wake)(void *self, struct run *run);
    /* Called in the table's order when the run is over. `result` has an exit code of 0 if the run
     * has succeeded so far. run_add_failure() changes it. */
    void (*end)(void *self, struct run *run, struct error *result);
};
