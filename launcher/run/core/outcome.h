/* How a launch ended: a pure function of its events. cause.c holds every rule about causes and
 * symptoms, and message.c finds the words. */
#pragma once

#include "launchers/launcher.h"
#include "run/core/progress.h"

/* One launch's events, with what is needed to read them. */
struct history {
    const struct event *events; /* from its EVENT_LAUNCH_BEGAN on */
    int count;
    const struct job *job;
    const struct layout *layout; /* NULL for a launcher's own line, until it is final */
    bool layout_is_final;        /* else the launcher need not have followed it */
    bool starts_programs;
    const struct launcher *launcher;
    const struct mpi_kind *library; /* that the command is linked to, or NULL */
};

struct cause {
    enum cause_kind kind;
    int rank;                  /* the one concerned, or one on the host concerned; else -1 */
    struct abort_notice abort; /* how that rank has ended the job */
    bool inferred;             /* from the order of events alone */
    int early_leaver;          /* a rank whose exit 0 the launcher may have objected to, or -1 */
    unsigned restart_on;       /* the values of that key under which the job starts again */
    struct event event;        /* that ended the launch; its texts are the history's */
};

struct outcome {
    struct cause cause;
    bool started;
    double seconds;      /* that the programs ran until the cause */
    bool doubts_hosts;   /* a host may be at fault, though none was seen to fail */
    bool hides_bad_host; /* the launcher could not reach a host, and did not say which */
    struct error error; /* its exit code is 0 if all went well; its text may be empty even if not */
};

struct outcome outcome_of(const struct history *history);

/* Whether the cause is the deed of `cause->rank`'s program. */
bool cause_blames_rank(const struct cause *cause);

/* Whether the cause may be only a symptom of MPI_Abort, or of a scheduler that ends the job. */
bool cause_is_symptom(enum cause_kind kind);

/* For outcome_of(). Adds the events to `progress`, which is empty. */
struct cause cause_find(const struct history *history, struct progress *progress);

/* Whether a rank on another host ended as `rank` did, and with the same last output. */
bool history_shares_failure(const struct history *history, int rank);

const char *history_host_of(const struct history *history, int rank);

/* The text of the latest event of a kind, or "". */
const char *history_text(const struct history *history, enum event_kind kind);

/* The hosts that the start is waiting for, as a host list: only those that `complaint` names, if it
 * names any. The caller frees it. */
char *history_late_hosts(const struct history *history, const struct progress *progress,
                         const char *complaint);
