/* What Open MPI must be told in order to start its daemons on a job's hosts. */
#pragma once

#include "launchers/launcher.h"

/* Adds parameters to the command, but changes none that the user has set. */
void openmpi_prepare_for_hosts(const struct launch_request *request,
                               struct launch_command *command);
