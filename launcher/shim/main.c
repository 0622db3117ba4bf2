/* dlaunch-shim: the program that a launcher starts for each rank. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "recording/report.h"
#include "shim/standalone/standalone.h"
#include "shim/supervisor.h"
#include "util/process.h"

static int become_daemon_of_launcher(char **argv)
{
    signal_block(SIGTERM);
    execvp(argv[0], argv);
    fprintf(stderr, SHIM_COMPLAINT "%s: cannot run %s: %s\n", this_host_name(), argv[0],
            strerror(errno));
    return EXIT_NOT_FOUND;
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], BLOCK_TERM_OPTION) == 0)
        return become_daemon_of_launcher(argv + 2);
    if (report_is_wanted(argv + 1))
        return report_and_run(argv + 1);
    return argc == 1 && briefing_is_present() ? supervisor_run() : standalone_run(argv + 1);
}
