/* Passes USR1 and USR2 on to the programs. */
#include "run/launch/launch.h"
#include "util/process.h"

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)self;
    bool is_signal = event->kind == EVENT_SIGNALLED || event->kind == EVENT_WARNED;
    if (!is_signal || (event->number != SIGUSR1 && event->number != SIGUSR2))
        return;
    if (run->launch && run->progress.seen[EVENT_STARTED] && !run->progress.seen[EVENT_RELEASED])
        host_links_tell_all(&run->launch->links, MESSAGE_SIGNAL, event->number);
    else if (event->kind == EVENT_SIGNALLED)
        warn_user("no rank got %s, since no program was running when the signal came",
                  signal_name(event->number));
}

const struct observer user_signals_observer = {.on_event = on_event};
