/* Catches a process of the rank that calls MPI_Init under a launcher which its library cannot use,
 * however it was wrapped. Nothing is polled: the library trips a wire, and waits there. A program
 * that only loads MPI, as many builds of PyTorch do, is left alone. */
#pragma once

#include "protocol/briefing.h"
#include "util/loop.h"

/* Lays the wires in the rank's `env`; a child started from now on inherits them. `caught` is called
 * at most once. A process has one guard, or none if the job wants none. */
void mpi_guard_install(const struct briefing *briefing, struct strlist *env, struct loop *loop,
                       void (*caught)(void *owner, const struct error *error), void *owner);
