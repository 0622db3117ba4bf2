/* All that happens in a run, in one list. Sockets, signals and timers only add to it; what to do
 * next, why a try ended and whether to try again are read from it. */
#pragma once

#include <stdbool.h>

/* Each row: the kind, its name in events.jsonl, whether it has a rank, and what its `number` and
 * `amount` are called there. */
#define EVENT_KINDS(X)                                                                             \
    /* Signals to dlaunch. A warning is the scheduler's, that time is short. */                    \
    X(INTERRUPTED, "interrupted", false, "signal", NULL)                                           \
    X(WARNED, "warned", false, "signal", NULL)                                                     \
    X(SIGNALLED, "signalled", false, "signal", NULL)                                               \
    X(RESUMED, "resumed", false, NULL, NULL)                                                       \
    /* Tries, and what becomes of hosts between them. The text says why, or names the spare. */    \
    X(TRY_BEGAN, "try_began", false, NULL, NULL)                                                   \
    X(TRY_PLACED, "try_placed", false, "ranks", NULL)                                              \
    X(TRY_ENDED, "try_ended", true, "exit_code", "seconds")                                        \
    X(HOST_RETIRED, "host_retired", false, NULL, NULL)                                             \
    X(HOST_SUSPECTED, "host_suspected", false, "exit_code", NULL)                                  \
    X(HOST_REPLACED, "host_replaced", false, NULL, NULL)                                           \
    X(HOST_DROPPED, "host_dropped", false, NULL, NULL)                                             \
    X(HOST_RESTORED, "host_restored", false, "exit_code", NULL)                                    \
    /* The steps of a launch, in order; see lifecycle.h. */                                        \
    X(LAUNCH_BEGAN, "launch_began", false, "ranks", NULL)                                          \
    X(ASSIGNED, "assigned", false, NULL, NULL)                                                     \
    X(STARTED, "started", false, NULL, NULL)                                                       \
    X(STOPPING, "stopping", false, NULL, NULL)                                                     \
    X(SIGNAL_DEFERRED, "signal_deferred", false, NULL, NULL)                                       \
    X(SIGNAL_SENT, "signal_sent", false, NULL, NULL)                                               \
    X(SCHEDULER_ASKED, "scheduler_asked", false, NULL, NULL)                                       \
    X(SCHEDULER_LIMIT, "scheduler_limit", false, NULL, "limit")                                    \
    X(SURVIVORS_KILLED, "survivors_killed", false, NULL, NULL)                                     \
    X(KILLING, "killing", false, NULL, NULL)                                                       \
    X(STRAGGLERS_DROPPED, "stragglers_dropped", false, NULL, NULL)                                 \
    X(RELEASED, "released", false, NULL, NULL)                                                     \
    X(OUTPUT_FINISHING, "output_finishing", false, NULL, NULL)                                     \
    X(READER_ABANDONED, "reader_abandoned", false, NULL, NULL)                                     \
    X(OUTPUT_ABANDONED, "output_abandoned", false, NULL, NULL)                                     \
    X(CLOSING, "closing", false, NULL, NULL)                                                       \
    X(LAUNCHER_TERMINATED, "launcher_terminated", false, NULL, NULL)                               \
    X(LAUNCH_ENDED, "launch_ended", false, NULL, NULL)                                             \
    /* dlaunch's own reasons to end one. FINISHED: only daemons are left, or none was to start. */ \
    X(FINISHED, "finished", false, NULL, NULL)                                                     \
    X(FAILED, "failed", true, "exit_code", NULL)                                                   \
    X(TIMED_OUT, "timed_out", false, NULL, NULL)                                                   \
    X(START_TIMED_OUT, "start_timed_out", false, NULL, "limit")                                    \
    X(STALLED, "stalled", false, NULL, NULL)                                                       \
    X(STACKS, "stacks", false, NULL, NULL)                                                         \
    /* Hosts. An abandoned one did not end its ranks when told to. */                              \
    X(RELAY_JOINED, "relay_joined", false, "remote", NULL)                                         \
    X(HARDWARE_ASKED, "hardware_asked", false, NULL, NULL)                                         \
    X(HARDWARE_RECEIVED, "hardware_received", false, NULL, NULL)                                   \
    X(RELAY_LEFT, "relay_left", false, NULL, NULL)                                                 \
    X(RELAY_LOST, "relay_lost", true, NULL, NULL)                                                  \
    X(HOST_LOST, "host_lost", true, NULL, NULL)                                                    \
    X(HOST_ABANDONED, "host_abandoned", true, NULL, NULL)                                          \
    /* Ranks. STOPPED is the exit of one that was told to stop. GONE has its last output. */       \
    X(CHECKED_IN, "checked_in", true, "remote", NULL)                                              \
    X(READY, "ready", true, NULL, NULL)                                                            \
    X(RANK_EXITED, "rank_exited", true, "wait_status", "peak_memory_bytes")                        \
    X(RANK_STOPPED, "rank_stopped", true, "wait_status", "peak_memory_bytes")                      \
    X(OUT_OF_MEMORY, "out_of_memory", true, NULL, NULL)                                            \
    X(RANK_GONE, "rank_gone", true, "left_processes", "silence")                                   \
    X(SHIM_SIGNALLED, "shim_signalled", true, "signal", NULL)                                      \
    X(SHIM_ORPHANED, "shim_orphaned", true, NULL, NULL)                                            \
    X(SHIM_LOST, "shim_lost", true, NULL, NULL)                                                    \
    /* The launcher. It is stuck when its words show that a host will never check in. */           \
    X(LAUNCHER_STUCK, "launcher_stuck", false, NULL, NULL)                                         \
    X(LAUNCHER_SPAWNS, "launcher_spawns", false, NULL, NULL)                                       \
    X(SPAWN_REFUSED, "spawn_refused", false, "exit_code", NULL)                                    \
    X(LAUNCHER_ENDED, "launcher_ended", false, "wait_status", NULL)                                \
    X(LAUNCHER_SAID, "launcher_said", false, NULL, NULL)                                           \
    X(LAUNCHER_NOTICE, "launcher_notice", false, NULL, NULL)                                       \
    /* Output. It is cut when some of a rank's never arrived, and closed when its reader went. */  \
    X(OUTPUT_CUT, "output_cut", true, "after_timeout", NULL)                                       \
    X(OUTPUT_CLOSED, "output_closed", false, NULL, NULL)                                           \
    X(OUTPUT_ENDED, "output_ended", false, NULL, NULL)

#define AS_ENUMERATOR(kind, ...) EVENT_##kind,
enum event_kind { EVENT_NONE, EVENT_KINDS(AS_ENUMERATOR) EVENT_KIND_COUNT };
#undef AS_ENUMERATOR

struct event {
    enum event_kind kind;
    int try;  /* counted from 0 */
    int rank; /* or -1 */
    int number;
    double time; /* by clock_now() */
    double amount;
    const char *host; /* or NULL */
    const char *text; /* or NULL */
};

struct event_format {
    const char *name;
    bool has_rank;
    const char *number, *amount;
};

extern const struct event_format event_formats[EVENT_KIND_COUNT];

/* `{0}` is empty. Owns the texts of its events. */
struct events {
    struct event *items;
    int count;
    void *hosts; /* a search tree, so that each name is kept once */
};

void events_clear(struct events *events);

/* Adds a copy. The result is good until the next change to the list. */
const struct event *events_add(struct events *events, struct event event);

/* The latest of a kind, or NULL. */
const struct event *events_last(const struct events *events, enum event_kind kind);

/* Once the list is long, drops the everyday news of each rank, so that a large job can restart
 * without end. Call it between tries. */
void events_trim(struct events *events);
