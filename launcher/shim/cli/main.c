/* dlaunch-shim: the program that a launcher starts for each rank. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "shim/standalone/standalone.h"
#include "shim/supervisor.h"
#include "util/address.h"
#include "util/error.h"
#include "util/process.h"

/* The shim can stand in a scheduler's step with no rank beside it, in the two ways below. Together
 * they let these signals of the scheduler reach the ranks through dlaunch alone. */
static const int signals[] = {REPORTED_SIGNALS, 0};

/* Becomes a launcher's daemon that does not hear the signals. Returns only if that fails. */
static int become_daemon(char **daemon)
{
    signals_block(signals);
    execvp(daemon[0], daemon);
    fprintf(stderr, SHIM_COMPLAINT "%s: cannot run %s: %s\n", this_host_name(), daemon[0],
            strerror(errno));
    return EXIT_NOT_FOUND;
}

/* Reports each of the signals on stdout, until stdin ends. */
static int report_signals(void)
{
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = signals_watch(signals), .events = POLLIN}};
    while (!sources[0].revents) {
        poll(sources, LENGTH_OF(sources), -1);
        for (int signal; (signal = signals_next(sources[1].fd));)
            dprintf(STDOUT_FILENO, SIGNAL_REPORT " %d\n", signal);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], BLOCK_SIGNALS_OPTION) == 0)
        return become_daemon(argv + 2);
    if (argc == 2 && strcmp(argv[1], REPORT_SIGNALS_OPTION) == 0)
        return report_signals();
    if (argc > 2 && strcmp(argv[1], LINE_OPTION) == 0)
        return supervisor_run(argv + 2);
    return argc == 1 && briefing_is_present() ? supervisor_run(NULL) : standalone_run(argv + 1);
}
