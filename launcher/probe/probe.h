/* The probe is the shim as `dlaunch record` starts it. */
#pragma once

#include "probe/probed_rank.h"

/* `arguments` begin with PROBE_OPTION. Sends what it sees to `dlaunch record`, and then becomes the
 * program that follows, if any. */
int probe_run(char *const *arguments);
