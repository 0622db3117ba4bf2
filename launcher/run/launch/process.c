#include "run/launch/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "protocol/rlimits.h"
#include "util/child.h"
#include "util/env.h"
#include "util/process.h"
#include "util/tree.h"

static int end_signal_of(const struct launch_command *command)
{
    return command->blocks_term ? SIGINT : SIGTERM;
}

static void restore_limits(const void *context)
{
    (void)context;
    rlimits_restore();
}

int launcher_process_start(struct launcher_process *process, struct loop *loop,
                           const struct launch_command *command, struct error *error)
{
    int input[2];
    int output[2];
    int errors[2];
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        return fail(error, EXIT_INTERNAL, "cannot start the launcher: %s", strerror(errno));
    AUTO_CLOSE int its_input = input[0];
    AUTO_CLOSE int its_output = output[1];
    AUTO_CLOSE int its_errors = errors[1];
    struct child_spec spec = {
        .name = "the launcher",
        .argv = command->argv.items,
        .env = command->env.items,
        .blocked_signal = command->blocks_term ? SIGTERM : 0,
        .prepare = command->is_users_line ? restore_limits : NULL,
        .streams =
            (int[]){its_input, command->has_ranks_output ? STDOUT_FILENO : its_output, its_errors},
        .grouping = CHILD_IN_NEW_SESSION,
        .death_signal = end_signal_of(command)};
    struct child child;
    if (child_start(&child, &spec, error) < 0)
        return -1;

    process->pid = child.pid;
    process->input = input[1];
    process->end_signal = end_signal_of(command);
    const char *briefing = env_get(&command->env, BRIEFING_PREFIX "0");
    process->mark = briefing ? xasprintf(BRIEFING_PREFIX "0=%s", briefing) : NULL;
    process->flavour = command->flavour;
    /* A child of srun's releases the job or the step once srun has gone. */
    process->cleans_up_itself = command->is_users_line && command->flavour->scheduler;
    if (command->flavour && command->flavour->temporary_folder)
        process->leftovers = command->flavour->temporary_folder(&command->env, child.pid);
    process->output.has_children = command->may_spawn;
    process->output.shows_start = command->is_users_line;
    process->output.has_ranks_output = command->has_ranks_output;
    printout_open(&process->output, loop, command->flavour, output[0], errors[0]);
    return 0;
}

bool launcher_process_reap(struct launcher_process *process, int *status)
{
    if (process->ended || waitpid(process->pid, status, WNOHANG) != process->pid)
        return false;
    process->ended = true;
    printout_drain(&process->output);
    return true;
}

bool launcher_process_is_doomed(const struct launcher_process *process,
                                const struct flavour *flavour)
{
    return printout_has_line_with(&process->output, flavour->start_failures) ||
           printout_has_line_with(&process->output, NAMES(SHIM_COMPLAINT, SHIM_LACKS_COMMAND));
}

static bool in_sessions(const struct process *process, const void *owner)
{
    const struct launcher_process *launcher = owner;
    for (int i = 0; i < launcher->session_count; i++)
        if (process->session == launcher->sessions[i])
            return true;
    return process->session == launcher->pid;
}

static bool is_shim(const struct process *process)
{
    return text_starts_with(process->name, "dlaunch-");
}

/* For example, Hydra leaves its srun to a dead host behind when it gives up and exits. */
static bool is_orphan_of(const struct launcher_process *launcher, const struct process *process)
{
    return launcher->ended && launcher->mark && process->parent == 1 &&
           proc_has_variable(process->pid, launcher->mark);
}

/* Some launchers give each ssh and proxy a session of its own, which is hard to find later.
 * A shim ends its rank's processes itself, which it cannot do if it is killed. */
static void note_sessions(struct launcher_process *launcher)
{
    int count;
    AUTO_FREE struct process *processes = proc_list(&count);
    for (int known = -1; known != launcher->session_count;) {
        known = launcher->session_count;
        FOR_EACH (child, processes, count) {
            if (child->pid != child->session || in_sessions(child, launcher) || is_shim(child))
                continue;
            struct process parent = {.session = getsid(child->parent)};
            if ((child->parent > 0 && in_sessions(&parent, launcher)) ||
                is_orphan_of(launcher, child))
                *ARRAY_ADD(launcher->sessions, launcher->session_count) = child->session;
        }
    }
}

void launcher_process_terminate(struct launcher_process *process)
{
    note_sessions(process);
    process->output.terminated = true;
    bool harsh =
        process->flavour && process->flavour->needs_kill_in_start_up && !process->output.ranks_run;
    kill(process->pid, harsh ? SIGKILL : process->end_signal);
}

void launcher_process_sweep(struct launcher_process *process)
{
    if (!process->cleans_up_itself) {
        note_sessions(process);
        process_kill_all(in_sessions, process);
    } else if (!process->ended) {
        kill(process->pid, SIGKILL);
    }
    int status;
    launcher_process_reap(process, &status);
    struct stat folder;
    if (process->leftovers && lstat(process->leftovers, &folder) == 0 && folder.st_uid == geteuid())
        tree_remove(process->leftovers);
}

void launcher_process_clear(struct launcher_process *process)
{
    if (process->pid == 0)
        return;
    close_on_return(&process->input);
    printout_close(&process->output);
    free(TAKE(process->sessions));
    free(TAKE(process->mark));
    process->session_count = 0;
    free(TAKE(process->leftovers));
}
