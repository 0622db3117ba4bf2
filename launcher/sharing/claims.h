/* A claim says which CPUs and GPUs one job holds on one host. */
#pragma once

#include "layout/layout.h"
#include "util/wire.h"

struct claim {
    char *job_id, *job_name;
    char *host;
    hwloc_bitmap_t cpus; /* the operating system's numbers; empty if the ranks are unbound */
    hwloc_bitmap_t gpus;
    int cpu_count;       /* how many CPUs the ranks need, bound or not */
    bool is_provisional; /* the job is starting, and may yet take anything on the host */
};

/* `{0}` is empty. */
struct claims {
    struct claim *items;
    int count;
};

void claims_clear(struct claims *claims);

/* Adds a claim that holds nothing yet. The result is good until the next one is added. */
struct claim *claims_add(struct claims *claims, const char *job_id, const char *job_name,
                         const char *host);
struct claim *claims_add_copy(struct claims *claims, const struct claim *model);
void claims_add_all(struct claims *claims, const struct claims *models);

/* Adds what a layout holds on each of its nodes, in their order, with no job's id or name. */
void claims_add_layout(struct claims *claims, const struct layout *layout, const struct job *job,
                       const struct inventory *inventory);

/* Unpacking appends, and distrusts the bytes: another user may have written them. */
void claims_pack(const struct claims *claims, struct buffer *out);
void claims_unpack(struct claims *claims, struct wire *in);

/* Whether the claim is for the host that a job calls `name`. */
bool claim_is_on(const struct claim *claim, const char *name);

/* Whether both hold some CPU or GPU of one host. */
bool claims_collide(const struct claim *a, const struct claim *b);

/* "train (f3c2a71b0d4e), eval (a81b0d4e93c2) and 3 more jobs". The caller frees it. */
char *claims_describe_holders(const struct claims *claims);
