/* A rank in a container. The shim stays outside. Inside, /bin/sh reads a script from the scratch
 * folder that restores whatever the runtime has dropped, and then becomes the program. */
#pragma once

#include "shim/preparation.h"

/* Makes the rank's command one that runs in the job's container. Its `env` then becomes the
 * runtime's. */
int container_enclose(struct preparation *preparation, struct error *error);

/* Whether the runtime has yet to start the program of the command with this mark, or NULL. */
bool container_is_starting(const char *mark);

/* Fails if that command has ended because the image lacks its program. */
int container_check_exit(const char *mark, int exit_code, struct error *error);
