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

static void count_ranks(struct progress *progress, int rank_count)
{
    free(progress->ranks);
    progress->ranks = xcalloc((size_t)rank_count, sizeof(*progress->ranks));
    progress->rank_count = rank_count;
    for (int rank = 0; rank < rank_count; rank++)
        progress->workers_left += is_worker(progress, rank);
    progress->workers_running = progress->workers_left;
}

/* Marks a step that each rank takes once. Returns 1 the first time, and 0 after that. */
static int take(bool *step)
{
    int first = !*step;
    *step = true;
    return first;
}

static void add_for_rank(struct progress *progress, const struct event *event)
{
    struct rank_progress *rank = &progress->ranks[event->rank];
    switch (event->kind) {
    case EVENT_CHECKED_IN:
        rank->remote = event->number;
        progress->checked_in += take(&rank->checked_in);
        break;
    case EVENT_FAILED:
        progress->checked_in += take(&rank->checked_in);
        break;
    case EVENT_READY:
        progress->ready += take(&rank->ready);
        break;
    case EVENT_RANK_EXITED:
    case EVENT_RANK_STOPPED:
        progress->workers_running -= take(&rank->exited) && is_worker(progress, event->rank);
        rank->stopped = event->kind == EVENT_RANK_STOPPED;
        rank->status = event->number;
        rank->peak_memory = event->amount;
        rank->ended_at = event->time;
        break;
    case EVENT_OUT_OF_MEMORY:
        rank->out_of_memory = true;
        break;
    case EVENT_RANK_GONE:
        progress->workers_left -= !rank->gone && is_worker(progress, event->rank);
        progress->gone += take(&rank->gone);
        break;
    case EVENT_SHIM_SIGNALLED:
        progress->scheduler_reached_shim |= event->text && *event->text;
        break;
    default:
        break;
    }
}

static void add_interrupt(struct progress *progress, const struct event *event)
{
    if (!progress->interrupt) {
        progress->interrupt = event->number;
        progress->interrupt_is_schedulers = event->text != NULL;
    } else if (event->time > progress->at[EVENT_INTERRUPTED] + ECHO_INTERVAL) {
        progress->kill_wanted |= event->number == SIGINT;
    }
}

static bool stops_programs(int signal)
{
    return signal == SIGTERM || signal == SIGINT;
}

static void add_for_all(struct progress *progress, const struct event *event)
{
    switch (event->kind) {
    case EVENT_LAUNCH_BEGAN:
        progress_clear(progress);
        count_ranks(progress, event->number);
        break;
    case EVENT_COUNTED:
        count_ranks(progress, event->number);
        break;
    case EVENT_RELAY_JOINED:
    case EVENT_RELAY_LEFT:
        progress->relays += event->kind == EVENT_RELAY_JOINED ? 1 : -1;
        break;
    case EVENT_HARDWARE_ASKED:
    case EVENT_HARDWARE_RECEIVED:
        progress->hardware_awaited += event->kind == EVENT_HARDWARE_ASKED ? 1 : -1;
        break;
    case EVENT_INTERRUPTED:
        add_interrupt(progress, event);
        break;
    case EVENT_WARNED:
        if (stops_programs(event->number) && !progress->ending)
            progress->final_warning = event->number;
        break;
    case EVENT_SCHEDULER_LIMIT:
        progress->scheduler_limit = event->amount;
        break;
    case EVENT_SURVIVORS_KILLED:
    case EVENT_KILLING:
        if (!progress->killed)
            progress->killed = progress->rank_count - progress->gone;
        break;
    case EVENT_LAUNCHER_ENDED:
        progress->launcher_status = event->number;
        break;
    default:
        break;
    }
}

/* The cases in which an event does not end the launch, although its row gives it a cause. */
static bool is_harmless(const struct progress *progress, const struct event *event)
{
    switch (event->kind) {
    case EVENT_RANK_EXITED:
        return event->number == 0;
    case EVENT_SHIM_SIGNALLED:
        return progress->ranks[event->rank].exited;
    case EVENT_SHIM_ORPHANED:
        return progress->ranks[event->rank].exited && !progress->ranks[event->rank].stopped;
    case EVENT_INTERRUPTED:
        return progress->interrupt != 0;
    case EVENT_WARNED:
        return !stops_programs(event->number) && progress->seen[EVENT_STARTED];
    case EVENT_LAUNCHER_ENDED:
        return progress->seen[EVENT_RELEASED];
    default:
        return false;
    }
}

bool progress_add(struct progress *progress, const struct event *event)
{
    bool ends = event_rows[event->kind].cause != CAUSE_NONE && !is_harmless(progress, event);
    (event->rank >= 0 ? add_for_rank : add_for_all)(progress, event);
    if (!progress->seen[event->kind] || event->kind == EVENT_RESUMED)
        progress->at[event->kind] = event->time;
    progress->seen[event->kind] = true;
    bool spares_others = event->kind == EVENT_RANK_EXITED && progress->job->launcher.keeps_going;
    progress->ending |= ends && !spares_others;
    return ends;
}

bool progress_all_checked_in(const struct progress *progress)
{
    return progress->rank_count > 0 && progress->checked_in == progress->rank_count;
}

bool progress_is_running(const struct progress *progress)
{
    return progress->seen[EVENT_STARTED] && !progress->ending;
}

bool progress_gave_up_on_reader(const struct progress *progress)
{
    return progress->seen[EVENT_OUTPUT_CUT] &&
           (progress->seen[EVENT_OUTPUT_ABANDONED] || progress->seen[EVENT_READER_ABANDONED]);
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
    return progress->rank_count > 0;
}
