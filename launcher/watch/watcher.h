/* Measures this shim's rank while it runs, and sends the readings to the relay.
 *
 * A thread of its own does that. A read of /proc can block for as long as the program hangs on a
 * file server, and the shim must still pass signals on. The thread runs on the rank's own CPUs, so
 * the ranks of a host all pay at once, and each only for itself. */
#pragma once

#include "protocol/channel.h"
#include "protocol/figures.h"

struct watcher {
    /* The owner fills these in when the program starts. `{0}` watches nothing. */
    struct loop *loop;
    struct channel *const *relay;
    double began_at;

    /* The rest is for watcher.c alone. */
    bool has_thread;
    struct watch readings;
    struct reading latest;
};

/* Starts the thread when the program has run long enough. Returns when to call this again. */
double watcher_tick(struct watcher *watcher);

/* Call this when the program has been reaped. It sends the last reading. Given the peak of the
 * largest process, it returns that of all the rank's processes. */
uint64_t watcher_finish(struct watcher *watcher, uint64_t peak_memory);
