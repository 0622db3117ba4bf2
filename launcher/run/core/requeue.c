#include "run/core/requeue.h"

#include <signal.h>
#include <sys/wait.h>

#include "util/process.h"
#include "util/program.h"

/* Only the ranks' ends after the warning count, since earlier tries may have been killed. */
static const struct event *find_start_of_saving(const struct events *events)
{
    const struct event *start = events_last(events, EVENT_STARTED);
    FOR_EACH (event, events->items, events->count)
        if (event->kind == EVENT_WARNED)
            return start && event > start ? event : start;
    return start;
}

static bool is_end_of_worker(const struct event *event, const struct job *job)
{
    return (event->kind == EVENT_RANK_EXITED || event->kind == EVENT_RANK_STOPPED) &&
           !role_of_rank(job->roles, job->role_count, event->rank)->daemon;
}

/* A shell reports a child's death by a signal as an exit code. But after TERM and INT, a handler
 * that has saved often exits with that code too. */
static bool died_of(int status, int signal)
{
    if (signal == SIGTERM || signal == SIGINT)
        return WIFSIGNALED(status) && WTERMSIG(status) == signal;
    return exit_code_of(status) == EXIT_SIGNAL_BASE + signal;
}

/* NULL if the rank may well have saved. */
static char *find_fault_in_end(const struct event *end, int warning)
{
    if (died_of(end->number, SIGKILL))
        return xasprintf("rank %d was killed, so it may have saved nothing", end->rank);
    if (warning && died_of(end->number, warning))
        return xasprintf("rank %d was killed by the warning signal %s, so nothing was saved",
                         end->rank, signal_name(warning));
    return NULL;
}

char *requeue_find_failure_to_save(const struct events *events, const struct progress *progress,
                                   int warning)
{
    const struct event *event = find_start_of_saving(events);
    if (!event)
        return xstrdup("no program had started, so nothing was saved");
    char *failure = NULL;
    for (; !failure && event < events->items + events->count; event++) {
        if (event->kind == EVENT_STRAGGLERS_DROPPED)
            failure = xstrdup("some ranks never ended, so they may have saved nothing");
        else if (is_end_of_worker(event, progress->job))
            failure = find_fault_in_end(event, warning);
    }
    if (!failure && progress->seen[EVENT_SURVIVORS_KILLED])
        failure = xstrdup("some processes had to be killed, so their save may be incomplete");
    return failure;
}
