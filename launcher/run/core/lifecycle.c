#include "run/core/lifecycle.h"

#include "util/clock.h"

static const double KILL_PATIENCE = 5;        /* for killed ranks to be reported gone */
static const double LAUNCHER_PATIENCE = 2;    /* some launchers never return */
static const double SCHEDULER_PATIENCE = 0.5; /* for its signal to reach every host */
static const double LOG_PATIENCE = 3;         /* for the logs to get what a reader has held up */

static struct step now(enum event_kind kind)
{
    return (struct step){kind, AT_ONCE};
}

static struct step before_start(const struct progress *progress, const struct launch_limits *limits)
{
    bool assigned = progress->seen[EVENT_ASSIGNED];
    if (progress->ending)
        return now(EVENT_RELEASED);
    if (!assigned && progress_all_checked_in(progress) && !progress->hardware_awaited)
        return now(EVENT_ASSIGNED);
    if (assigned && progress->ready == progress->rank_count)
        return (struct step){limits->starts_programs ? EVENT_STARTED : EVENT_FINISHED,
                             limits->not_before};
    if (limits->may_queue && !progress->seen[EVENT_COUNTED])
        return (struct step){EVENT_TIMED_OUT, limits->deadline};
    double began_at = progress->at[limits->may_queue ? EVENT_COUNTED : EVENT_LAUNCH_BEGAN];
    /* No rank can check in while dlaunch is suspended. */
    double due = fmax(began_at, progress->at[EVENT_RESUMED]) + limits->start +
                 (assigned ? limits->prepare : 0);
    return due <= limits->deadline ? (struct step){EVENT_START_TIMED_OUT, due}
                                   : (struct step){EVENT_TIMED_OUT, limits->deadline};
}

static struct step running(const struct progress *progress, const struct launch_limits *limits)
{
    bool awaits_stacks = progress->seen[EVENT_STACKS_ASKED] && !progress->seen[EVENT_STACKS];
    if (progress->ending)
        return (struct step){EVENT_STOPPING,
                             awaits_stacks && !progress->interrupt ? NEVER : AT_ONCE};
    if (progress->workers_left == 0)
        return now(EVENT_FINISHED);
    /* Ranks that exited in time have only their output to deliver. */
    bool in_time = progress->workers_running == 0;
    return (struct step){EVENT_TIMED_OUT,
                         in_time ? fmax(limits->deadline, progress->at[EVENT_RESUMED]) +
                                       progress->job->grace + KILL_PATIENCE
                                 : limits->deadline};
}

/* After a warning, the ranks may save until they are told to stop in earnest. */
static double start_of_grace(const struct progress *progress, const struct launch_limits *limits)
{
    double stopped_at = progress->at[EVENT_STOPPING];
    if (!progress->final_warning)
        return fmax(stopped_at, progress->at[EVENT_SIGNAL_SENT]);
    double interrupted_at = progress->interrupt ? progress->at[EVENT_INTERRUPTED] : NEVER;
    return fmax(stopped_at, fmin(interrupted_at, limits->deadline));
}

static struct step stopping(const struct progress *progress, const struct launch_limits *limits)
{
    const bool *seen = progress->seen;
    if (progress->kill_wanted && !seen[EVENT_KILLING])
        return now(EVENT_KILLING);
    if (seen[EVENT_KILLING] || seen[EVENT_SURVIVORS_KILLED]) {
        double killed_at =
            progress->at[seen[EVENT_SURVIVORS_KILLED] ? EVENT_SURVIVORS_KILLED : EVENT_KILLING];
        return (struct step){EVENT_STRAGGLERS_DROPPED,
                             seen[EVENT_STRAGGLERS_DROPPED] ? NEVER : killed_at + KILL_PATIENCE};
    }
    if (seen[EVENT_SIGNAL_DEFERRED] && !seen[EVENT_SIGNAL_SENT])
        return (struct step){EVENT_SIGNAL_SENT, progress->at[EVENT_STOPPING] + SCHEDULER_PATIENCE};
    double interrupted_at = progress->at[EVENT_INTERRUPTED];
    if (progress->interrupt && limits->has_scheduler && !seen[EVENT_SCHEDULER_ASKED])
        return (struct step){EVENT_SCHEDULER_ASKED, interrupted_at + SCHEDULER_PATIENCE};
    if (seen[EVENT_SCHEDULER_LIMIT])
        return (struct step){EVENT_SURVIVORS_KILLED, interrupted_at + progress->scheduler_limit};
    return (struct step){EVENT_SURVIVORS_KILLED,
                         start_of_grace(progress, limits) + progress->job->grace};
}

/* A slow reader is waited for, until dlaunch is interrupted or the job's time is up. */
static double end_of_patience(const struct progress *progress, const struct launch_limits *limits)
{
    double released_at = fmax(progress->at[EVENT_RELEASED], progress->at[EVENT_RESUMED]);
    double interrupted_at = progress->interrupt ? progress->at[EVENT_INTERRUPTED] : NEVER;
    if (progress->kill_wanted && !progress->seen[EVENT_KILLING])
        return AT_ONCE;
    if (progress->seen[EVENT_KILLING])
        return released_at;
    double clean_up = progress->relays > 0 ? limits->clean_up : 0;
    if (!progress->seen[EVENT_STARTED])
        return released_at + clean_up;
    double due = fmax(released_at, progress->interrupt ? 0 : limits->deadline);
    due += progress->job->grace;
    if (interrupted_at > released_at)
        due = fmin(fmax(released_at, limits->deadline) + progress->job->grace, interrupted_at);
    return fmax(due, released_at + clean_up);
}

static struct step released(const struct progress *progress, const struct launch_limits *limits)
{
    bool output_runs = progress->seen[EVENT_STARTED] && !progress->seen[EVENT_OUTPUT_ENDED];
    if (progress->relays == 0 && !output_runs)
        return now(EVENT_CLOSING);
    if (progress->relays == 0 && !progress->seen[EVENT_OUTPUT_FINISHING])
        return now(EVENT_OUTPUT_FINISHING);
    if (progress->seen[EVENT_READER_ABANDONED])
        return (struct step){EVENT_OUTPUT_ABANDONED,
                             progress->at[EVENT_READER_ABANDONED] + LOG_PATIENCE};
    bool spares_logs = output_runs && progress->job->output.dir;
    /* host_cleanup may have kept the hosts for longer than the reader is waited for. */
    double due = fmax(end_of_patience(progress, limits), progress->at[EVENT_OUTPUT_FINISHING]);
    return (struct step){spares_logs ? EVENT_READER_ABANDONED : EVENT_OUTPUT_ABANDONED,
                         due + OUTPUT_PATIENCE};
}

static struct step closing(const struct progress *progress, const struct launch_limits *limits)
{
    if (progress->seen[EVENT_LAUNCHER_ENDED])
        return now(EVENT_LAUNCH_ENDED);
    if (progress->seen[EVENT_LAUNCHER_TERMINATED])
        return (struct step){EVENT_LAUNCH_ENDED,
                             progress->at[EVENT_LAUNCHER_TERMINATED] + LAUNCHER_PATIENCE};
    /* What the ranks have spawned may outlive them. */
    if (progress->seen[EVENT_LAUNCHER_SPAWNS] && progress_all_succeeded(progress) &&
        !progress->interrupt && !progress->seen[EVENT_TIMED_OUT] && !progress->seen[EVENT_FAILED] &&
        !progress->seen[EVENT_SPAWN_REFUSED])
        return (struct step){EVENT_TIMED_OUT, limits->deadline};
    /* A launcher that waits for a host which does not answer will not return by itself. That of a
     * user's line gets time to, since its exit code is wanted. */
    bool may_give_up = job_is_line(progress->job) && progress->seen[EVENT_LAUNCHER_STUCK];
    bool stuck = progress->seen[EVENT_HOST_LOST] || (!progress_all_checked_in(progress) &&
                                                     !progress->seen[EVENT_FAILED] && !may_give_up);
    double patience_ends = progress->at[EVENT_CLOSING] + LAUNCHER_PATIENCE;
    bool may_be_busy = limits->awaits_launcher && progress->seen[EVENT_STARTED];
    if (may_be_busy && !progress->interrupt && !progress->seen[EVENT_HOST_ABANDONED])
        patience_ends = fmax(patience_ends, limits->deadline);
    return (struct step){EVENT_LAUNCHER_TERMINATED, stuck ? AT_ONCE : patience_ends};
}

struct step lifecycle_next(const struct progress *progress, const struct launch_limits *limits)
{
    if (progress->seen[EVENT_CLOSING])
        return closing(progress, limits);
    if (progress->seen[EVENT_RELEASED])
        return released(progress, limits);
    if (!progress->seen[EVENT_STARTED])
        return before_start(progress, limits);
    if (progress->gone == progress->rank_count)
        return now(EVENT_RELEASED);
    return progress->seen[EVENT_STOPPING] ? stopping(progress, limits) : running(progress, limits);
}
