/* The job map from a PMIx server: Open MPI's, or Slurm's under --mpi=pmix.
 *
 * The shim and its child are one rank to the server. That is reliable only if the shim just reads,
 * with no put or fence, and stays connected until the child has ended. */
#include "jobmaps/jobmap.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "jobmaps/pmix_library.h"
#include "util/env.h"
#include "util/text.h"

static struct pmix_library pmix;
static struct pmix_process self;

static bool is_offered(const struct strlist *env)
{
    return env_get(env, "PMIX_NAMESPACE") && env_get(env, "PMIX_RANK");
}

/* Each of these three returns NULL, or what went wrong. None involves the other ranks. */
static const char *get(uint32_t rank, const char *key, enum pmix_type type, struct pmix_value *copy)
{
    struct pmix_process subject = self;
    subject.rank = rank;
    AUTO_FREE struct pmix_value *value = NULL;
    int status = pmix.get(&subject, key, NULL, 0, &value);
    if (status != PMIX_SUCCESS)
        return pmix.error_string(status);
    if (value->type != type)
        return pmix.error_string(PMIX_ERR_TYPE_MISMATCH);
    *copy = *value;
    return NULL;
}

static const char *connect_to_server(struct jobmap *map)
{
    int status = pmix.init(&self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return pmix.error_string(status);
    struct pmix_value size = {0};
    const char *problem = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &size);
    map->rank = (int)self.rank;
    map->size = (int)size.uint32;
    return problem;
}

/* Names, since a client and a server of different versions disagree on node numbers. */
static const char *read_hosts(int size, struct strlist *hosts)
{
    for (int rank = 0; rank < size; rank++) {
        struct pmix_value host = {0};
        const char *problem = get((uint32_t)rank, PMIX_HOSTNAME, PMIX_STRING, &host);
        if (problem)
            return problem;
        strlist_add_owned(hosts, host.string);
    }
    return NULL;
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
    const char *problem = connect_to_server(map);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

/* Where Open MPI 4's mpirun has no ranks on its own host, the "hash" store gives each host the
 * local peers of the next. */
static bool has_strangers_for_peers(int rank)
{
    struct pmix_value value = {0};
    if (get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, &value) || !value.string)
        return false;
    AUTO_FREE char *list = value.string;
    SCOPED(strlist) peers = strlist_of_pieces(list, ",");
    AUTO_FREE char *own = xasprintf("%d", rank);
    return strlist_find(&peers, own) < 0;
}

/* The server of Open MPI 4.0 crashes if one client of a rank has finalized, and the other then
 * leaves without doing so. */
static bool crashes_unless_finalized(const struct strlist *env)
{
    const char *version = env_get(env, "PMIX_VERSION");
    return version && strverscmp(version, "3.2") < 0;
}

/* Slurm's server runs as root, so an ordinary user cannot see which library it has loaded. */
static bool is_served_by_slurm(const struct strlist *env)
{
    return text_starts_with(env_get(env, "PMIX_NAMESPACE"), "slurm.pmix.") &&
           slurm_source.is_offered(env);
}

static int open_map(struct jobmap *map, struct strlist *env, struct error *error)
{
    if (pmix_library_load(&pmix, env_get(env, "PMIX_NAMESPACE"), error) < 0)
        return is_served_by_slurm(env) ? slurm_source.open(map, env, error) : -1;
    avoid_single_client_stores(env);
    SCOPED(strlist) hosts = {0};
    const char *problem = connect_with_signals_blocked(map);
    map->always_finalizes = !problem && crashes_unless_finalized(env);
    if (!problem)
        problem = read_hosts(map->size, &hosts);
    if (problem || hosts.count == 0)
        return fail(error, EXIT_INTERNAL,
                    "cannot read the job map through PMIx: %s\n"
                    "  name a libpmix that suits the launcher in LD_PRELOAD, or let dlaunch "
                    "start and place the ranks",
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
    if (pmix.finalize)
        pmix.finalize(NULL, 0);
}

const struct jobmap_source pmix_source = {
    .is_offered = is_offered,
    .open = open_map,
    .finalize = finalize,
    .suits_any_mpi = true,
};
