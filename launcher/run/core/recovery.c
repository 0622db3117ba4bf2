#include "run/core/recovery.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

static const double QUICK_FAILURE = 10;
static const double FIRST_DELAY = 0.2, LONGEST_DELAY = 60;

/* How much later than dlaunch a relay may find that the two have lost each other. */
static const double LOSS_LAG = 1.5, ABANDONMENT_LAG = 3.5;

static unsigned class_of(const struct cause *cause)
{
    if (cause->kind == CAUSE_RANK_FAILED && WIFSIGNALED(cause->event.number))
        return RESTART_ON_SIGNAL;
    if (cause_blames_rank(cause))
        return RESTART_ON_EXIT;
    if (cause->kind == CAUSE_HOST_LOST)
        return RESTART_ON_HOST;
    if (cause->kind == CAUSE_STALL)
        return RESTART_ON_STALL;
    /* A host that dies is often first noticed by the launcher, or by the end of its relay. */
    return cause_is_symptom(cause->kind) ? RESTART_ON_LAUNCHER | RESTART_ON_HOST : 0;
}

static bool is_wanted(const struct job *job, const struct outcome *outcome, int try)
{
    unsigned class = class_of(&outcome->cause);
    /* A job that has never started is wrong, and would not start the next time. */
    return (outcome->started || try > 0) && class &&
           ((job->restart_on.causes & class) ||
            job->restart_on.codes[outcome->error.exit_code & 0xff]);
}

struct tally {
    int restarts, quick_failures;
    const struct event *last;                    /* the latest EVENT_TRY_ENDED */
    int streak;                                  /* of tries that have failed first on its host */
    const struct event *suspicion, *replacement; /* since the try before that */
    bool is_programs_fault[256];                 /* by exit code */
    bool called_to_end;
};

static void add_try(struct tally *tally, const struct job *job, const struct event *ended)
{
    tally->restarts = ended->amount >= job->restart_renewal ? 1 : tally->restarts + 1;
    tally->quick_failures = ended->amount < QUICK_FAILURE ? tally->quick_failures + 1 : 0;
    tally->streak = tally->last && tally->last->host == ended->host ? tally->streak + 1 : 1;
    if (tally->suspicion && tally->suspicion->try < ended->try - 1)
        tally->suspicion = NULL;
    tally->last = ended;
}

static struct tally tally_of(const struct job *job, const struct events *events)
{
    struct tally tally = {0};
    for (const struct event *event = events->items; event < events->items + events->count;
         event++) {
        if (event->kind == EVENT_TRY_ENDED) {
            add_try(&tally, job, event);
        } else if (event->kind == EVENT_HOST_SUSPECTED) {
            tally.suspicion = event;
            tally.replacement = NULL;
        } else if (event->kind == EVENT_HOST_REPLACED || event->kind == EVENT_HOST_DROPPED) {
            if (tally.suspicion && event->host == tally.suspicion->host && event->text)
                tally.replacement = event;
            tally.quick_failures = 0;
        } else if (event->kind == EVENT_HOST_RESTORED) {
            tally.is_programs_fault[event->number & 0xff] = true;
        } else if (event->kind == EVENT_INTERRUPTED || event->kind == EVENT_WARNED) {
            tally.called_to_end = true;
        }
    }
    return tally;
}

struct restart_decision restart_decide(const struct job *job, const struct events *events,
                                       const struct outcome *outcome)
{
    struct tally tally = tally_of(job, events);
    const struct event *last = &events->items[events->count - 1];
    struct restart_decision decision = {.number = tally.restarts};
    decision.restart = is_wanted(job, outcome, last->try) && tally.restarts <= job->restarts &&
                       !tally.called_to_end;
    if (tally.quick_failures > 1 && outcome->cause.kind != CAUSE_HOST_LOST)
        decision.delay = fmin(ldexp(FIRST_DELAY, tally.quick_failures - 2), LONGEST_DELAY);
    if (tally.suspicion && tally.replacement && cause_blames_rank(&outcome->cause) &&
        last->number == tally.suspicion->number &&
        (!last->host || strcmp(last->host, tally.replacement->text) == 0))
        decision.cleared = tally.suspicion->host;
    else if (tally.streak >= TRIES_TO_SUSPECT && !tally.is_programs_fault[last->number & 0xff])
        decision.suspect = last->host;
    return decision;
}

double restart_fence(const struct job *job, const struct events *events)
{
    const struct event *lost = events_last(events, EVENT_HOST_LOST);
    const struct event *abandoned = events_last(events, EVENT_HOST_ABANDONED);
    return fmax(lost ? lost->time + LOSS_LAG : 0,
                abandoned ? abandoned->time + job->host_timeout + ABANDONMENT_LAG : 0);
}

double restart_hosts_quiet_at(const struct history *history)
{
    const struct job *job = history->job;
    double cleanup = job->host_cleanup.count > 0 ? job->grace : 0;
    double quiet_at = 0;
    for (int i = 0; history->layout_is_final && i < history->count; i++) {
        const struct event *left = &history->events[i];
        if (left->kind != EVENT_RELAY_LEFT || left->number == EVENT_NONE)
            continue;
        bool abandoned = left->number == EVENT_HOST_ABANDONED;
        double lag = abandoned ? job->host_timeout + ABANDONMENT_LAG : LOSS_LAG;
        quiet_at = fmax(quiet_at, left->time + lag + cleanup);
    }
    return quiet_at;
}
