/* The stack of a process's main thread, by whichever of py-spy, eu-stack and gdb the host has. */
#pragma once

#include "protocol/samples.h"

struct stack {
    struct strlist frames; /* "function (file:line)", the innermost first */
    int restless_frames;   /* as in a sample */
    char *obstacle;
};

/* Blocks until `deadline` at most, and leaves the process as it found it. It may change the
 * current folder. */
void stack_take(struct stack *stack, int pid, double deadline);

/* For `dlaunch doctor`: what would keep frames from being taken on this host. */
void stack_list_obstacles(const char *search_path, struct strlist *obstacles);
