/* Where the values of the keys are kept while a job is read. draft.h has the functions. */
#pragma once

#include "spec/job.h"
#include "spec/node.h"

enum { KEY_LIMIT = 128 };

struct map_by {
    struct map_policy policy;
    struct map_modifiers modifiers;
};

/* Roles are read last, so that each can start as a copy of the job's own program. */
struct role_entries {
    const struct node **items;
    int count;
};

enum layer { LAYER_SITE = 1, LAYER_USER, LAYER_JOB_FILE, LAYER_COMMAND_LINE, LAYER_VARIANT };

/* Where a key was last set. */
struct origin {
    int layer; /* from 1, and later is higher; 0 when it never was */
    struct location location;
    const struct node *value;
};

struct draft {
    struct job job;
    struct role program; /* the shared keys, as the job states them */
    struct role_entries roles;
    struct map_by map_by;
    char *hostfile;
    bool use_defaults;
    bool has_sweep; /* its values are read apart from the job: see sweep.h */
    struct origin origins[KEY_LIMIT];
};
