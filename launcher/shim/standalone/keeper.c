/* A launcher kills the shim's process group, and the program has a group of its own, so that it
 * gets each signal once. Between them stands a keeper, outside of both, which outlives the shim. It
 * takes the signals to pass on from a socket, and ends the program's descendants when that closes.
 */
#include "shim/standalone/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/descendants.h"
#include "shim/mpi_guard.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/program.h"

static const double LEFTOVER_GRACE = 1;

static const int watched_signals[] = {SIGCHLD, SIGHUP,   SIGINT,  SIGQUIT, SIGTERM,
                                      SIGUSR1, SIGUSR2,  SIGALRM, SIGXCPU, SIGTSTP,
                                      SIGCONT, SIGWINCH, SIGURG,  0};

struct keeper {
    struct descendants descendants;
    struct loop *loop;
    struct watch signals, orders;
    int refusal; /* the exit code, once the program has been stopped for its MPI library */
};

/* Under `srun --pty`. The program may have been stopped already, for reading too early. */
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
    struct keeper *keeper = owner;
    int order;
    if (read(keeper->orders.fd, &order, sizeof(order)) == sizeof(order)) {
        obey(&keeper->descendants, order);
        return;
    }
    descendants_stop(&keeper->descendants, SIGKILL);
    loop_close(keeper->loop, &keeper->orders);
}

static void on_signal(void *owner)
{
    struct keeper *keeper = owner;
    signals_next(keeper->signals.fd);
}

static void on_wrong_mpi(void *owner, const struct error *error)
{
    struct keeper *keeper = owner;
    descendants_stop(&keeper->descendants, SIGKILL);
    keeper->refusal = error_print(error);
}

static _Noreturn void keep(struct preparation *preparation, int signals, int orders)
{
    pid_t shim_group = getpgrp();
    setpgid(0, 0);
    signal(SIGPIPE, SIG_IGN); /* the launcher that reads stderr may be gone before the program */
    struct keeper keeper = {.loop = loop_create(),
                            .signals = {.fd = signals, .ready = on_signal, .owner = &keeper},
                            .orders = {.fd = orders, .ready = on_order, .owner = &keeper}};
    loop_watch(keeper.loop, &keeper.signals, EPOLLIN);
    loop_watch(keeper.loop, &keeper.orders, EPOLLIN);
    mpi_guard_create(preparation->briefing, &preparation->env, keeper.loop, on_wrong_mpi, &keeper);
    struct descendants *descendants = &keeper.descendants;
    descendants_init(descendants, LEFTOVER_GRACE);
    struct error error;
    if (descendants_start(descendants, &preparation->command, &preparation->env, (int[]){0, 1, 2},
                          &error) < 0)
        _exit(error_print(&error));
    hand_over_terminal(shim_group, descendants->leader);
    struct report exit = {0};
    do {
        loop_turn(keeper.loop, descendants->deadline);
        descendants_reap(descendants, &exit);
    } while (!descendants_advance(descendants));
    _exit(keeper.refusal ? keeper.refusal : exit_code_of(exit.number));
}

static int pass_signals_on(pid_t keeper, int signals, int orders)
{
    int status;
    while (waitpid(keeper, &status, WNOHANG) != keeper) {
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, -1);
        int number = signals_next(signals);
        if (number && number != SIGCHLD)
            send(orders, &number, sizeof(number), MSG_NOSIGNAL);
    }
    return exit_code_of(status);
}

int keeper_run(struct preparation *preparation, struct error *error)
{
    const struct rank_command *command = &preparation->command;
    AUTO_CLOSE int signals = signals_watch(watched_signals);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(error, EXIT_INTERNAL, "cannot start %s: %s", command->path, strerror(errno));
    AUTO_CLOSE int shim_end = ends[0];
    AUTO_CLOSE int keeper_end = ends[1];
    pid_t keeper = fork();
    if (keeper < 0)
        return fail(error, EXIT_INTERNAL, "cannot start %s: %s", command->path, strerror(errno));
    if (keeper == 0) {
        close(shim_end);
        keep(preparation, signals, keeper_end);
    }
    return pass_signals_on(keeper, signals, shim_end);
}
