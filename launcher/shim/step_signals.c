#include "shim/step_signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/messages.h"
#include "util/address.h"
#include "util/error.h"
#include "util/process.h"

static const int signals[] = {SIGTERM, SIGINT, SIGUSR1, SIGUSR2, 0};

int step_signals_keep_from(char **daemon)
{
    signals_block(signals);
    execvp(daemon[0], daemon);
    fprintf(stderr, SHIM_COMPLAINT "%s: cannot run %s: %s\n", this_host_name(), daemon[0],
            strerror(errno));
    return EXIT_NOT_FOUND;
}

int step_signals_report(void)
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
