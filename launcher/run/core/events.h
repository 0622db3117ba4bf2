/* All that happens in a run, in one list. Sockets, signals and timers only add events. What to do
 * next, why a launch ended and whether to try again are all read from the events.
 * docs/run-records.md says what each kind of event means, and a new kind needs a row there. */
#pragma once

#include <stdbool.h>

#include "spec/job.h"

/* Why a launch ended. */
enum cause_kind {
    CAUSE_NONE,
    CAUSE_FINISHED, /* nothing went wrong */
    CAUSE_RANK_FAILED,
    CAUSE_ABORT,
    CAUSE_NO_FINALIZE,
    CAUSE_OUT_OF_MEMORY, /* and the shims were killed with their programs */
    CAUSE_ERROR,
    CAUSE_INTERRUPTED,
    CAUSE_WARNED,
    CAUSE_ALLOCATION_ENDED,
    CAUSE_TIME_LIMIT,
    CAUSE_START_TIMEOUT,
    CAUSE_OUTPUT_CLOSED,
    CAUSE_HOST_LOST,
    CAUSE_RELAY_LOST,
    CAUSE_SHIM_LOST,
    CAUSE_SHIM_SIGNALLED,
    CAUSE_SHIM_ORPHANED,
    CAUSE_LAUNCHER_ENDED,
};

/* One row for each kind of event. A row that lacks a column does not compile. The columns are:
 *
 * 1. The kind, and its name in events.jsonl.
 * 2. RANK if the event can be about one rank, and otherwise RUN.
 * 3. The names of its `number` and `amount` in events.jsonl, or NULL for those that are left out.
 * 4. Its effect. ENDS(cause, restart) ends the launch with that cause, and `restart` names the
 *    values of restart_on under which the job then starts again. progress.c lists the few cases in
 *    which such an event is harmless. NOTED ends nothing. ROUTINE ends nothing either, and is
 *    dropped from memory once the list is long. */
// clang-format off
#define EVENT_KINDS(X)                                                                             \
    /* Signals to dlaunch. */                                                                      \
    X(INTERRUPTED, "interrupted", RUN, "signal", NULL, ENDS(INTERRUPTED, NO_RESTART))              \
    X(WARNED, "warned", RUN, "signal", NULL, ENDS(WARNED, NO_RESTART))                             \
    X(SIGNALLED, "signalled", RUN, "signal", NULL, NOTED)                                          \
    X(RESUMED, "resumed", RUN, NULL, NULL, NOTED)                                                  \
    X(STACKS_WANTED, "stacks_wanted", RUN, NULL, NULL, NOTED)                                      \
    /* Before a launch. */                                                                         \
    X(WAITING, "waiting", RUN, NULL, NULL, NOTED)                                                  \
    /* Tries. */                                                                                   \
    X(TRY_BEGAN, "try_began", RUN, NULL, NULL, NOTED)                                              \
    X(TRY_PLACED, "try_placed", RUN, "ranks", NULL, NOTED)                                         \
    X(JUDGED, "judged", RUN, "exit_code", NULL, NOTED)                                             \
    X(TRY_ENDED, "try_ended", RANK, "exit_code", "program_seconds", NOTED)                         \
    X(RESTARTING, "restarting", RUN, NULL, NULL, NOTED)                                            \
    /* What becomes of hosts between launches. */                                                  \
    X(CHECK_BEGAN, "check_began", RUN, NULL, NULL, NOTED)                                          \
    X(HOST_FAULTY, "host_faulty", RUN, "unreachable", NULL, NOTED)                                 \
    X(CHECK_ENDED, "check_ended", RUN, NULL, NULL, NOTED)                                          \
    X(HOST_RETIRED, "host_retired", RUN, NULL, NULL, NOTED)                                        \
    X(HOST_SUSPECTED, "host_suspected", RUN, "exit_code", NULL, NOTED)                             \
    X(HOST_REPLACED, "host_replaced", RUN, NULL, NULL, NOTED)                                      \
    X(HOST_DROPPED, "host_dropped", RUN, NULL, NULL, NOTED)                                        \
    X(HOST_RESTORED, "host_restored", RUN, "exit_code", NULL, NOTED)                               \
    /* The steps of a launch, in order. lifecycle.h explains them. */                              \
    X(LAUNCH_BEGAN, "launch_began", RUN, "ranks", NULL, NOTED)                                     \
    X(COUNTED, "counted", RUN, "ranks", NULL, NOTED)                                               \
    X(ASSIGNED, "assigned", RUN, NULL, NULL, NOTED)                                                \
    X(STARTED, "started", RUN, NULL, NULL, NOTED)                                                  \
    X(STOPPING, "stopping", RUN, NULL, NULL, NOTED)                                                \
    X(SIGNAL_DEFERRED, "signal_deferred", RUN, NULL, NULL, NOTED)                                  \
    X(SIGNAL_SENT, "signal_sent", RUN, NULL, NULL, NOTED)                                          \
    X(SCHEDULER_ASKED, "scheduler_asked", RUN, NULL, NULL, NOTED)                                  \
    X(SCHEDULER_LIMIT, "scheduler_limit", RUN, NULL, "limit", NOTED)                               \
    X(SURVIVORS_KILLED, "survivors_killed", RUN, NULL, NULL, NOTED)                                \
    X(KILLING, "killing", RUN, NULL, NULL, NOTED)                                                  \
    X(STRAGGLERS_DROPPED, "stragglers_dropped", RUN, NULL, NULL, NOTED)                            \
    X(RELEASED, "released", RUN, NULL, NULL, NOTED)                                                \
    X(OUTPUT_FINISHING, "output_finishing", RUN, NULL, NULL, NOTED)                                \
    X(READER_ABANDONED, "reader_abandoned", RUN, NULL, NULL, NOTED)                                \
    X(OUTPUT_ABANDONED, "output_abandoned", RUN, NULL, NULL, NOTED)                                \
    X(CLOSING, "closing", RUN, NULL, NULL, NOTED)                                                  \
    X(LAUNCHER_TERMINATED, "launcher_terminated", RUN, NULL, NULL, NOTED)                          \
    X(LAUNCH_ENDED, "launch_ended", RUN, NULL, NULL, NOTED)                                        \
    /* dlaunch's own reasons to end a launch. */                                                   \
    X(FINISHED, "finished", RUN, NULL, NULL, ENDS(FINISHED, NO_RESTART))                           \
    X(FAILED, "failed", RANK, "exit_code", NULL, ENDS(ERROR, NO_RESTART))                          \
    X(TIMED_OUT, "timed_out", RUN, NULL, NULL, ENDS(TIME_LIMIT, NO_RESTART))                       \
    X(START_TIMED_OUT, "start_timed_out", RUN, NULL, "limit", ENDS(START_TIMEOUT, NO_RESTART))     \
    X(STALLED, "stalled", RUN, NULL, NULL, ENDS(TIME_LIMIT, RESTART_ON_STALL))                     \
    X(ALLOCATION_ENDED, "allocation_ended", RUN, NULL, NULL, ENDS(ALLOCATION_ENDED, NO_RESTART))   \
    /* The ranks are not stopped between these two events. */                                      \
    X(STACKS_ASKED, "stacks_asked", RUN, NULL, NULL, NOTED)                                        \
    X(STACKS, "stacks", RUN, NULL, NULL, NOTED)                                                    \
    /* Hosts. */                                                                                   \
    X(RELAY_JOINED, "relay_joined", RUN, "remote", NULL, ROUTINE)                                  \
    X(HARDWARE_ASKED, "hardware_asked", RUN, NULL, NULL, NOTED)                                    \
    X(HARDWARE_RECEIVED, "hardware_received", RUN, NULL, NULL, NOTED)                              \
    X(RELAY_LEFT, "relay_left", RUN, NULL, NULL, ROUTINE)                                          \
    X(RELAY_LOST, "relay_lost", RANK, NULL, NULL, ENDS(RELAY_LOST, RESTART_ON_LOSS))               \
    X(HOST_LOST, "host_lost", RANK, NULL, NULL, ENDS(HOST_LOST, RESTART_ON_HOST))                  \
    X(HOST_ABANDONED, "host_abandoned", RANK, NULL, NULL, ENDS(RELAY_LOST, RESTART_ON_LOSS))       \
    X(OWN_LINK_DOWN, "own_link_down", RUN, NULL, NULL, NOTED)                                      \
    /* Ranks. */                                                                                   \
    X(CHECKED_IN, "checked_in", RANK, "remote", NULL, ROUTINE)                                     \
    X(READY, "ready", RANK, "threads", NULL, ROUTINE)                                              \
    X(RANK_EXITED, "rank_exited", RANK, "wait_status", "peak_memory_bytes",                        \
      ROUTINE_OR_ENDS(RANK_FAILED, RESTART_ON_EXIT))                                               \
    X(RANK_STOPPED, "rank_stopped", RANK, "wait_status", "peak_memory_bytes", ROUTINE)             \
    X(OUT_OF_MEMORY, "out_of_memory", RANK, NULL, NULL, NOTED)                                     \
    X(RANK_GONE, "rank_gone", RANK, "left_processes", "silence", ROUTINE)                          \
    X(SHIM_SIGNALLED, "shim_signalled", RANK, "signal", NULL,                                      \
      ENDS(SHIM_SIGNALLED, RESTART_ON_LOSS))                                                       \
    X(SHIM_ORPHANED, "shim_orphaned", RANK, NULL, NULL, ENDS(SHIM_ORPHANED, RESTART_ON_LOSS))      \
    X(SHIM_LOST, "shim_lost", RANK, NULL, NULL, ENDS(SHIM_LOST, RESTART_ON_LOSS))                  \
    /* The launcher. */                                                                            \
    X(LAUNCHER_STUCK, "launcher_stuck", RUN, NULL, NULL, ENDS(LAUNCHER_ENDED, RESTART_ON_LOSS))    \
    X(LAUNCHER_SPAWNS, "launcher_spawns", RUN, NULL, NULL, NOTED)                                  \
    X(SPAWN_REFUSED, "spawn_refused", RUN, "exit_code", NULL, ENDS(ERROR, NO_RESTART))             \
    X(LAUNCHER_ENDED, "launcher_ended", RUN, "wait_status", NULL,                                  \
      ENDS(LAUNCHER_ENDED, RESTART_ON_LOSS))                                                       \
    X(LAUNCHER_SAID, "launcher_said", RUN, NULL, NULL, NOTED)                                      \
    X(LAUNCHER_NOTICE, "launcher_notice", RUN, NULL, NULL, NOTED)                                  \
    /* Input and output. */                                                                        \
    X(STDIN_USED, "stdin_used", RUN, NULL, NULL, NOTED)                                            \
    X(OUTPUT_CUT, "output_cut", RANK, "after_timeout", NULL, ENDS(RELAY_LOST, RESTART_ON_LOSS))    \
    X(OUTPUT_CLOSED, "output_closed", RUN, NULL, NULL, ENDS(OUTPUT_CLOSED, NO_RESTART))            \
    X(OUTPUT_ENDED, "output_ended", RUN, NULL, NULL, NOTED)
// clang-format on

/* When one of the launch's processes is lost, either the launcher or the whole host may be dead. */
enum { NO_RESTART = 0, RESTART_ON_LOSS = RESTART_ON_LAUNCHER | RESTART_ON_HOST };

#define AS_ENUMERATOR(kind, ...) EVENT_##kind,
enum event_kind { EVENT_NONE, EVENT_KINDS(AS_ENUMERATOR) EVENT_KIND_COUNT };
#undef AS_ENUMERATOR

struct event_row {
    const char *name;
    bool has_rank;
    const char *number, *amount;
    enum cause_kind cause; /* CAUSE_NONE if the event ends no launch */
    unsigned restart_on;
    bool is_routine;
};

extern const struct event_row event_rows[EVENT_KIND_COUNT];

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

/* `{0}` is an empty list. The list owns the texts of its events. */
struct events {
    struct event *items;
    int count;
    void *hosts; /* a search tree, so that each name is kept once */
};

void events_clear(struct events *events);

/* Adds a copy. The result is valid until the next change to the list. */
const struct event *events_add(struct events *events, struct event event);

/* The latest event of a kind, or NULL. */
const struct event *events_last(const struct events *events, enum event_kind kind);

/* Drops the routine events once the list is long, so that a large job can restart without end. Call
 * this between tries. */
void events_trim(struct events *events);
