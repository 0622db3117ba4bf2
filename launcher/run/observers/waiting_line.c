#include "run/observers/waiting_line.h"

#include <unistd.h>

#include "util/clock.h"

static const double DELAY = 3;

struct waiting_line waiting_line_start(void)
{
    return (struct waiting_line){isatty(STDERR_FILENO) ? clock_now() + DELAY : NEVER, false};
}

double waiting_line_update(struct waiting_line *line, const struct launch *launch)
{
    const struct progress *progress = &launch->run->progress;
    bool checked_in = progress->checked_in == progress->rank_count;
    /* Warnings and tables may be written when the last rank checks in. */
    bool waiting = !progress->ending && progress->ready < progress->rank_count &&
                   (!checked_in || progress->seen[EVENT_ASSIGNED]);
    if (!waiting) {
        if (line->shown)
            fputs("\r\033[K", stderr);
        line->shown = false;
        return NEVER;
    }
    if (clock_now() < line->due)
        return line->due;
    bool sets_up = checked_in && launch->final && launch->run->job->host_setup.count > 0;
    struct history history = launch_history(launch);
    AUTO_FREE char *hosts = history_late_hosts(&history, progress, "");
    fprintf(stderr, "\r\033[Kdlaunch: %s %.30s (%d of %d ranks, %.0f s)",
            sets_up ? "running host_setup on" : "waiting for", hosts,
            checked_in ? progress->ready : progress->checked_in, progress->rank_count,
            clock_now() - progress->at[EVENT_LAUNCH_BEGAN]);
    *line = (struct waiting_line){clock_now() + 1, true};
    return line->due;
}
