/* One line on the terminal, which says what a slow start is waiting for. */
#include <unistd.h>

#include "run/launch/launch.h"
#include "util/clock.h"

static const double FIRST_DELAY = 3, REFRESH_INTERVAL = 1;

struct waiting_line {
    double due;
    bool shown;
};

static bool begin(void *self, struct run *run)
{
    (void)self;
    return isatty(STDERR_FILENO) && !run->options.allocation; /* a sweep has a line of its own */
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)run;
    if (event->kind == EVENT_LAUNCH_BEGAN)
        ((struct waiting_line *)self)->due = event->time + FIRST_DELAY;
}

static bool is_waiting(const struct run *run)
{
    const struct progress *progress = &run->progress;
    if (!run->launch || progress->ending || progress->ready == progress->rank_count)
        return false; /* also until a line has ranks, since its launcher then speaks for itself */
    /* The line makes way for the warnings and tables that follow the last rank's check-in. */
    return progress->checked_in < progress->rank_count || progress->seen[EVENT_ASSIGNED];
}

static void show(const struct run *run)
{
    const struct progress *progress = &run->progress;
    bool checked_in = progress->checked_in == progress->rank_count;
    bool sets_up = checked_in && run->launch->final && run->job->host_setup.count > 0;
    struct history history = launch_history(run->launch);
    AUTO_FREE char *hosts = history_late_hosts(&history, progress, "");
    fprintf(stderr, "\r\033[Kdlaunch: %s %.30s (%d of %d ranks, %.0f s)",
            sets_up ? "running host_setup on" : "waiting for", hosts,
            checked_in ? progress->ready : progress->checked_in, progress->rank_count,
            clock_now() - progress->at[EVENT_LAUNCH_BEGAN]);
}

static void on_wake(void *self, struct run *run)
{
    struct waiting_line *line = self;
    if (!is_waiting(run)) {
        if (line->shown)
            fputs("\r\033[K", stderr);
        line->shown = false;
    } else if (run_is_due(run, line->due)) {
        show(run);
        *line = (struct waiting_line){.due = clock_now() + REFRESH_INTERVAL, .shown = true};
        run_wake_at(run, line->due);
    }
}

const struct observer waiting_line_observer = {sizeof(struct waiting_line), .begin = begin,
                                               .on_event = on_event, .on_wake = on_wake};
