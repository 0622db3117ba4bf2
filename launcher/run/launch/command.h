/* From a layout to the launcher's command line, with the briefing in its environment. */
#pragma once

#include "run/launch/spec.h"

int launch_build(const struct launch_spec *launch, struct launch_command *command,
                 struct error *error);

/* The command line, then the files that it names. */
void launch_print(FILE *out, const struct launch_command *command);
