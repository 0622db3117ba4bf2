#include "run/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run/core/lifecycle.h"
#include "run/output/notices.h"
#include "run/output/recent_output.h"
#include "util/clock.h"
#include "util/duration.h"
#include "util/process.h"

/* Hosts that never fall silent must not hold off a timer for ever. */
enum { CATCH_UP_TURNS = 4096 };

/* An event that an observer adds waits for its turn, so that all observers see the same order. */
void run_add_event(struct run *run, struct event event)
{
    event.time = clock_now();
    event.try = run->try;
    const struct event *added = events_add(&run->events, event);
    progress_add(&run->progress, added);
    recovery_add(&run->recovery, added);
    if (run->unannounced++ > 0)
        return;
    for (; run->unannounced > 0; run->unannounced--) {
        struct event next = run->events.items[run->events.count - run->unannounced];
        FOR_EACH (active, run->observers, run->observer_count)
            if (active->observer->on_event)
                active->observer->on_event(active->self, run, &next);
    }
}

bool run_offer_message(struct run *run, struct host_link *host, int type, struct wire *body)
{
    FOR_EACH (active, run->observers, run->observer_count)
        if (active->observer->on_message &&
            active->observer->on_message(active->self, host, type, body))
            return true;
    return false;
}

void *run_find_observer(const struct run *run, const struct observer *observer)
{
    FOR_EACH (active, run->observers, run->observer_count)
        if (active->observer == observer)
            return active->self;
    return NULL;
}

void run_add_failure(struct error *result, const struct error *failure)
{
    if (result->exit_code)
        error_append(result, "\n  %s", failure->text);
    else
        *result = *failure;
}

void run_fail(struct run *run, int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    ADD_EVENT(run, EVENT_FAILED, .rank = -1, .number = exit_code, .text = text);
}

const struct event *run_call_to_end(const struct run *run)
{
    if (!run->recovery.must_end)
        return NULL;
    const struct event *call = events_last(&run->events, EVENT_INTERRUPTED);
    call = call ? call : events_last(&run->events, EVENT_WARNED);
    return call ? call : events_last(&run->events, EVENT_ALLOCATION_ENDED);
}

static void add_user_signal(struct run *run, int signal)
{
    bool warning =
        signal == run->context->allocation->warn_signal || signal == run->job->batch.warn_signal;
    ADD_EVENT(run, warning ? EVENT_WARNED : EVENT_SIGNALLED, .number = signal);
}

void run_take_schedulers_signal(struct run *run, int signal)
{
    if (signal == SIGUSR1 || signal == SIGUSR2)
        add_user_signal(run, signal);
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

/* SIGCHLD only wakes the run, so that a launch can look for its launcher's end. */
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
            add_user_signal(run, signal);
        else if (signal == SIGQUIT)
            ADD_EVENT(run, EVENT_STACKS_WANTED);
        else if (signal == SIGCONT)
            ADD_EVENT(run, EVENT_RESUMED);
    }
}

void run_wake_at(struct run *run, double time)
{
    run->wake_at = fmin(run->wake_at, time);
}

bool run_is_due(struct run *run, double time)
{
    bool is_due = time <= run->caught_up_at;
    if (!is_due)
        run_wake_at(run, time);
    return is_due;
}

/* A time counts as come only when all that arrived before it has been read. After a suspension, the
 * news that makes a timer needless may still be waiting. */
static void turn(struct run *run)
{
    double deadline = run->wake_at;
    loop_turn(run->loop, deadline);
    double now = clock_now();
    if (now < deadline)
        return;
    for (int turns = 0; turns < CATCH_UP_TURNS && loop_turn(run->loop, 0);)
        turns++;
    run->caught_up_at = now;
}

void run_wait(struct run *run, double (*due)(void *owner), void *owner)
{
    for (;;) {
        run->wake_at = NEVER;
        FOR_EACH (active, run->observers, run->observer_count)
            if (active->observer->on_wake)
                active->observer->on_wake(active->self, run);
        if (run_is_due(run, due(owner)))
            return;
        turn(run);
    }
}

struct patient_wait {
    const struct run *run;
    bool (*is_done)(void *owner);
    void *owner;
    double began_at, patience;
};

static double end_of_patience(void *owner)
{
    const struct patient_wait *wait = owner;
    if (wait->is_done(wait->owner))
        return AT_ONCE;
    const struct event *call = run_call_to_end(wait->run);
    bool is_hurried = call && call->kind == EVENT_INTERRUPTED;
    return fmax(wait->began_at, is_hurried ? 0 : wait->run->deadline) + wait->patience;
}

bool run_wait_patiently(struct run *run, bool (*is_done)(void *owner), void *owner, double patience)
{
    run_wait(run, end_of_patience,
             &(struct patient_wait){run, is_done, owner, clock_now(), patience});
    return is_done(owner);
}

struct pause {
    const struct run *run;
    double until;
};

static double end_of_pause(void *owner)
{
    const struct pause *pause = owner;
    return run_call_to_end(pause->run) ? AT_ONCE : fmin(pause->until, pause->run->deadline);
}

int run_pause(struct run *run, double seconds, const char *awaited, struct error *error)
{
    run_wait(run, end_of_pause, &(struct pause){run, clock_now() + seconds});
    const struct event *call = run_call_to_end(run);
    if (call)
        return fail(error, EXIT_SIGNAL_BASE + call->number,
                    "interrupted by %s while waiting for %s", signal_name(call->number), awaited);
    if (clock_now() < run->deadline)
        return 0;
    AUTO_FREE char *timeout = duration_describe(run->job->timeout);
    return fail(error, EXIT_TIMEOUT, "the job reached its timeout of %s while waiting for %s",
                timeout, awaited);
}

static void begin_observer(struct run *run, const struct observer *observer)
{
    void *self = xcalloc(1, observer->size);
    if (!observer->begin || observer->begin(self, run))
        *ARRAY_ADD(run->observers, run->observer_count) = (struct active_observer){observer, self};
    else
        free(self);
}

struct run *run_create(const struct run_context *context, struct run_options options,
                       struct logs *logs, const struct observer *const *observers)
{
    struct run *run =
        NEW(run, .context = context, .job = context->job, .options = options,
            .progress.job = context->job, .logs = logs, .recent_output = recent_output_create(),
            .deadline = options.began_at + context->job->timeout, .loop = loop_create());
    recovery_init(&run->recovery, run->job);
    process_raise_file_limit();
    run->notices = notices_create(run->loop);
    sigprocmask(SIG_BLOCK, NULL, &run->signal_mask);
    /* PIPE, TTIN and XFSZ are blocked so that they turn into errors of write and read. */
    int signals =
        signals_watch((int[]){SIGCHLD, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGCONT, SIGPIPE, SIGTTIN,
                              SIGXFSZ, SIGQUIT, SIGALRM, hangup_unless_ignored(), 0});
    loop_add(run->loop, &run->signals, signals, on_signal, run);
    while (*observers)
        begin_observer(run, *observers++);
    return run;
}

/* An observer may wait as it ends, so it leaves the list first. The later ones go on meanwhile. */
void run_end(struct run *run, struct error *result)
{
    while (run->observer_count > 0) {
        struct active_observer first = run->observers[0];
        memmove(run->observers, run->observers + 1, (size_t)--run->observer_count * sizeof(first));
        if (first.observer->end)
            first.observer->end(first.self, run, result);
        free(first.self);
    }
}

static bool are_delivered(void *notices)
{
    return !notices_are_waiting(notices);
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    run_end(run, &(struct error){0});
    if (!progress_gave_up_on_reader(&run->progress))
        run_wait_patiently(run, are_delivered, run->notices, OUTPUT_PATIENCE);
    notices_destroy(run->notices);
    while (signals_next(run->signals.fd))
        continue;
    /* The message that follows must not die of a stderr that has reached its size limit. */
    sigaddset(&run->signal_mask, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &run->signal_mask, NULL);
    loop_close(run->loop, &run->signals);
    loop_destroy(run->loop);
    logs_destroy(run->logs);
    recent_output_destroy(run->recent_output);
    recovery_clear(&run->recovery);
    free(run->observers);
    progress_clear(&run->progress);
    events_clear(&run->events);
    free(run);
}
