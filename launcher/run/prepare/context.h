/* What stays the same from one launch of a job to the next: survey, first try, restarts. */
#pragma once

#include "environment/forwarding.h"
#include "protocol/briefing.h"
#include "run/prepare/line.h"

struct run_context {
    const struct job *job;
    const struct allocation *allocation;
    struct strlist env; /* the caller's, less any rank identity */
    struct mpi_library library;
    struct launcher *launcher;
    struct line *line; /* NULL unless the job is a launcher's own line */
    char *shim;
    char *interface; /* what network.interface is called on this host, or NULL */
    char *address;   /* this host's there */
    char *job_id;
    struct sharing_scope scope;
};

/* Finds the launcher and the shim. */
struct run_context *run_context_create(const struct job *job, const struct allocation *allocation,
                                       struct error *error);
void run_context_destroy(struct run_context *context);
DEFINE_AUTO(run_context)

/* A random id, which starts with a letter so that no scheduler's number can be taken for it. The
 * caller frees it. */
char *job_id_create(void);

/* The jobs that one in this allocation keeps apart from. `allocation` may have no scheduler. */
struct sharing_scope sharing_scope_of(const struct allocation *allocation);

/* The shim beside this program, or NULL. The caller frees it. */
char *path_of_own_shim(void);

/* Call this before opening anything that stays open. Otherwise a socket could take the number of a
 * closed stream, and get the job's output. */
void plug_closed_streams(void);
