/* Whether a host has anything but its CPUs to compute on. */
#pragma once

#include <stdbool.h>

/* False only where there is no sign of a GPU or another accelerator, of whatever maker, and whether
 * or not this process may use it. NVIDIA's do not count with `ignores_nvidia`. `root` is "" except
 * in tests. */
bool host_may_have_accelerator(const char *root, bool ignores_nvidia);
