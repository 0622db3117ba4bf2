/* What all ranks of a job are told alike, and from which each derives its variables. */
#pragma once

#include "frameworks/framework.h"
#include "layout/layout.h"
#include "util/wire.h"

struct world {
    char *job_id;
    int size;
    char *taskmap; /* the node of every rank, in the notation of Flux RFC 34 */
    char *hosts;   /* a host list, in NODE_RANK order */
    char *master_addr;
    int master_port;
    struct strlist endpoints; /* "address:port" of every rank; empty if unwanted or too many */
    struct world_role *roles;
    int role_count;
    int restart_count;
    int max_restarts;
    struct strlist frameworks;
    bool frameworks_stated;
    bool inherits_threads;     /* an unset OMP_NUM_THREADS stays so */
    bool keeps_step_variables; /* the scheduler has started each rank, and has set them itself */
    char *omp_places;
    char *omp_proc_bind;
    bool is_preview; /* of a job that is not running; never packed */
};

/* Fills in all but the addresses, the ports and the restart count. */
struct world *world_create(const struct job *job, const struct layout *layout, const char *job_id);
void world_destroy(struct world *world);
DEFINE_AUTO(world)

/* Adds that of the next rank. */
void world_add_endpoint(struct world *world, const char *address, int port);

void world_pack(const struct world *world, struct buffer *out);
struct world *world_unpack(struct wire *in); /* NULL if the bytes make no sense */

/* The task map of `size` ranks, which the caller frees. */
char *world_encode_taskmap(const int *node_of_rank, int size);
