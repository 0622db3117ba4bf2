/* The host's PMIx library. It costs a process 10 ms and 8 MB, so it is loaded only when used.
 *
 * The little that dlaunch calls is declared here as the PMIx standard's ABI lays it out, which has
 * not changed since PMIx 2. So a build needs no PMIx, and suits whichever one a host has. */
#pragma once

#include <stdint.h>

#include "util/error.h"

#define PMIX_RANK_WILDCARD (UINT32_MAX - 1)
#define PMIX_JOB_SIZE "pmix.job.size"
#define PMIX_HOSTNAME "pmix.hname"
#define PMIX_LOCAL_PEERS "pmix.lpeers"

enum { PMIX_SUCCESS = 0, PMIX_ERR_TYPE_MISMATCH = -18 };
enum pmix_type { PMIX_STRING = 3, PMIX_UINT32 = 14 };

struct pmix_process {
    char job[256];
    uint32_t rank;
};

/* The real union has further members, so only the library may allocate one. */
struct pmix_value {
    uint16_t type;
    union {
        char *string;
        uint32_t uint32;
    };
};

struct pmix_library {
    int (*init)(struct pmix_process *self, void *options, size_t option_count);
    int (*get)(const struct pmix_process *subject, const char *key, const void *options,
               size_t option_count, struct pmix_value **value);
    int (*finalize)(const void *options, size_t option_count);
    const char *(*error_string)(int status);
};

/* Loads the library that this process's launcher has loaded, or else the one that the loader finds.
 * `job` is the PMIx namespace. On failure, `library` is left as it was. */
int pmix_library_load(struct pmix_library *library, const char *job, struct error *error);
