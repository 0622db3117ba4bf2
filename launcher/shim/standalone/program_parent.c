/* A launcher kills the shim's whole process group. The program has a group of its own, so that it
 * gets each signal only once. The program's parent is a third process, in neither group, so it
 * outlives the shim. The shim sends it the signals to pass on through a socket. When that socket
 * closes, it kills the program and the program's descendants. */
#include "shim/standalone/program_parent.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/descendants.h"
#include "shim/mpi_guard.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/program.h"

static const double LEFTOVER_GRACE = 1;

static const int watched_signals[] = {SIGCHLD, SIGHUP,   SIGINT,  SIGQUIT, SIGTERM,
                                      SIGUSR1, SIGUSR2,  SIGALRM, SIGXCPU, SIGTSTP,
                                      SIGCONT, SIGWINCH, SIGURG,  0};

struct program_parent {
    struct descendants descendants;
    struct loop *loop;
    struct watch signals, orders;
    int refusal; /* the exit code, once the program has been stopped for its MPI library */
};

/* A launcher may give the rank a terminal, as `srun --pty` does. The program is continued, since it
 * has been stopped if it tried to read the terminal before this. */
static void hand_over_terminal(pid_t from, pid_t to)
{
    signal(SIGTTOU, SIG_IGN);
    if (tcgetpgrp(STDIN_FILENO) == from && tcsetpgrp(STDIN_FILENO, to) == 0)
        kill(-to, SIGCONT);
}

static void obey(struct descendants *descendants, int signal)
{
    if (descendants->stopping || (signal != SIGINT && signal != SIGTERM)) {
        descendants_signal(descendants, signal);
        return;
    }
    descendants->grace = NEVER; /* the launcher has its own */
    descendants_stop(descendants, signal);
}

static void on_order(void *owner)
{
    struct program_parent *parent = owner;
    int order;
    if (read(parent->orders.fd, &order, sizeof(order)) == sizeof(order)) {
        obey(&parent->descendants, order);
        return;
    }
    descendants_stop(&parent->descendants, SIGKILL);
    loop_close(parent->loop, &parent->orders);
}

static void on_signal(void *owner)
{
    struct program_parent *parent = owner;
    signals_next(parent->signals.fd);
}

static void on_wrong_mpi(void *owner, const struct error *error)
{
    struct program_parent *parent = owner;
    descendants_stop(&parent->descendants, SIGKILL);
    parent->refusal = error_print(error);
}

/* What the parent takes over from the shim. */
struct inheritance {
    struct preparation *preparation;
    int signals;
    pid_t shim_group;
};

static int run_program(const void *context, int orders)
{
    const struct inheritance *inherited = context;
    struct preparation *preparation = inherited->preparation;
    signal(SIGPIPE, SIG_IGN); /* the launcher that reads stderr may be gone before the program */
    struct program_parent parent = {.loop = loop_create()};
    loop_add(parent.loop, &parent.signals, inherited->signals, on_signal, &parent);
    loop_add(parent.loop, &parent.orders, orders, on_order, &parent);
    mpi_guard_install(preparation->briefing, &preparation->env, parent.loop, on_wrong_mpi, &parent);
    struct descendants *descendants = &parent.descendants;
    descendants_init(descendants, LEFTOVER_GRACE);
    struct error error;
    if (descendants_start(descendants, &preparation->command, &preparation->env, (int[]){0, 1, 2},
                          &error) < 0)
        return error_print(&error);
    hand_over_terminal(inherited->shim_group, descendants->rank.leader);
    struct report exit = {0};
    do {
        loop_turn(parent.loop, descendants_next_look(descendants));
        descendants_reap(descendants, &exit);
    } while (!descendants_advance(descendants));
    return parent.refusal ? parent.refusal : exit_code_of(exit.number);
}

static int pass_signals_on(pid_t parent, int signals, int orders)
{
    int status;
    while (waitpid(parent, &status, WNOHANG) != parent) {
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, -1);
        int number = signals_next(signals);
        if (number && number != SIGCHLD)
            send(orders, &number, sizeof(number), MSG_NOSIGNAL);
    }
    return exit_code_of(status);
}

int program_parent_run(struct preparation *preparation, struct error *error)
{
    AUTO_CLOSE int signals = signals_watch(watched_signals);
    struct child_spec spec = {.name = preparation->command.path,
                              .function = run_program,
                              .context = &(struct inheritance){preparation, signals, getpgrp()},
                              .socket_type = SOCK_SEQPACKET,
                              .grouping = CHILD_IN_NEW_GROUP};
    struct child parent;
    if (child_start(&parent, &spec, error) < 0)
        return -1;
    AUTO_CLOSE int orders = parent.socket;
    return pass_signals_on(parent.pid, signals, orders);
}
