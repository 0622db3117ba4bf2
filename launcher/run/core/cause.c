/* Why a launch ended. The first reason to end it stands, unless a later one explains it. The shims
 * may have seen only that they were being ended; what the launcher and the ranks printed can then
 * tell why, but it never overrules what was seen. */
#include "run/core/outcome.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "util/program.h"
#include "util/text.h"

/* A job that is ended this soon after a rank's clean exit was probably ended because of it. */
static const double OBJECTION_WINDOW = 3;

bool cause_is_symptom(enum cause_kind kind)
{
    return kind == CAUSE_RELAY_LOST || kind == CAUSE_SHIM_LOST || kind == CAUSE_SHIM_SIGNALLED ||
           kind == CAUSE_SHIM_ORPHANED || kind == CAUSE_LAUNCHER_ENDED;
}

bool cause_blames_rank(const struct cause *cause)
{
    return cause->kind == CAUSE_RANK_FAILED || cause->kind == CAUSE_ABORT ||
           cause->kind == CAUSE_NO_FINALIZE;
}

static bool is_crash(const struct event *event)
{
    return event->kind == EVENT_RANK_EXITED && WIFSIGNALED(event->number);
}

static bool died_of(const struct cause *cause, int signal)
{
    return cause->kind == CAUSE_RANK_FAILED &&
           exit_code_of(cause->event.number) == EXIT_SIGNAL_BASE + signal;
}

/* The launcher's end can overtake the news that every rank has succeeded. */
static bool is_success(const struct cause *cause, const struct progress *progress)
{
    return cause->kind == CAUSE_FINISHED ||
           (cause->kind == CAUSE_LAUNCHER_ENDED && progress_all_succeeded(progress));
}

static bool overrules(const struct event *later, const struct cause *known,
                      const struct progress *progress)
{
    bool started = progress->seen[EVENT_STARTED];
    bool hit_a_shim = known->kind == CAUSE_SHIM_LOST || known->kind == CAUSE_SHIM_SIGNALLED;
    bool plain_exit = known->kind == CAUSE_RANK_FAILED && !is_crash(&known->event);
    switch (later->kind) {
    case EVENT_SHIM_ORPHANED:
    case EVENT_RELAY_LOST:
        /* When a daemon or relay dies, the launcher kills the other shims. */
        return hit_a_shim;
    case EVENT_RANK_EXITED:
        /* Peers notice a crash and exit, and their news can overtake its own. */
        return known->kind == CAUSE_FINISHED || (plain_exit && is_crash(later));
    case EVENT_HOST_LOST:
        /* So do peers and launchers notice a silent host, if they have less patience. */
        return cause_is_symptom(known->kind) || (plain_exit && later->host != known->event.host);
    case EVENT_SPAWN_REFUSED:
        /* The rank that asked exits, and may do so before the launcher's words are read. */
        return plain_exit || cause_is_symptom(known->kind) || is_success(known, progress);
    case EVENT_FAILED:
    case EVENT_OUTPUT_CUT:
        /* Output that is lost fails even a job that has finished. */
        return started && is_success(known, progress);
    case EVENT_INTERRUPTED:
    case EVENT_WARNED:
        /* A scheduler's TERM may reach a program before it reaches dlaunch. */
        return known->kind == CAUSE_FINISHED || cause_is_symptom(known->kind) ||
               (later->kind == EVENT_INTERRUPTED && died_of(known, later->number));
    case EVENT_ALLOCATION_ENDED:
        /* The scheduler was asked because the cause looked like its doing. */
        return known->kind != CAUSE_INTERRUPTED;
    default:
        return false;
    }
}

static struct cause cause_of_event(const struct event *event)
{
    bool late_output = event->kind == EVENT_OUTPUT_CUT && event->number;
    const struct event_row *row = &event_rows[late_output ? EVENT_TIMED_OUT : event->kind];
    return (struct cause){.kind = row->cause,
                          .rank = event->rank,
                          .early_leaver = -1,
                          .restart_on = is_crash(event) ? RESTART_ON_SIGNAL : row->restart_on,
                          .event = *event};
}

static struct cause find_seen_cause(const struct history *history, struct progress *progress)
{
    struct cause cause = {.rank = -1, .early_leaver = -1};
    FOR_EACH (event, history->events, history->count) {
        if (progress_add(progress, event) &&
            (cause.kind == CAUSE_NONE || overrules(event, &cause, progress)))
            cause = cause_of_event(event);
    }
    if (cause.kind == CAUSE_NONE || is_success(&cause, progress))
        cause.kind = CAUSE_FINISHED;
    return cause;
}

static bool has_misused_library(const struct history *history, int rank)
{
    const char *phrase = history->library->misuse_text;
    for (int i = 0; phrase && i < history->count; i++) {
        const struct event *event = &history->events[i];
        if (event->kind == EVENT_RANK_GONE && event->rank == rank)
            return event->text && strstr(event->text, phrase);
    }
    return false;
}

/* Whether the cause is of the sort that a launcher or an MPI library brings about by itself. */
static bool could_be_a_reaction(const struct history *history, const struct progress *progress,
                                const struct cause *cause)
{
    if (cause->kind != CAUSE_RANK_FAILED)
        return cause->kind == CAUSE_SHIM_LOST || cause->kind == CAUSE_SHIM_SIGNALLED ||
               cause->kind == CAUSE_LAUNCHER_ENDED;
    const struct rank_progress *rank = &progress->ranks[cause->rank];
    int code = exit_code_of(rank->status);
    /* A scheduler kills the programs themselves, not only their shims. */
    bool killed_by_scheduler = history->launcher->flavour->scheduler && !rank->out_of_memory &&
                               code == EXIT_SIGNAL_BASE + SIGKILL;
    if (!history->library || has_misused_library(history, cause->rank))
        return false;
    return code == history->library->lost_peer_code || killed_by_scheduler;
}

/* The launcher's notices are joined, since the library's may have come in several pieces. */
static bool find_librarys_notice(const struct history *history, struct abort_notice *notice)
{
    SCOPED(buffer) notices = {0};
    FOR_EACH (event, history->events, history->count) {
        if (event->kind == EVENT_RANK_GONE && event->text && mpi_read_abort(event->text, notice))
            return true;
        if (event->kind == EVENT_LAUNCHER_NOTICE)
            buffer_add_text(&notices, event->text);
    }
    return mpi_read_abort(buffer_text(&notices), notice) ||
           mpi_read_abort(history_text(history, EVENT_LAUNCHER_SAID), notice);
}

/* The library's notice says why a rank has aborted the job. The launcher knows better which. */
static bool find_abort(const struct history *history, const struct progress *progress,
                       struct abort_notice *notice)
{
    const struct flavour *flavour = history->launcher->flavour;
    const char *said = history_text(history, EVENT_LAUNCHER_SAID);
    int aborter = flavour->read_aborter ? flavour->read_aborter(said) : -1;
    if (!find_librarys_notice(history, notice))
        *notice = (struct abort_notice){ABORT_UNEXPLAINED, -1, NO_NUMBER};
    if (aborter >= 0)
        notice->rank = aborter;
    return notice->rank >= 0 && notice->rank < progress->rank_count;
}

/* The rank that aborts may crash in its exit handlers, and its peers may take over its code. */
static bool is_sequel_of_abort(const struct cause *cause, const struct abort_notice *notice)
{
    return cause->kind == CAUSE_RANK_FAILED &&
           (cause->rank == notice->rank ||
            exit_code_of(cause->event.number) == (notice->code & 0xff));
}

/* One that was only slow still gives the job's code when it is told to end. */
static bool launcher_hung(const struct progress *progress)
{
    return progress->seen[EVENT_LAUNCHER_TERMINATED] &&
           !(progress->seen[EVENT_LAUNCHER_ENDED] && WIFEXITED(progress->launcher_status));
}

/* MPICH's MPI_Abort may return, and the program then exits with some other code before it is
 * killed. The launcher's code tells such an abort from a notice that was merely printed. */
static bool launcher_confirms(const struct progress *progress, const struct abort_notice *notice)
{
    int status = progress->launcher_status;
    return notice->code != NO_NUMBER && status != 0 && WIFEXITED(status) &&
           WEXITSTATUS(status) == (notice->code & 0xff);
}

static bool is_explained_by_abort(const struct history *history, const struct progress *progress,
                                  const struct cause *cause, struct abort_notice *notice)
{
    if (!find_abort(history, progress, notice))
        return false;
    bool is_confirmed = launcher_confirms(progress, notice);
    if (cause->kind == CAUSE_FINISHED)
        return is_confirmed;
    const struct rank_progress *rank = &progress->ranks[notice->rank];
    bool chose_a_code = rank->exited && !rank->stopped && WIFEXITED(rank->status);
    bool is_sequel = notice->code != NO_NUMBER && is_sequel_of_abort(cause, notice);
    if (notice->code == NO_NUMBER && (chose_a_code || !launcher_hung(progress)))
        notice->code = exit_code_of(chose_a_code ? rank->status : progress->launcher_status);
    if (chose_a_code && !is_confirmed && (notice->code & 0xff) != WEXITSTATUS(rank->status))
        return false;
    return cause_is_symptom(cause->kind) || could_be_a_reaction(history, progress, cause) ||
           is_sequel || (notice->rank == cause->rank && chose_a_code);
}

/* The rank that the launcher has missed MPI_Finalize in, or -1. It does so in the ranks that
 * dlaunch has stopped, too. */
static int find_unfinalized(const struct history *history, const struct progress *progress,
                            const struct cause *cause)
{
    const struct flavour *flavour = history->launcher->flavour;
    const char *said = history_text(history, EVENT_LAUNCHER_SAID);
    int rank = flavour->read_missing_finalize ? flavour->read_missing_finalize(said) : -1;
    return rank >= 0 && rank < progress->rank_count && rank_succeeded(&progress->ranks[rank]) &&
                   progress->ranks[rank].ended_at <= cause->event.time
               ? rank
               : -1;
}

/* A launcher that gives up on one host kills the shims on the others. */
static bool gave_up_on_a_host(const struct flavour *flavour, const char *said)
{
    return text_contains_any(said, flavour->start_failures) ||
           text_contains_any(said, NAMES(flavour->unnamed_host_failure));
}

static bool is_launchers_doing(const struct history *history, const struct progress *progress,
                               const struct cause *cause)
{
    const char *said = history_text(history, EVENT_LAUNCHER_SAID);
    const char *lost_daemon = history->launcher->flavour->lost_daemon_text;
    if (lost_daemon && strstr(said, lost_daemon) && could_be_a_reaction(history, progress, cause))
        return true;
    if (cause_is_symptom(cause->kind) && !progress->seen[EVENT_STARTED] &&
        gave_up_on_a_host(history->launcher->flavour, said))
        return true;
    if (!cause_is_symptom(cause->kind) || progress->seen[EVENT_LAUNCHER_TERMINATED])
        return false;
    /* On the launcher's own host, the daemon above a shim may be the launcher itself. */
    return WIFSIGNALED(progress->launcher_status) ||
           (cause->kind == CAUSE_SHIM_ORPHANED && *said && !progress->ranks[cause->rank].remote);
}

/* With OOMKillStep, Slurm has the kernel kill every process of a step on one host, so no shim is
 * left to tell why. Slurm's own notice passes through any launcher that it starts. It also comes
 * after a kill that the job has survived, so it counts only for the host that it names. */
static bool step_ran_out_of_memory(const struct history *history, int rank)
{
    const char *host = history_host_of(history, rank);
    AUTO_FREE char *by_srun = xasprintf("*: %s: task*: Out Of Memory*", host);
    AUTO_FREE char *by_daemon =
        xasprintf("*slurmstepd-%s: error: Detected * oom?kill event*", host);
    FOR_EACH (event, history->events, history->count) {
        bool is_launchers =
            event->kind == EVENT_LAUNCHER_NOTICE || event->kind == EVENT_LAUNCHER_SAID;
        if (is_launchers && event->text && text_matches_any(event->text, NAMES(by_srun, by_daemon)))
            return true;
    }
    return false;
}

/* The rank whose end the blamed one has reacted to with `code`, or -1. A rank that is slow to die
 * of a fault, as when it prints a backtrace, is told to stop first. The news of any other exit can
 * be overtaken by that of a peer on a less busy host. */
static int find_first_failure(const struct progress *progress, int code)
{
    int exited = -1;
    for (int i = 0; i < progress->rank_count; i++) {
        const struct rank_progress *rank = &progress->ranks[i];
        int signal = WIFSIGNALED(rank->status) ? WTERMSIG(rank->status) : 0;
        if (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL)
            return i;
        if (exited < 0 && !rank->stopped && rank->status != 0 && exit_code_of(rank->status) != code)
            exited = i;
    }
    return exited;
}

static int find_early_leaver(const struct progress *progress, const struct cause *cause)
{
    int leaver = -1;
    for (int i = 0; i < progress->rank_count; i++) {
        const struct rank_progress *rank = &progress->ranks[i];
        if (rank_succeeded(rank) && rank->ended_at > cause->event.time - OBJECTION_WINDOW &&
            (leaver < 0 || rank->ended_at > progress->ranks[leaver].ended_at))
            leaver = i;
    }
    return leaver;
}

/* A cause that lies behind the one that was seen. */
static struct cause deeper_cause(enum cause_kind kind, int rank, const struct cause *seen)
{
    return (struct cause){.kind = kind,
                          .rank = rank,
                          .early_leaver = -1,
                          .restart_on = rank >= 0 ? RESTART_ON_EXIT : RESTART_ON_LOSS,
                          .event = seen->event};
}

struct cause cause_find(const struct history *history, struct progress *progress)
{
    struct cause seen = find_seen_cause(history, progress);
    bool is_finished = seen.kind == CAUSE_FINISHED;
    if (!is_finished && seen.kind != CAUSE_RANK_FAILED && !cause_is_symptom(seen.kind))
        return seen;

    struct abort_notice notice;
    if (is_explained_by_abort(history, progress, &seen, &notice)) {
        struct cause aborted = deeper_cause(CAUSE_ABORT, notice.rank, &seen);
        aborted.abort = notice;
        return aborted;
    }
    if (is_finished)
        return seen;
    if (cause_is_symptom(seen.kind) && seen.rank >= 0 &&
        step_ran_out_of_memory(history, seen.rank)) {
        seen.kind = CAUSE_OUT_OF_MEMORY;
        seen.restart_on = RESTART_ON_SIGNAL;
        return seen;
    }
    int unfinalized = find_unfinalized(history, progress, &seen);
    if (unfinalized >= 0)
        return deeper_cause(CAUSE_NO_FINALIZE, unfinalized, &seen);
    if (is_launchers_doing(history, progress, &seen))
        return deeper_cause(CAUSE_LAUNCHER_ENDED, -1, &seen);
    if (!could_be_a_reaction(history, progress, &seen))
        return seen;
    int first = seen.kind == CAUSE_RANK_FAILED
                    ? find_first_failure(progress, exit_code_of(seen.event.number))
                    : -1;
    if (first >= 0)
        seen.rank = first;
    else
        seen.early_leaver = find_early_leaver(progress, &seen);
    if (seen.early_leaver < 0 || !history->library)
        return seen;
    struct cause unfinished = deeper_cause(CAUSE_NO_FINALIZE, seen.early_leaver, &seen);
    unfinished.inferred = true;
    return unfinished;
}
