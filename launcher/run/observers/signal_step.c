/* Slurm sends some signals only to a job's steps: the TERM that begins a preemption's GraceTime,
 * and the signal of `--signal` or `scancel --signal`. Under an mpirun they would reach its daemons
 * at most, so dlaunch runs a small step of its own that reports them. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/messages.h"
#include "run/run.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/program.h"
#include "util/text.h"

/* The step starts late, so that a short job does not pay for it. */
static const double START_DELAY = 2;
static const double END_PATIENCE = 1;

struct signal_step {
    struct run *run; /* NULL until this launch's step has been started */
    struct child child;
    struct watch reports;
};

static bool begin(void *self, struct run *run)
{
    (void)self;
    const struct run_context *context = run->context;
    const struct scheduler *scheduler = context->allocation->scheduler;
    bool ranks_are_tasks = context->launcher->flavour->scheduler;
    /* A job inside a rank gets its signals from the outer job. */
    return scheduler && scheduler->prepare_idle_step && !ranks_are_tasks &&
           !context->allocation->is_in_rank;
}

static void stop(struct signal_step *step)
{
    /* The step exits at the end of its input, so Slurm's accounts show it as completed. */
    shutdown(step->reports.fd, SHUT_WR);
    step->child.deadline = clock_now() + END_PATIENCE;
    if (child_wait(&step->child, NULL, 0) != CHILD_ENDED)
        child_kill(&step->child);
    loop_close(step->run->loop, &step->reports);
}

/* A signal that comes while the step's shim is starting kills that shim, and shows only in the
 * step's exit code. Clearing `run` makes on_wake() start another step, if the ranks go on. */
static void on_step_ended(struct signal_step *step)
{
    static const int signals[] = {REPORTED_SIGNALS};
    stop(step);
    int exit_code = exit_code_of(step->child.status);
    step->child = (struct child){0};
    FOR_EACH (signal, signals, LENGTH_OF(signals)) {
        if (exit_code != EXIT_SIGNAL_BASE + *signal)
            continue;
        run_take_schedulers_signal(step->run, *signal);
        step->run = NULL;
    }
}

static void on_reports(void *owner)
{
    struct signal_step *step = owner;
    char text[256] = "";
    if (read(step->reports.fd, text, sizeof(text) - 1) <= 0)
        on_step_ended(step);
    for (const char *rest = text; (rest = text_after(rest, SIGNAL_REPORT));)
        run_take_schedulers_signal(step->run, number_after(rest, ""));
}

/* The job goes on even if the step cannot be started, as it would under the bare mpirun. */
static void start(struct signal_step *step, struct run *run)
{
    const struct run_context *context = run->context;
    SCOPED(strlist) argv = {0};
    SCOPED(strlist) env = strlist_copy(context->env.items);
    context->allocation->scheduler->prepare_idle_step(context->allocation, &argv, &env);
    STRLIST_ADD(&argv, context->shim, REPORT_SIGNALS_OPTION);
    struct child_spec spec = {.argv = argv.items,
                              .env = env.items,
                              .like_a_shell = true,
                              .streams = (int[]){CHILD_SOCKET, CHILD_SOCKET, CHILD_DEV_NULL},
                              .socket_type = SOCK_STREAM,
                              .grouping = CHILD_IN_NEW_SESSION};
    step->run = run;
    if (child_start(&step->child, &spec, &(struct error){0}) == 0)
        loop_add(run->loop, &step->reports, take_fd(&step->child.socket), on_reports, step);
}

static void on_wake(void *self, struct run *run)
{
    struct signal_step *step = self;
    if (!step->run && progress_is_running(&run->progress) &&
        run_is_due(run, run->progress.at[EVENT_STARTED] + START_DELAY))
        start(step, run);
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)run;
    struct signal_step *step = self;
    if (event->kind != EVENT_LAUNCH_ENDED)
        return;
    if (step->child.pid)
        stop(step);
    *step = (struct signal_step){0};
}

const struct observer signal_step_observer = {sizeof(struct signal_step), .begin = begin,
                                              .on_event = on_event, .on_wake = on_wake};
