/* The key wrap: some ranks run under a profiler or a debugger. */
#pragma once

#include "shim/command.h"

/* Puts the wrapper before `command`, if `rank` is among the chosen. */
int wrap_command(struct rank_command *command, const struct wrap_spec *wrap, int rank,
                 const struct strlist *env, struct error *error);
