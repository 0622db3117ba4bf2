/* The part before torchrun in `srun ARGS torchrun ...` or `mpirun ARGS torchrun ...`. */
#pragma once

#include "importers/importer.h"

/* Returns where torchrun's words begin, if the line is known to start one torchrun on each host,
 * with all that a job of dlaunch would have there. `job` then has the keys and variables of such
 * a job, with `nodes` among them. For any other line it returns NULL, and says why in `reason`. */
char *const *torchrun_read_hosts(char *const *line, struct imported_program *job,
                                 const char **reason);
