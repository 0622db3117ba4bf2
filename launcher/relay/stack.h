/* The stack of a process's main thread, by whichever of py-spy, eu-stack and gdb the host has. */
#pragma once

#include "protocol/samples.h"

/* Fills in the sample's frames and obstacle, for a process that exits without freeing them. Blocks
 * until `deadline` at most, and leaves the rank as it found it. It may change directory. */
void stack_take(struct sample *sample, double deadline);

/* For `dlaunch doctor`: what would keep frames from being taken on this host. */
void stack_list_obstacles(const char *search_path, struct strlist *obstacles);
