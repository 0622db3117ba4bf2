/* What /proc says of a rank's processes. */
#pragma once

#include <sys/types.h>

#include "protocol/samples.h"
#include "util/proc.h"

/* Each sample comes with its rank's first process as `pid`. That becomes the program, which may lie
 * under a shell, a profiler or a container runtime. Fills in the state and the memory, and with
 * `with_cpu` watches for a moment. */
void usage_measure(struct sample *samples, int count, bool with_cpu);

enum rank_state usage_state_of(pid_t pid);

/* Which of a rank's processes is its program. If all are helpers, it is the first. */
pid_t usage_find_program(const struct process *processes, int count);
