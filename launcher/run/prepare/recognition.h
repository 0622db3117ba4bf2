/* Which flavour and version a launcher program is. */
#pragma once

#include "launchers/launcher.h"

/* Asks the program, or remembers what it said while it had the same path, size and time. */
struct launcher *launcher_identify(const char *path, struct error *error);
struct launcher *launcher_of_fixed_program(const struct flavour *flavour);
void launcher_destroy(struct launcher *launcher);
DEFINE_AUTO(launcher)
