/* Watches over the processes that MPI_Comm_spawn starts. No shim stands beside them, so all that is
 * known of them comes from the launcher's output and exit code. */
#include <sys/wait.h>

#include "run/launch/launch.h"
#include "util/process.h"
#include "util/program.h"

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)self;
    int status = event->number;
    if (event->kind != EVENT_LAUNCHER_ENDED || status == 0)
        return;
    const struct printout *launcher = &run->launch->launcher.output;
    if (!launcher->has_children || launcher->terminated || !progress_all_succeeded(&run->progress))
        return;
    if (WIFSIGNALED(status))
        run_fail(run, EXIT_INTERNAL,
                 "the launcher was killed by %s, so dlaunch cannot tell how the processes from "
                 "MPI_Comm_spawn ended\n"
                 "  --verbose shows what the launcher said",
                 signal_name(WTERMSIG(status)));
    else
        run_fail(run, exit_code_of(status),
                 "a process that MPI_Comm_spawn had started failed, and the launcher exited with "
                 "code %d\n"
                 "  --verbose shows what the launcher said",
                 exit_code_of(status));
}

/* After a spawn has been refused, the ranks may wait for ever. */
static void on_wake(void *self, struct run *run)
{
    (void)self;
    if (!run->launch)
        return;
    const struct printout *launcher = &run->launch->launcher.output;
    const struct flavour *flavour = run->context->launcher->flavour;
    if (launcher->has_children && !run->progress.seen[EVENT_LAUNCHER_SPAWNS])
        ADD_EVENT(run, EVENT_LAUNCHER_SPAWNS);
    if (run->progress.seen[EVENT_SPAWN_REFUSED] || !launcher->ranks_run ||
        !printout_has_line_with(launcher, flavour->spawn_failures))
        return;
    AUTO_FREE char *text =
        xasprintf("%s found no free slot or CPU for an MPI_Comm_spawn\n"
                  "  set placement.bind_to: none, so that new processes can start on every host",
                  flavour->title);
    ADD_EVENT(run, EVENT_SPAWN_REFUSED, .number = EXIT_INTERNAL, .text = text);
}

const struct observer spawn_observer = {.on_event = on_event, .on_wake = on_wake};
