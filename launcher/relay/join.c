/* Finds this host's relay, or starts it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay/relay.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/net.h"
#include "util/process.h"

static const double JOIN_TIME_LIMIT = 30;

static _Noreturn void become_relay(const struct briefing *briefing, int listener)
{
    prctl(PR_SET_NAME, "dlaunch-relay");
    /* A scheduler signals every process of a job, yet the last output must get through. */
    static const int ignored[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < LENGTH_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    /* A launcher waits for as long as anything holds one of its descriptors. */
    process_drop_descriptors(listener);
    process_raise_file_limit();
    relay_serve(briefing, listener);
    _exit(EXIT_SUCCESS);
}

/* Forks twice, so that the relay does not descend from this shim. Otherwise the shim or its
 * launcher would kill the relay with the rank's other descendants. */
static void start_relay(const struct briefing *briefing, int listener)
{
    pid_t between = fork();
    if (between == 0) {
        setsid();
        if (fork() == 0)
            become_relay(briefing, listener);
        _exit(EXIT_SUCCESS);
    }
    if (between > 0)
        waitpid(between, NULL, 0);
}

int relay_join(const struct briefing *briefing, struct error *error)
{
    AUTO_FREE char *name = secret_socket_name(&briefing->front_end.secret, this_host_name());
    /* Whoever gets the name starts the relay. Until it listens, the others are refused. */
    for (double deadline = clock_now() + JOIN_TIME_LIMIT; clock_now() < deadline;
         poll(NULL, 0, 1)) {
        AUTO_CLOSE int listener = net_listen_locally(name);
        AUTO_CLOSE int fd = net_connect_locally(name);
        if (fd < 0 && errno == ECONNREFUSED)
            continue;
        if (fd < 0)
            break;
        if (!net_peer_is_us(fd))
            return fail(error, EXIT_INTERNAL, "another user has taken the relay's socket");
        if (listener >= 0)
            start_relay(briefing, listener);
        return take_fd(&fd);
    }
    return fail(error, EXIT_INTERNAL, "cannot reach this host's relay: %s", strerror(errno));
}
