/* The exit code and the words for each cause. The first line gives the cause, and must make sense
 * alone. Every further fact gets an indented line of its own, which names its subject, so that the
 * pieces read well in any combination. */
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

static void add_time(const struct facts *facts, struct error *error)
{
    if (!facts->started)
        return;
    AUTO_FREE char *time = duration_describe(facts->seconds);
    error_append(error, " after %s", time);
}

/* Work may be lost, so this joins the first line, which is all that ps and the summary show. */
static void add_kills(const struct facts *facts, struct error *error)
{
    const struct progress *progress = facts->progress;
    if (!facts->started || !progress->killed)
        return;
    const bool *seen = progress->seen;
    AUTO_FREE char *time = duration_describe(seen[EVENT_SCHEDULER_LIMIT] ? progress->scheduler_limit
                                                                         : progress->job->grace);
    error_append(error, "; dlaunch had to kill %d rank%s, which may not have saved %s work\n  ",
                 progress->killed, plural(progress->killed),
                 progress->killed == 1 ? "its" : "their");
    if (!seen[EVENT_SURVIVORS_KILLED])
        error_append(error, "the second SIGINT cut the grace of %s short", time);
    else if (seen[EVENT_WARNED])
        error_append(
            error,
            "the time after the warning ran out; to give more time, raise batch.warn.before");
    else if (seen[EVENT_SCHEDULER_LIMIT])
        error_append(error,
                     "the scheduler left only %s to save; to get more time before a time limit, "
                     "set batch.warn",
                     time);
    else
        error_append(error, "the grace of %s ran out; to give more time, raise grace", time);
}

/* Says how many ranks were stopped apart from `culprit` (or -1). */
static void add_stopped(const struct facts *facts, int culprit, struct error *error)
{
    const struct progress *progress = facts->progress;
    if (!facts->started) {
        if (facts->history->starts_programs)
            error_append(error, "\n  no program was started");
        return;
    }
    int stopped = 0;
    for (int i = 0; i < progress->rank_count; i++)
        stopped += i != culprit && (progress->ranks[i].stopped || !progress->ranks[i].exited);
    bool the_rest = culprit >= 0 && stopped == progress->rank_count - 1;
    if (stopped == 1 && the_rest)
        error_append(error, "\n  dlaunch stopped the other rank");
    else if (stopped > 0)
        error_append(error, "\n  dlaunch stopped %s%d%s rank%s", the_rest ? "the other " : "",
                     stopped, culprit >= 0 && !the_rest ? " other" : "", plural(stopped));
}

static void add_consequences(const struct facts *facts, int culprit, struct error *error)
{
    add_kills(facts, error);
    add_stopped(facts, culprit, error);
}

static void quote_launcher(const struct facts *facts, struct error *error)
{
    const char *said = history_text(facts->history, EVENT_LAUNCHER_SAID);
    /* Until a line's ranks run, the user sees all that its launcher prints. */
    if (job_is_line(facts->history->job) && !facts->started)
        return;
    const char *complaint = facts->started ? NULL : strstr(said, SHIM_COMPLAINT);
    if (complaint)
        quote_lines("dlaunch-shim said", complaint, 2, error);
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
        if (!unheeded)
            return;
        error_append(error,
                     "\n  nothing was saved: the program does not handle %s, the warning "
                     "signal of batch.warn\n"
                     "  make the program save its work on that signal, or choose another with "
                     "batch.warn.signal",
                     signal_name(event->number));
        if (event->number == SIGUSR1 || event->number == SIGUSR2)
            error_append(error,
                         "\n  if the program saves at intervals, let it ignore the warning: "
                         "command: trap '' %s; exec PROGRAM",
                         signal_name(event->number) + strlen("SIG"));
        return;
    }
}

static void explain_rank(const struct facts *facts, struct error *error)
{
    const struct rank_progress *rank = &facts->progress->ranks[facts->cause->rank];
    AUTO_FREE char *who = describe_rank(facts->history, facts->cause->rank);
    AUTO_FREE char *what = describe_status(rank->status);
    fail(error, exit_code_of(rank->status), "%s %s", who, what);
    add_time(facts, error);
    add_kills(facts, error);
    if (rank->out_of_memory)
        error_append(error,
                     "\n  the out-of-memory killer was active on that host, and the rank had used "
                     "up to %.0f MiB\n"
                     "  request more memory, or run fewer ranks on each host",
                     rank->peak_memory / (1 << 20));
    add_unheeded_warning(facts, error);
    add_stopped(facts, facts->cause->rank, error);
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
        error_append(error, "aborted the job");
    else if (cause->abort.reason == ABORT_CALLED)
        error_append(error, "called MPI_Abort with code %d", cause->abort.code);
    else if (cause->abort.reason == ABORT_ON_ERROR)
        error_append(error, "had a fatal MPI error with code %d", code);
    else
        error_append(error, "aborted the job with code %d", code);
    add_time(facts, error);
    add_consequences(facts, cause->rank, error);
    if (!has_code)
        error_append(error,
                     "\n  the launcher did not report the abort's code, so the exit code is %d",
                     code);
    quote_last_outputs(facts->history, cause, error);
}

static void explain_no_finalize(const struct facts *facts, struct error *error)
{
    const struct cause *cause = facts->cause;
    AUTO_FREE char *who = describe_rank(facts->history, cause->rank);
    fail(error, EXIT_INTERNAL, "%s exited with code 0", who);
    add_time(facts, error);
    error_append(error, ", but %swithout MPI_Finalize", cause->inferred ? "apparently " : "");
    add_consequences(facts, cause->rank, error);
    if (cause->event.kind == EVENT_RANK_EXITED)
        error_append(error, "\n  rank %d then exited with code %d", cause->event.rank,
                     exit_code_of(cause->event.number));
    error_append(error, "\n  every rank of an MPI program must call MPI_Finalize before it exits");
}

/* The exit code is that of a rank which the out-of-memory killer takes alone. */
static void explain_out_of_memory(const struct facts *facts, struct error *error)
{
    fail(error, EXIT_SIGNAL_BASE + SIGKILL, "the job ran out of memory on %s",
         history_host_of(facts->history, facts->cause->rank));
    add_time(facts, error);
    add_consequences(facts, -1, error);
    error_append(error, "\n  request more memory, or run fewer ranks on each host");
}

static void explain_error(const struct facts *facts, struct error *error)
{
    const struct event *event = &facts->cause->event;
    const char *text = event->text ? event->text : "dlaunch-shim could not start the program";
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
        error_append(error, "\n  rank %d then %s, so check that it has saved its work", i, what);
        return;
    }
}

static void explain_signal(const struct facts *facts, struct error *error)
{
    int signal = facts->cause->event.number;
    bool is_warning = facts->cause->kind == CAUSE_WARNED;
    fail(error, EXIT_SIGNAL_BASE + signal, "interrupted by %s%s",
         is_warning ? "the batch job's warning signal " : "", signal_name(signal));
    add_time(facts, error);
    if (facts->progress->seen[EVENT_ALLOCATION_ENDED])
        error_append(error, ": %s", history_text(facts->history, EVENT_ALLOCATION_ENDED));
    add_kills(facts, error);
    if (is_warning) {
        add_unheeded_warning(facts, error);
        add_doubtful_save(facts->progress, signal, error);
    }
    add_stopped(facts, -1, error);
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
    add_kills(facts, error);
    const char *stacks = history_text(facts->history, EVENT_STACKS);
    if (*stacks)
        error_append(error, "\n  %s", stacks);
    add_stopped(facts, -1, error);
}

/* The exit code is the one that a batch job gives when it is cancelled. */
static void explain_end_of_allocation(const struct facts *facts, struct error *error)
{
    fail(error, EXIT_SIGNAL_BASE + SIGTERM, "%s", facts->cause->event.text);
    add_time(facts, error);
    add_consequences(facts, -1, error);
}

static void explain_late_start(const struct facts *facts, struct error *error)
{
    AUTO_FREE char *limit = duration_describe(facts->cause->event.amount);
    AUTO_FREE char *hosts = history_late_hosts(facts->history, facts->progress, "");
    fail(error, EXIT_INTERNAL, "the job did not start on %s within the start_timeout of %s", hosts,
         limit);
    add_consequences(facts, -1, error);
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
        fail(error, EXIT_INTERNAL,
             "dlaunch-relay, dlaunch's helper process on %s, ended unexpectedly", host);
    else if (cause->kind == CAUSE_SHIM_ORPHANED)
        fail(error, EXIT_INTERNAL, "the launcher's daemon on %s ended unexpectedly", host);
    else if (cause->kind == CAUSE_SHIM_LOST)
        fail(error, EXIT_INTERNAL, "dlaunch-shim, the parent process of %s, was killed", who);
    else
        fail(error, EXIT_INTERNAL, "dlaunch-shim, the parent process of %s, got %s from outside",
             who, signal_name(cause->event.number));
    add_time(facts, error);
    add_consequences(facts, cause->kind == CAUSE_SHIM_LOST ? cause->rank : -1, error);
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
    add_time(facts, error);
    add_consequences(facts, -1, error);
    quote_launcher(facts, error);
}

static void explain_finish(const struct facts *facts, struct error *error)
{
    if (facts->started && !progress_all_succeeded(facts->progress))
        fail(error, EXIT_INTERNAL,
             "the job ended, but dlaunch did not get the exit code of every rank");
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
        error_append(error,
                     "\n  a program built with %s, or an MPI based on it, could not reach the "
                     "launcher; use --launcher %s\n"
                     "  if a script starts the program, keep its file descriptors open, as with "
                     "Python's close_fds=False",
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
                     "\n  rank %d had just exited with code 0; if it did not call MPI_Finalize, "
                     "that is why the launcher ended the job",
                     cause->early_leaver);
    if (error->text[0] && progress.seen[EVENT_OWN_LINK_DOWN])
        error_append(error, "\n  the network link went down on the host where dlaunch runs");
    if (error->text[0] && progress_gave_up_on_reader(&progress))
        error_append(error,
                     "\n  the end of the output is %s, since the program that reads dlaunch's "
                     "output stopped reading",
                     progress.seen[EVENT_OUTPUT_ABANDONED] ? "lost" : "only in the logs");
    return outcome;
}
