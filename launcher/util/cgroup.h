/* The limits that control groups put on this process, in either version of them. */
#pragma once

#include <stdint.h>

/* The lowest limit of its group and those above, in bytes; 0 if there is none. */
uint64_t cgroup_memory_limit(void);
