/* What a run does next: launch, check the hosts, retire one, restart or stop. The decision is a
 * pure function of the run's events. The caller carries it out, which adds events, and asks again.
 *
 *   TRY_BEGAN -> launch -> JUDGED -> TRY_ENDED -> RESTARTING -> TRY_BEGAN
 *                  ^         |                         |
 *                  +---------+ if bad hosts kept the   the hosts are put in order here too
 *                              programs from starting
 */
#pragma once

#include "run/core/host_states.h"
#include "run/core/outcome.h"

enum { TRIES_TO_SUSPECT = 3 };

/* The run's events, added up. */
struct recovery {
    const struct job *job;
    struct host_states hosts;
    int try;
    enum { TRY_NEW, TRY_JUDGED, TRY_OVER, TRY_RESTARTING } stage;
    bool has_started; /* some try's programs */
    bool must_end;    /* after an interrupt or a warning, or without an allocation */
    bool stdin_is_used;

    /* What has been done about the hosts since the try began or was last judged. */
    enum check_state {
        CHECK_NOT_DONE,
        CHECK_TO_REPEAT, /* its findings may be due to the network of dlaunch's own host */
        CHECK_NO_HOST_WELL,
        CHECK_BELIEVED,
    } check;
    bool hosts_changed;

    /* The network. */
    int remote_relays;    /* that have joined the latest launch */
    bool remote_answered; /* during the latest check, with no sign of silence after that */
    bool expects_answers; /* other hosts have answered before, and none was seen to crash since */
    double cut_off_since; /* from when dlaunch's own host may have been cut off; or NEVER */
    int network_returns;  /* how often it has come back since the try was last judged */
    int launches;         /* that have been judged in this try */

    /* The tries so far. */
    struct event last_end;       /* the latest EVENT_TRY_ENDED, without its text */
    int restarts;                /* since the budget was last renewed */
    int quick_failures;          /* in a row, on the same hosts */
    double delay;                /* before the next try */
    int streak;                  /* the tries in a row that failed first on last_end.host */
    struct event suspicion;      /* the EVENT_HOST_SUSPECTED that the next try is testing */
    bool is_programs_fault[256]; /* by exit code */

    /* A host that dlaunch has lost may still be running an earlier try. */
    bool is_placed;      /* the latest launch has told the hosts to set up */
    double ranks_end_by; /* its ranks run until this time at most */
    double quiet_by;     /* host_setup, host_cleanup and what they have started do likewise */
};

void recovery_init(struct recovery *recovery, const struct job *job);
void recovery_clear(struct recovery *recovery);
void recovery_add(struct recovery *recovery, const struct event *event);

struct decision {
    enum decision_kind {
        DECIDE_NOTHING, /* only inside recovery.c */
        DECIDE_LAUNCH,
        DECIDE_CHECK_HOSTS, /* after `delay` */
        DECIDE_SUSPECT,     /* `host`, on which the job keeps failing first */
        DECIDE_RETIRE,      /* `host`, for its fault */
        DECIDE_REPLACE,     /* `host` with `spare`; with no spare, go on without the host */
        DECIDE_RESTORE,     /* `host`, since its spare has failed in the same way */
        DECIDE_END_TRY,
        DECIDE_RESTART,
        DECIDE_BEGIN_TRY, /* after `delay` */
        DECIDE_STOP,
        /* These stop too, for a reason that the user has yet to be told. */
        DECIDE_STOP_NO_HOST_WELL,
        DECIDE_STOP_TOO_FEW_HOSTS,
        DECIDE_STOP_STDIN_USED,
        DECIDE_STOP_NEEDS_RESTARTS, /* a spare could take over, but the job allows no restart */
    } kind;
    const struct host_state *host, *spare;
    double delay;
};

/* `outcome` is that of the launch which was judged last. Its cause is CAUSE_NONE if there was no
 * layout to launch. */
struct decision recovery_next(const struct recovery *recovery, const struct outcome *outcome);

/* Whether a spare that passes its check shows that the check itself works. */
bool recovery_trusts_spares(const struct recovery *recovery);
