/* The limits that control groups put on this process, in either version of them. */
#pragma once

#include <stdint.h>

/* The lowest limit of its group and those above, in bytes; 0 if there is none. */
uint64_t cgroup_memory_limit(void);

/* How many CPUs the lowest quota can keep busy; 0 if there is none. It is rounded down, but not
 * below 1, since the kernel stops all threads at once when they have used up their time. */
int cgroup_cpu_quota(void);
