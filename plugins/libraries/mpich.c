/* MPICH's library, and MVAPICH's. */
#include "libraries/library.h"
#include "util/env.h"

static int find(const struct strlist *files, int *major)
{
    (void)major;
    return library_named(files, NAMES("libmpich", "libmpi.so.12", "libmpi.so.0"));
}

/* All that stem from MPICH greet whoever is behind PMI_FD. */
static void add_init_hooks(const struct init_hooks *hooks, struct strlist *env)
{
    if (!hooks->always &&
        (env_get(env, "PMI_FD") || env_get(env, "PMI_PORT") || env_get(env, "PMI_RANK")))
        return;
    env_setf(env, "PMI_FD", "%d", hooks->socket);
    /* If version 5 saw Open MPI's PMIx, it would abort before it used PMI_FD. */
    if (env_get(env, "OMPI_COMM_WORLD_RANK"))
        env_set_default(env, "MPIR_CVAR_PMI_VERSION", "1");
}

/* All that stem from MPICH write "Abort(7) on node 1 (rank 0 in comm 5): " and then the reason. The
 * node is the rank in MPI_COMM_WORLD. Some builds write only "application called MPI_Abort(...". */
static bool read_abort(const char *text, struct abort_notice *notice)
{
    const char *call = text_after(text, "application called MPI_Abort(");
    const char *start = text_after(text, "Abort(");
    int rank = start ? number_after(start, ") on node") : NO_NUMBER;
    if (call)
        *notice =
            (struct abort_notice){ABORT_CALLED, rank >= 0 ? rank : number_after(call, "- process"),
                                  number_after(call, ",")};
    else if (rank >= 0)
        *notice = (struct abort_notice){ABORT_ON_ERROR, rank, number_after(start, "")};
    return (call || rank >= 0) && notice->rank >= 0;
}

const struct mpi_kind mpich_library = {
    .name = "mpich",
    .title = "MPICH",
    .launcher = "mpich",
    .started_by = STARTED_BY_PMI,
    .find = find,
    .add_init_hooks = add_init_hooks,
    .closed_hook_text = "write_line error; fd=",
    .read_abort = read_abort,
    .interface_variables =
        NAMES("FI_TCP_IFACE", "FI_SOCKETS_IFACE", "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"),
};
