#include "run/run.h"

#include <stdlib.h>
#include <unistd.h>

#include "run/launch/launch.h"
#include "run/observers/inspector.h"
#include "run/output/notices.h"
#include "util/clock.h"
#include "util/process.h"

/* Hosts that never fall silent must not hold off a timer for ever. */
enum { CATCH_UP_TURNS = 4096 };

void run_add_event(struct run *run, struct event event)
{
    event.time = clock_now();
    event.try = run->try;
    progress_add(&run->progress, events_add(&run->events, event));
    inspector_notice(run->inspector, &event);
}

void run_fail(struct run *run, const struct error *error)
{
    ADD_EVENT(run, EVENT_FAILED, .rank = -1, .number = error->exit_code, .text = error->text);
}

const struct event *run_call_to_end(const struct run *run)
{
    const struct event *interrupt = events_last(&run->events, EVENT_INTERRUPTED);
    return interrupt ? interrupt : events_last(&run->events, EVENT_WARNED);
}

static void pass_on(struct run *run, int signal)
{
    bool warning =
        signal == run->context->allocation->warn_signal || signal == run->job->batch.warn_signal;
    ADD_EVENT(run, warning ? EVENT_WARNED : EVENT_SIGNALLED, .number = signal);
    if (run->launch && run->progress.seen[EVENT_STARTED] && !run->progress.seen[EVENT_RELEASED])
        host_links_tell_all(&run->launch->links, MESSAGE_SIGNAL, signal);
    else if (!warning)
        warn_user("%s came while no program was running, so none got it", signal_name(signal));
}

void run_take_schedulers_signal(struct run *run, int signal)
{
    if (signal == SIGUSR1 || signal == SIGUSR2)
        pass_on(run, signal);
    else if (!run->progress.interrupt)
        ADD_EVENT(run, EVENT_INTERRUPTED, .number = signal,
                  .text = run->context->allocation->scheduler->signalling_daemon);
}

/* TERM or INT is the warning only the first time, and only from the batch script. A scheduler that
 * cancels the job sends TERM too, and so does `dlaunch stop`. */
static bool is_final_warning(const struct run *run, int signal, struct signal_sender sender)
{
    return (signal == SIGTERM || signal == SIGINT) &&
           signal == run->context->allocation->warn_signal && sender.pid == getppid() &&
           !run_call_to_end(run);
}

static void on_signal(void *owner)
{
    struct run *run = owner;
    struct signal_sender sender;
    for (int signal; (signal = signals_next_from(run->signals.fd, &sender));) {
        if (is_final_warning(run, signal, sender))
            ADD_EVENT(run, EVENT_WARNED, .number = signal);
        else if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP)
            ADD_EVENT(run, EVENT_INTERRUPTED, .number = signal);
        else if (signal == SIGALRM) /* from Flux at its time limit, or from the batch script */
            ADD_EVENT(run, EVENT_INTERRUPTED, .number = SIGTERM);
        else if (signal == SIGUSR1 || signal == SIGUSR2)
            pass_on(run, signal);
        else if (signal == SIGQUIT)
            inspector_report(run->inspector);
        else if (signal == SIGCONT)
            ADD_EVENT(run, EVENT_RESUMED);
        else if (signal == SIGCHLD && run->launch)
            launch_reap(run->launch);
    }
}

void run_wait(struct run *run, double deadline)
{
    loop_turn(run->loop, deadline);
    double now = clock_now();
    if (now < deadline)
        return;
    for (int turns = 0; turns < CATCH_UP_TURNS && loop_turn(run->loop, 0);)
        turns++;
    run->caught_up_at = now;
}

/* Blocked, PIPE, TTIN and XFSZ turn into errors of write and read. */
static int watch_signals(void)
{
    return signals_watch((int[]){SIGCHLD, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGCONT, SIGPIPE,
                                 SIGTTIN, SIGXFSZ, SIGQUIT, SIGALRM, hangup_unless_ignored(), 0});
}

struct run *run_create(const struct run_context *context)
{
    struct run *run = xcalloc(1, sizeof(*run));
    *run = (struct run){.context = context,
                        .job = context->job,
                        .progress.job = context->job,
                        .deadline = clock_now() + context->job->timeout,
                        .loop = loop_create()};
    process_raise_file_limit();
    run->notices = notices_create(run->loop);
    sigprocmask(SIG_BLOCK, NULL, &run->signal_mask);
    run->signals = (struct watch){.fd = watch_signals(), .ready = on_signal, .owner = run};
    loop_watch(run->loop, &run->signals, EPOLLIN);
    return run;
}

/* As for the ranks' output, a slow reader is waited for until an interrupt or the timeout. */
static void deliver_notices(struct run *run)
{
    double began = clock_now();
    const bool *seen = run->progress.seen;
    bool reader_is_stuck = seen[EVENT_OUTPUT_ABANDONED] || seen[EVENT_READER_ABANDONED];
    while (notices_are_waiting(run->notices) && !reader_is_stuck) {
        bool hurried = events_last(&run->events, EVENT_INTERRUPTED);
        double deadline = (hurried ? began : fmax(began, run->deadline)) + OUTPUT_PATIENCE;
        if (run->caught_up_at >= deadline)
            return;
        run_wait(run, deadline);
    }
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    deliver_notices(run);
    notices_destroy(run->notices);
    while (signals_next(run->signals.fd))
        continue;
    /* The message that follows must not die of a stderr that has reached its size limit. */
    sigaddset(&run->signal_mask, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &run->signal_mask, NULL);
    loop_close(run->loop, &run->signals);
    loop_destroy(run->loop);
    logs_destroy(run->logs);
    progress_clear(&run->progress);
    events_clear(&run->events);
    free(run);
}
