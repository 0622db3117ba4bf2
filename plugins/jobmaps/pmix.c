/* The job map from a PMIx server: Open MPI's, or Slurm's under --mpi=pmix.
 *
 * The shim and its child are one rank to the server. That is reliable only if the shim just reads,
 * with no put or fence, and stays connected until the child has ended. */
#include "jobmaps/jobmap.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "jobmaps/pmix_module.h"
#include "util/env.h"
#include "util/file.h"

static const struct pmix_module *module;

static bool is_offered(const struct strlist *env)
{
    return env_get(env, "PMIX_NAMESPACE") && env_get(env, "PMIX_RANK");
}

int pmix_load_module(struct error *error)
{
    AUTO_FREE char *path = path_of_own_file(MODULES_FROM_BIN "/pmix.so", ".libs/pmix.so");
    if (!path)
        return fail(error, EXIT_INTERNAL,
                    "the launcher serves its job map through PMIx, but this dlaunch was built "
                    "without it\n"
                    "  build it with PMIx's development files, or let dlaunch start and place the "
                    "ranks");
    /* Global, because libpmix loads components of its own that expect its symbols. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    module = library ? dlsym(library, PMIX_MODULE_SYMBOL) : NULL;
    if (!module)
        return fail(error, EXIT_INTERNAL,
                    "cannot load the PMIx module: %s\n  install libpmix on every host", dlerror());
    return 0;
}

/* The shared-memory stores "ds12" and "ds21" admit one client for each rank. */
static void avoid_single_client_stores(struct strlist *env)
{
    const char *stores = env_get(env, "PMIX_GDS_MODULE");
    if (!stores || !(strstr(stores, "ds12") || strstr(stores, "ds21")))
        return;
    setenv("PMIX_MCA_gds", "hash", true);
    env_set(env, "PMIX_MCA_gds", "hash");
}

/* libpmix starts a thread, which must not take the signals that are meant for the shim. */
static const char *connect_with_signals_blocked(struct jobmap *map)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const char *problem = module->connect(&map->rank, &map->size);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

/* Where Open MPI 4's mpirun has no ranks on its own host, the "hash" store gives each host the
 * local peers of the next. */
static bool has_strangers_for_peers(int rank)
{
    AUTO_FREE char *list = NULL;
    if (module->local_peers(&list) || !list)
        return false;
    SCOPED(strlist) peers = strlist_of_pieces(list, ",");
    AUTO_FREE char *self = xasprintf("%d", rank);
    return strlist_find(&peers, self) < 0;
}

static int open_map(struct jobmap *map, struct strlist *env, struct error *error)
{
    avoid_single_client_stores(env);
    if (pmix_load_module(error) < 0)
        return -1;
    SCOPED(strlist) hosts = {0};
    const char *problem = connect_with_signals_blocked(map);
    for (int rank = 0; !problem && rank < map->size; rank++) {
        char *host;
        if (!(problem = module->host_of(rank, &host)))
            strlist_add_owned(&hosts, host);
    }
    if (problem || hosts.count == 0)
        return fail(error, EXIT_INTERNAL,
                    "cannot read the job map through PMIx: %s\n"
                    "  build dlaunch with the launcher's own PMIx, or let dlaunch start and place "
                    "the ranks",
                    problem ? problem : "the job has no ranks");
    jobmap_place_by_host(map, &hosts);
    map->job_id = xstrdup(env_get(env, "PMIX_NAMESPACE"));
    map->misleads_mpi = has_strangers_for_peers(map->rank);
    map->is_contact = map->rank == 0;
    map->contact_host = xstrdup(hosts.items[0]);
    /* Open MPI 4 draws this for each job, whose name has only 16 bits of its own. */
    map->secret = xstrdup_or_null(env_get(env, "OMPI_MCA_orte_precondition_transports"));
    return 0;
}

static void finalize(void)
{
    module->finalize();
}

const struct jobmap_source pmix_source = {
    .is_offered = is_offered,
    .open = open_map,
    .finalize = finalize,
    .suits_any_mpi = true,
};
