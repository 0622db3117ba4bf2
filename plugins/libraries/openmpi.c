/* Open MPI's library. */
#include <fnmatch.h>
#include <string.h>

#include "libraries/library.h"
#include "util/env.h"

static int find(const struct strlist *files, int *major)
{
    if (library_named(files, NAMES("libopen-rte")) >= 0)
        *major = 4;
    else if (library_named(files, NAMES("libopen-pal.so.80")) >= 0)
        *major = 5;
    return library_named(files, NAMES("libmpi.so.40"));
}

static void add_init_hooks(const struct init_hooks *hooks, struct strlist *env)
{
    /* Version 4 reads this only once it has found no launcher. Its own launcher sets "ess". */
    if (!env_get(env, "OMPI_MCA_ess") && !env_get(env, "OMPI_MCA_ess_singleton_server"))
        env_setf(env, "OMPI_MCA_ess_singleton_server", "file:%s", hooks->file);
    /* Version 5 always starts a PMIx client, which passes over the files that it cannot open. */
    const char *name = "PMIX_MCA_mca_base_param_files";
    const char *users = env_get(env, name);
    if (!hooks->always && env_get(env, PMIX_JOB_VARIABLE))
        return;
    env_setf(env, name, "%s%s%s,%s", users ? users : "", users ? "," : "", hooks->file,
             hooks->inherited);
    env_unset(env, "PMIX_PARAM_FILE_PASSED");
}

static void remove_init_hooks(struct strlist *env)
{
    const char *name = "PMIX_MCA_mca_base_param_files";
    if (!env_get(env, name))
        return;
    SCOPED(strlist) files = strlist_of_pieces(env_get(env, name), ",");
    for (int i = files.count - 1; i >= 0; i--)
        if (fnmatch("/proc/*/fd/*", files.items[i], 0) == 0)
            strlist_remove(&files, i);
    AUTO_FREE char *users = strlist_join(&files, ",");
    env_unset(env, name);
    if (files.count > 0)
        env_set(env, name, users);
}

/* The rank in a process's name, as in "[[53804,1],3]" or "[3526098945,3]". */
static int rank_in_name(const char *name)
{
    const char *end = name ? strstr(name, "]\n") : NULL;
    const char *comma = end ? memrchr(name, ',', (size_t)(end - name)) : NULL;
    return comma ? number_after(comma, ",") : NO_NUMBER;
}

/* Passes over the error of a rank that has only lost its peer. */
static const char *find_fatal_error(const char *text)
{
    do
        text = text_after(text, "*** An error occurred in");
    while (text && text_starts_with(text, "Socket closed"));
    return text;
}

static bool read_abort(const char *text, struct abort_notice *notice)
{
    const char *call = text_after(text, "MPI_ABORT was invoked on rank");
    const char *fatal = find_fatal_error(text);
    if (fatal && (!call || fatal < call)) {
        *notice = (struct abort_notice){
            ABORT_ON_ERROR, rank_in_name(text_after(fatal, "reported by process")), NO_NUMBER};
    } else if (call) {
        int rank = rank_in_name(text_after(call, "Proc:"));
        int code = number_after(call, "with errorcode");
        *notice =
            (struct abort_notice){ABORT_CALLED, rank >= 0 ? rank : number_after(call, ""),
                                  code != NO_NUMBER ? code : number_after(call, "Errorcode:")};
    }
    return (call || fatal) && notice->rank >= 0;
}

const struct mpi_kind openmpi_library = {
    .name = "openmpi",
    .title = "Open MPI",
    .launcher = "openmpi",
    .started_by = STARTED_BY_PMIX,
    .find = find,
    .add_init_hooks = add_init_hooks,
    .remove_init_hooks = remove_init_hooks,
    .read_abort = read_abort,
    .lost_peer_code = 14,
    .misuse_text = "This is disallowed by the MPI standard",
    .interface_variables = NAMES("OMPI_MCA_btl_tcp_if_include"),
    .exclusion_variable = "OMPI_MCA_btl_tcp_if_exclude",
    .yield_variable = "OMPI_MCA_mpi_yield_when_idle",
};
