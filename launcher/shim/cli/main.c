/* dlaunch-shim: the program that a launcher starts for each rank. */
#include <string.h>

#include "probe/probe.h"
#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "shim/standalone/standalone.h"
#include "shim/step_signals.h"
#include "shim/supervisor.h"
#include "util/text.h"

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], BLOCK_SIGNALS_OPTION) == 0)
        return step_signals_keep_from(argv + 2);
    if (argc == 2 && strcmp(argv[1], REPORT_SIGNALS_OPTION) == 0)
        return step_signals_report();
    if (argc > 1 && text_starts_with(argv[1], PROBE_OPTION))
        return probe_run(argv + 1);
    return argc == 1 && briefing_is_present() ? supervisor_run() : standalone_run(argv + 1);
}
