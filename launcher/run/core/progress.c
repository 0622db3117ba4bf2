#include "run/core/progress.h"

#include <signal.h>
#include <stdlib.h>

static const double ECHO_INTERVAL = 0.1; /* timeout(1) sends one signal by two ways */

void progress_clear(struct progress *progress)
{
    free(progress->ranks);
    *progress = (struct progress){.job = progress->job};
}

static bool is_worker(const struct progress *progress, int rank)
{
    return !role_of_rank(progress->job->roles, progress->job->role_count, rank)->daemon;
}

static void begin(struct progress *progress, int rank_count)
{
    progress_clear(progress);
    progress->ranks = xcalloc((size_t)rank_count, sizeof(*progress->ranks));
    progress->rank_count = rank_count;
    for (int rank = 0; rank < rank_count; rank++)
        progress->workers_left += is_worker(progress, rank);
    progress->workers_running = progress->workers_left;
}

/* For a step that each rank takes once: 1 the first time, then 0. */
static int take(bool *step)
{
    int first = !*step;
    *step = true;
    return first;
}

static bool add_for_rank(struct progress *progress, const struct event *event)
{
    struct rank_progress *rank = &progress->ranks[event->rank];
    switch (event->kind) {
    case EVENT_CHECKED_IN:
        rank->remote = event->number;
        progress->checked_in += take(&rank->checked_in);
        return false;
    case EVENT_READY:
        progress->ready += take(&rank->ready);
        return false;
    case EVENT_RANK_EXITED:
    case EVENT_RANK_STOPPED:
        progress->workers_running -= take(&rank->exited) && is_worker(progress, event->rank);
        rank->stopped = event->kind == EVENT_RANK_STOPPED;
        rank->status = event->number;
        rank->peak_memory = event->amount;
        rank->ended_at = event->time;
        return rank->status != 0 && !rank->stopped;
    case EVENT_OUT_OF_MEMORY:
        rank->out_of_memory = true;
        return false;
    case EVENT_RANK_GONE:
        progress->workers_left -= !rank->gone && is_worker(progress, event->rank);
        progress->gone += take(&rank->gone);
        return false;
    case EVENT_SHIM_SIGNALLED:
        progress->shim_heard_scheduler |= event->text && *event->text;
        return !rank->exited;
    case EVENT_SHIM_ORPHANED:
        return !rank->exited || rank->stopped;
    case EVENT_FAILED:
        progress->checked_in += take(&rank->checked_in);
        return true;
    default:
        return event->kind != EVENT_TRY_ENDED;
    }
}

static bool add_interrupt(struct progress *progress, const struct event *event)
{
    if (!progress->interrupt) {
        progress->interrupt = event->number;
        progress->scheduler_signalled = event->text != NULL;
        return true;
    }
    progress->kill_wanted |=
        event->number == SIGINT && event->time > progress->at[EVENT_INTERRUPTED] + ECHO_INTERVAL;
    return false;
}

static bool add_warning(struct progress *progress, int signal)
{
    bool stops = signal == SIGTERM || signal == SIGINT;
    if (stops && !progress->ending)
        progress->final_warning = signal;
    return stops || !progress->seen[EVENT_STARTED];
}

static bool add_for_all(struct progress *progress, const struct event *event)
{
    switch (event->kind) {
    case EVENT_LAUNCH_BEGAN:
        begin(progress, event->number);
        return false;
    case EVENT_RELAY_JOINED:
    case EVENT_RELAY_LEFT:
        progress->relays += event->kind == EVENT_RELAY_JOINED ? 1 : -1;
        return false;
    case EVENT_HARDWARE_ASKED:
    case EVENT_HARDWARE_RECEIVED:
        progress->hardware_awaited += event->kind == EVENT_HARDWARE_ASKED ? 1 : -1;
        return false;
    case EVENT_INTERRUPTED:
        return add_interrupt(progress, event);
    case EVENT_WARNED:
        return add_warning(progress, event->number);
    case EVENT_SCHEDULER_LIMIT:
        progress->scheduler_limit = event->amount;
        return false;
    case EVENT_SURVIVORS_KILLED:
    case EVENT_KILLING:
        if (!progress->killed)
            progress->killed = progress->rank_count - progress->gone;
        return false;
    case EVENT_LAUNCHER_ENDED:
        progress->launcher_status = event->number;
        return !progress->seen[EVENT_RELEASED];
    case EVENT_FINISHED:
    case EVENT_FAILED:
    case EVENT_TIMED_OUT:
    case EVENT_START_TIMED_OUT:
    case EVENT_STALLED:
    case EVENT_LAUNCHER_STUCK:
    case EVENT_SPAWN_REFUSED:
    case EVENT_OUTPUT_CLOSED:
        return true;
    default:
        return false;
    }
}

bool progress_add(struct progress *progress, const struct event *event)
{
    bool ends = (event->rank >= 0 ? add_for_rank : add_for_all)(progress, event);
    if (!progress->seen[event->kind] || event->kind == EVENT_RESUMED)
        progress->at[event->kind] = event->time;
    progress->seen[event->kind] = true;
    progress->ending |= ends;
    return ends;
}

bool rank_succeeded(const struct rank_progress *rank)
{
    return rank->exited && rank->status == 0 && !rank->stopped;
}

bool progress_all_succeeded(const struct progress *progress)
{
    for (int rank = 0; rank < progress->rank_count; rank++)
        if (is_worker(progress, rank) && !rank_succeeded(&progress->ranks[rank]))
            return false;
    return true;
}
