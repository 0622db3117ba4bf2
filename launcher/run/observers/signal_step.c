#include "run/observers/signal_step.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/messages.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"

/* A short job is spared the step. */
static const double START_DELAY = 2;
static const double END_PATIENCE = 1;

static bool is_needed(const struct run_context *context)
{
    const struct scheduler *scheduler = context->allocation->scheduler;
    bool ranks_are_tasks = context->launcher->flavour->scheduler;
    /* A job inside a rank gets its signals from the outer job. */
    return scheduler && scheduler->prepare_idle_step && !ranks_are_tasks &&
           !context->allocation->is_in_rank;
}

static void on_reports(void *owner)
{
    struct signal_step *step = owner;
    char text[256] = "";
    if (read(step->reports.fd, text, sizeof(text) - 1) <= 0)
        loop_close(step->run->loop, &step->reports);
    for (const char *rest = text; (rest = text_after(rest, SIGNAL_REPORT));)
        run_take_schedulers_signal(step->run, number_after(rest, ""));
}

static _Noreturn void become_step(const struct run_context *context, int reports)
{
    setsid();
    dup2(reports, STDIN_FILENO);
    dup2(reports, STDOUT_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    signals_reset();
    struct strlist argv = {0}, env = {0};
    strlist_extend(&env, context->env.items);
    context->allocation->scheduler->prepare_idle_step(context->allocation, &argv, &env);
    STRLIST_ADD(&argv, context->shim, REPORT_SIGNALS_OPTION);
    execvpe(argv.items[0], argv.items, env.items);
    _exit(EXIT_NOT_FOUND);
}

/* The job goes on even if the step cannot be had, as it would under the bare mpirun. */
static void start(struct signal_step *step, struct run *run)
{
    step->run = run;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    step->pid = fork();
    if (step->pid == 0)
        become_step(run->context, ends[1]);
    close(ends[1]);
    if (step->pid < 0) {
        close(ends[0]);
        return;
    }
    step->reports = (struct watch){.fd = ends[0], .ready = on_reports, .owner = step};
    loop_watch(run->loop, &step->reports, EPOLLIN);
}

double signal_step_tend(struct signal_step *step, struct run *run)
{
    const struct progress *progress = &run->progress;
    if (step->run || !progress->seen[EVENT_STARTED] || progress->ending || !is_needed(run->context))
        return NEVER;
    double due = progress->at[EVENT_STARTED] + START_DELAY;
    if (clock_now() < due)
        return due;
    start(step, run);
    return NEVER;
}

void signal_step_end(struct signal_step *step)
{
    if (step->pid <= 0)
        return;
    /* At the end of its input the step exits, so that the accounts show it as completed. */
    if (step->reports.fd >= 0) {
        shutdown(step->reports.fd, SHUT_WR);
        poll(&(struct pollfd){.fd = step->reports.fd, .events = POLLRDHUP}, 1,
             clock_poll_timeout(clock_now() + END_PATIENCE));
        loop_close(step->run->loop, &step->reports);
    }
    kill(step->pid, SIGKILL);
    waitpid(step->pid, NULL, 0);
}
