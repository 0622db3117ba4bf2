/* Stays beside a program for as long as it runs, so that its launcher notices no difference. */
#pragma once

#include "shim/preparation.h"

/* Runs the program on this process's own streams, and passes signals on to it. Returns its exit
 * code as a shell would, once nothing that it started is left; or -1. */
int program_parent_run(struct preparation *preparation, struct error *error);
