/* dlaunch plan, for a sweep: its variants, and how many of them fit at once. */
#pragma once

#include "cli/command.h"

int plan_sweep(const struct invocation *invocation, struct error *error);
