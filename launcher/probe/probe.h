/* The probe is the shim as `dlaunch record` starts it. */
#pragma once

#include <stdbool.h>

/* Whether `arguments` are those that `dlaunch record` gives the shim. */
bool probe_is_wanted(char *const *arguments);

/* Sends what it sees to `dlaunch record`, and then becomes the program that follows, if any. */
int probe_run(char *const *arguments);
