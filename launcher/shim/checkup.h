/* The shim's part of `dlaunch doctor`, and of the check on the hosts before a try. */
#pragma once

#include "shim/preparation.h"

/* Tries each port of a MESSAGE_CHECKUP, looks for every role's folder and command, and runs any
 * health_check until `cancel` is readable. Returns the answer's text, which the caller frees. */
char *checkup_run(const struct briefing *briefing, struct wire *request, int cancel);
