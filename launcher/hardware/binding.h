/* The CPUs and the memory of this process, which its children inherit. */
#pragma once

#include "hardware/bitmap.h"
#include "util/error.h"

/* The CPUs that it may run on, as a list. The caller frees it. */
char *binding_current_cpus(void);

/* Both take lists of the operating system's numbers. */
int binding_set_cpus(const char *cpus, struct error *error);
int binding_set_memory(const char *numa_domains, struct error *error);

/* The CPUs that a thread may run on; 0 stands for the calling one. The set is empty if the thread
 * has gone. The caller frees it. */
hwloc_bitmap_t binding_cpus_of(pid_t thread);
