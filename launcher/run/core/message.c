/* The exit code and the words for each cause. The cause comes first. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "protocol/messages.h"
#include "run/core/last_output.h"
#include "util/duration.h"
#include "util/process.h"
#include "util/program.h"

enum { LAUNCHER_LINES = 16, FEW_HOSTS = 16 };

struct facts {
    const struct history *history;
    const struct progress *progress;
    const struct cause *cause;
    bool started;
    double seconds;
};

/* "rank 5 (node1, local rank 1)" */
static char *describe_rank(const struct history *history, int rank)
{
    const struct job *job = history->job;
    struct buffer text = {0};
    buffer_printf(&text, "rank %d (", rank);
    if (job->role_count > 1)
        buffer_printf(&text, "%s on ", role_of_rank(job->roles, job->role_count, rank)->name);
    buffer_add_text(&text, history_host_of(history, rank));
    if (history->layout_is_final)
        buffer_printf(&text, ", local rank %d", history->layout->ranks[rank].local_rank);
    buffer_add_text(&text, ")");
    return buffer_take(&text);
}

static char *describe_status(int status)
{
    if (!WIFSIGNALED(status))
        return xasprintf("exited with code %d", WEXITSTATUS(status));
    return xasprintf("was killed by signal %d (%s)", WTERMSIG(status),
                     signal_name(WTERMSIG(status)));
}

static void add_kills(const struct progress *progress, struct error *error)
{
    if (!progress->killed)
        return;
    const bool *seen = progress->seen;
    AUTO_FREE char *time = duration_describe(seen[EVENT_SCHEDULER_LIMIT] ? progress->scheduler_limit
                                                                         : progress->job->grace);
    error_append(error, "; had to kill %d rank%s, which may not have saved\n  ", progress->killed,
                 plural(progress->killed));
    if (!seen[EVENT_SURVIVORS_KILLED])
        error_append(error, "the second SIGINT cut the grace of %s short", time);
    else if (seen[EVENT_WARNED])
        error_append(error, "the time after the warning ran out: raise batch.warn.before");
    else if (seen[EVENT_SCHEDULER_LIMIT])
        error_append(
            error, "the scheduler left only %s; before a time limit, batch.warn gives more", time);
    else
        error_append(error, "the grace of %s ran out: raise grace", time);
}

/* Adds the time, and how many ranks were stopped apart from `culprit` (or -1). */
static void add_consequences(const struct facts *facts, int culprit, bool with_time,
                             struct error *error)
{
    const struct progress *progress = facts->progress;
    if (!facts->started) {
        error_append(error, "%s",
                     facts->history->starts_programs ? "; no program was started" : "");
        return;
    }
    AUTO_FREE char *time = duration_describe(facts->seconds);
    if (with_time)
        error_append(error, " after %s", time);
    int stopped = 0;
    for (int i = 0; i < progress->rank_count; i++)
        stopped += i != culprit && (progress->ranks[i].stopped || !progress->ranks[i].exited);
    bool the_rest = culprit >= 0 && stopped == progress->rank_count - 1;
    if (stopped == 1 && the_rest)
        error_append(error, "; stopped the other rank");
    else if (stopped > 0)
        error_append(error, "; stopped %s%d%s rank%s", the_rest ? "the other " : "", stopped,
                     culprit >= 0 && !the_rest ? " other" : "", plural(stopped));
    add_kills(progress, error);
}

static void quote_launcher(const struct facts *facts, struct error *error)
{
    const char *said = history_text(facts->history, EVENT_LAUNCHER_SAID);
    /* Until a line's ranks run, the user sees all that its launcher prints. */
    if (job_is_line(facts->history->job) && !facts->started)
        return;
    const char *complaint = facts->started ? NULL : strstr(said, SHIM_COMPLAINT);
    if (complaint)
        quote_lines("a shim said", complaint, 2, error);
    else
        quote_lines("the launcher said", said, LAUNCHER_LINES, error);
}

static bool a_rank_died_of(const struct progress *progress, int signal)
{
    for (int i = 0; i < progress->rank_count; i++)
        if (WIFSIGNALED(progress->ranks[i].status) && WTERMSIG(progress->ranks[i].status) == signal)
            return true;
    return false;
}

static void add_unheeded_warning(const struct facts *facts, struct error *error)
{
    FOR_EACH (event, facts->history->events, facts->history->count) {
        if (event->kind != EVENT_WARNED)
            continue;
        bool unheeded = facts->cause->kind == CAUSE_WARNED
                            ? a_rank_died_of(facts->progress, event->number)
                            : error->exit_code == EXIT_SIGNAL_BASE + event->number;
        if (unheeded)
            error_append(error,
                         "\n  that was the warning of batch.warn: the program does not handle %s, "
                         "so nothing was saved",
                         signal_name(event->number));
        return;
    }
}

static void explain_rank(const struct facts *facts, struct error *error)
{
    const struct rank_progress *rank = &facts->progress->ranks[facts->cause->rank];
    AUTO_FREE char *who = describe_rank(facts->history, facts->cause->rank);
    AUTO_FREE char *what = describe_status(rank->status);
    fail(error, exit_code_of(rank->status), "%s %s", who, what);
    add_consequences(facts, facts->cause->rank, true, error);
    if (rank->out_of_memory)
        error_append(
            error, "\n  the out-of-memory killer struck on that host; the rank's peak was %.0f MiB",
            rank->peak_memory / (1 << 20));
    add_unheeded_warning(facts, error);
    quote_last_outputs(facts->history, facts->cause, error);
}

static void explain_abort(const struct facts *facts, struct error *error)
{
    const struct cause *cause = facts->cause;
    bool has_code = cause->abort.code != NO_NUMBER;
    int code = has_code ? cause->abort.code & 0xff : EXIT_FAILURE;
    AUTO_FREE char *who = describe_rank(facts->history, cause->rank);
    fail(error, code ? code : EXIT_INTERNAL, "%s ", who);
    if (!has_code)
        error_append(error, "aborted the job, with a code that the launcher never gave,");
    else if (cause->abort.reason == ABORT_CALLED)
        error_append(error, "called MPI_Abort with code %d", cause->abort.code);
    else if (cause->abort.reason == ABORT_ON_ERROR)
        error_append(error, "had a fatal MPI error, with code %d,", code);
    else
        error_append(error, "aborted the job with code %d", code);
    add_consequences(facts, cause->rank, true, error);
    quote_last_outputs(facts->history, cause, error);
}

static void explain_no_finalize(const struct facts *facts, struct error *error)
{
    const struct cause *cause = facts->cause;
    AUTO_FREE char *who = describe_rank(facts->history, cause->rank);
    fail(error, EXIT_INTERNAL, "%s exited with code 0, but %swithout MPI_Finalize,", who,
         cause->inferred ? "apparently " : "");
    add_consequences(facts, cause->rank, true, error);
    if (cause->event.kind == EVENT_RANK_EXITED)
        error_append(error, "\n  rank %d then exited with code %d", cause->event.rank,
                     exit_code_of(cause->event.number));
}

/* The exit code is that of a rank which the out-of-memory killer takes alone. */
static void explain_out_of_memory(const struct facts *facts, struct error *error)
{
    fail(error, EXIT_SIGNAL_BASE + SIGKILL, "the job ran out of memory on %s",
         history_host_of(facts->history, facts->cause->rank));
    add_consequences(facts, -1, true, error);
    error_append(error, "\n  request more memory, or run fewer ranks on each host");
}

static void explain_error(const struct facts *facts, struct error *error)
{
    const struct event *event = &facts->cause->event;
    const char *text = event->text ? event->text : "a shim refused to start";
    int first_line = (int)strcspn(text, "\n");
    if (event->rank < 0)
        fail(error, event->number, "%s", text);
    else
        fail(error, event->number, "%.*s (rank %d on %s)%s", first_line, text, event->rank,
             history_host_of(facts->history, event->rank), text + first_line);
}

/* A save that has crashed would otherwise read like a good one. */
static void add_doubtful_save(const struct progress *progress, int warning, struct error *error)
{
    for (int i = 0; i < progress->rank_count; i++) {
        int code = exit_code_of(progress->ranks[i].status);
        if (code == 0 || code == EXIT_SIGNAL_BASE + warning || code == EXIT_SIGNAL_BASE + SIGKILL)
            continue;
        AUTO_FREE char *what = describe_status(progress->ranks[i].status);
        error_append(error, "\n  rank %d then %s, so check that it has saved", i, what);
        return;
    }
}

static void explain_signal(const struct facts *facts, struct error *error)
{
    int signal = facts->cause->event.number;
    fail(error, EXIT_SIGNAL_BASE + signal,
         facts->cause->kind == CAUSE_WARNED ? "warned by %s that time is short"
                                            : "interrupted by %s",
         signal_name(signal));
    if (facts->progress->seen[EVENT_ALLOCATION_ENDED])
        error_append(error, ": %s", history_text(facts->history, EVENT_ALLOCATION_ENDED));
    add_consequences(facts, -1, true, error);
    if (facts->cause->kind == CAUSE_WARNED) {
        add_unheeded_warning(facts, error);
        add_doubtful_save(facts->progress, signal, error);
    }
}

/* The event of any limit but the job's timeout has the words in its text. */
static void explain_time_limit(const struct facts *facts, struct error *error)
{
    const char *words = facts->cause->event.text;
    AUTO_FREE char *timeout = words ? NULL : duration_describe(facts->history->job->timeout);
    if (words)
        fail(error, EXIT_TIMEOUT, "%s", words);
    else
        fail(error, EXIT_TIMEOUT, "the job reached its timeout of %s", timeout);
    const char *stacks = history_text(facts->history, EVENT_STACKS);
    int first_line = (int)strcspn(stacks, "\n");
    if (first_line > 0)
        error_append(error, "; %.*s", first_line, stacks);
    add_consequences(facts, -1, false, error);
    error_append(error, "%s", stacks + first_line);
}

/* The exit code is the one that a batch job gives when it is cancelled. */
static void explain_end_of_allocation(const struct facts *facts, struct error *error)
{
    fail(error, EXIT_SIGNAL_BASE + SIGTERM, "%s", facts->cause->event.text);
    add_consequences(facts, -1, true, error);
}

static void explain_late_start(const struct facts *facts, struct error *error)
{
    AUTO_FREE char *limit = duration_describe(facts->cause->event.amount);
    AUTO_FREE char *hosts = history_late_hosts(facts->history, facts->progress, "");
    fail(error, EXIT_INTERNAL, "%s did not check in within the start_timeout of %s", hosts, limit);
    add_consequences(facts, -1, false, error);
    quote_launcher(facts, error);
}

static void explain_closed_output(const struct facts *facts, struct error *error)
{
    (void)facts;
    fail(error, EXIT_SIGNAL_BASE + SIGPIPE, "%s", "");
}

static void explain_loss(const struct facts *facts, struct error *error)
{
    const struct cause *cause = facts->cause;
    AUTO_FREE char *who = describe_rank(facts->history, cause->rank);
    const char *host = history_host_of(facts->history, cause->rank);
    if (cause->kind == CAUSE_HOST_LOST)
        fail(error, EXIT_INTERNAL, "lost host %s: it stopped answering", host);
    else if (cause->kind == CAUSE_RELAY_LOST)
        fail(error, EXIT_INTERNAL, "dlaunch's relay on %s ended unexpectedly", host);
    else if (cause->kind == CAUSE_SHIM_ORPHANED)
        fail(error, EXIT_INTERNAL, "the launcher's daemon on %s ended unexpectedly", host);
    else if (cause->kind == CAUSE_SHIM_LOST)
        fail(error, EXIT_INTERNAL, "the shim of %s was killed", who);
    else
        fail(error, EXIT_INTERNAL, "the shim of %s got %s from outside", who,
             signal_name(cause->event.number));
    add_consequences(facts, cause->kind == CAUSE_SHIM_LOST ? cause->rank : -1, true, error);
    if (cause->kind == CAUSE_SHIM_SIGNALLED || !facts->started)
        quote_launcher(facts, error);
}

/* A line that its launcher refuses ends with the launcher's own code, as it would without dlaunch.
 */
static int code_for_failed_start(const struct facts *facts)
{
    const struct progress *progress = facts->progress;
    int code = exit_code_of(progress->launcher_status);
    bool is_own_code = code != 0 && !progress->seen[EVENT_LAUNCHER_TERMINATED];
    return job_is_line(facts->history->job) && is_own_code ? code : EXIT_INTERNAL;
}

static void explain_launcher(const struct facts *facts, struct error *error)
{
    const char *launcher = basename(facts->history->launcher->path);
    const char *said = history_text(facts->history, EVENT_LAUNCHER_SAID);
    if (facts->started) {
        AUTO_FREE char *what = describe_status(facts->progress->launcher_status);
        fail(error, EXIT_INTERNAL, "the launcher %s %s", launcher, what);
    } else {
        AUTO_FREE char *complaint = xstrndup(said, strcspn(said, "\n"));
        AUTO_FREE char *hosts = history_late_hosts(facts->history, facts->progress, complaint);
        fail(error, code_for_failed_start(facts), "the launcher %s could not start the job on %s",
             launcher, hosts);
    }
    add_consequences(facts, -1, true, error);
    quote_launcher(facts, error);
}

static void explain_finish(const struct facts *facts, struct error *error)
{
    if (facts->started && !progress_all_succeeded(facts->progress))
        fail(error, EXIT_INTERNAL, "the job ended, but not every rank was seen to exit");
}

static void (*const explanations[])(const struct facts *, struct error *) = {
    [CAUSE_FINISHED] = explain_finish,
    [CAUSE_RANK_FAILED] = explain_rank,
    [CAUSE_ABORT] = explain_abort,
    [CAUSE_NO_FINALIZE] = explain_no_finalize,
    [CAUSE_OUT_OF_MEMORY] = explain_out_of_memory,
    [CAUSE_ERROR] = explain_error,
    [CAUSE_INTERRUPTED] = explain_signal,
    [CAUSE_WARNED] = explain_signal,
    [CAUSE_ALLOCATION_ENDED] = explain_end_of_allocation,
    [CAUSE_TIME_LIMIT] = explain_time_limit,
    [CAUSE_START_TIMEOUT] = explain_late_start,
    [CAUSE_OUTPUT_CLOSED] = explain_closed_output,
    [CAUSE_HOST_LOST] = explain_loss,
    [CAUSE_RELAY_LOST] = explain_loss,
    [CAUSE_SHIM_LOST] = explain_loss,
    [CAUSE_SHIM_SIGNALLED] = explain_loss,
    [CAUSE_SHIM_ORPHANED] = explain_loss,
    [CAUSE_LAUNCHER_ENDED] = explain_launcher,
};

/* Returns whether a rank's last output shows a known mistake. */
static bool add_advice(const struct history *history, const char *output, struct error *error)
{
    const struct flavour *flavour = history->launcher->flavour;
    const struct mpi_kind *library = mpi_read_closed_hook(output);
    if (library)
        error_append(
            error,
            "\n  a program of %s's family found no launcher: use --launcher %s, and start it "
            "with its descriptors open, as by Python's close_fds=False",
            library->title, library->launcher);
    return library || flavour_explain_spawn(flavour, output, error);
}

/* Hydra can exit before it has passed on which host ssh could not reach. Among a few hosts, a check
 * soon finds the one. */
static bool hides_bad_host(const struct history *history, const struct cause *cause)
{
    int hosts = history->layout ? history->layout->node_count : 1;
    if (cause->kind != CAUSE_LAUNCHER_ENDED || hosts == 1 || hosts > FEW_HOSTS)
        return false;
    const char *said = history_text(history, EVENT_LAUNCHER_SAID);
    const char *vague = history->launcher->flavour->unnamed_host_failure;
    return vague && strstr(said, vague) && !strstr(said, "ssh: ");
}

struct outcome outcome_of(const struct history *history)
{
    SCOPED(progress) progress = {.job = history->job};
    struct outcome outcome = {.cause = cause_find(history, &progress)};
    const struct cause *cause = &outcome.cause;
    outcome.started = progress.seen[EVENT_STARTED];
    double until = cause->event.kind ? cause->event.time : progress.at[EVENT_RELEASED];
    outcome.seconds = outcome.started ? until - progress.at[EVENT_STARTED] : 0;
    outcome.doubts_hosts = cause_is_symptom(cause->kind) || progress.seen[EVENT_HOST_ABANDONED];
    outcome.hides_bad_host = hides_bad_host(history, cause);

    struct error *error = &outcome.error;
    explanations[cause->kind](
        &(struct facts){history, &progress, cause, outcome.started, outcome.seconds}, error);
    for (const struct event *event = history->events;
         error->text[0] && event < history->events + history->count; event++)
        if ((event->kind == EVENT_RANK_GONE || event->kind == EVENT_LAUNCHER_NOTICE) &&
            event->text && add_advice(history, event->text, error))
            break;
    if (cause->early_leaver >= 0)
        error_append(error,
                     "\n  rank %d had just exited with code 0: a launcher ends the job if an MPI "
                     "program does so without MPI_Finalize",
                     cause->early_leaver);
    if (error->text[0] && progress.seen[EVENT_OWN_LINK_DOWN])
        error_append(error, "\n  the network link of dlaunch's own host went down");
    if (error->text[0] && progress_gave_up_on_reader(&progress))
        error_append(error, "\n  the last of the output is %s, since its reader did not take it",
                     progress.seen[EVENT_OUTPUT_ABANDONED] ? "lost" : "only in the logs");
    return outcome;
}
