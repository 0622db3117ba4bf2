/* The stdin, stdout and stderr of a rank's program. */
#pragma once

#include "protocol/briefing.h"
#include "shim/copies.h"
#include "util/loop.h"

/* Fills in the program's three ends, and hands the reading ends of the last two to the relay. The C
 * library flushes each line only to a terminal, so stdout is one unless the job asks for the speed
 * of a pipe. stderr is one only where dlaunch's is. With attach, stdin is stdout's terminal. */
int streams_open(int streams[3], struct copies **copies, const struct briefing *briefing, int relay,
                 struct error *error);

/* Replaces the rank's stdin by dlaunch's, on a connection of its own. The launchers
 * offer to carry it, but given much of it they lose some, or end the job. */
struct pump *streams_connect_input(int streams[3], const struct briefing *briefing,
                                   struct loop *loop, struct error *error);
