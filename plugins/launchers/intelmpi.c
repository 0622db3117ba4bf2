/* Intel MPI. */
#include "launchers/hydra.h"
#include "launchers/rank_map.h"
#include "util/env.h"

/* Intel's launcher accepts -map-by and -bind-to, and ignores them. It pins by variables. */
static int set_pinning(const struct launch_request *request, struct strlist *env,
                       struct error *error)
{
    static const char *const domains[OBJECT_TYPE_COUNT] = {
        [OBJECT_PACKAGE] = "socket", [OBJECT_NUMA] = "numa",      [OBJECT_L3CACHE] = "cache3",
        [OBJECT_L2CACHE] = "cache2", [OBJECT_L1CACHE] = "cache1", [OBJECT_CORE] = "core",
        [OBJECT_HWTHREAD] = "1",
    };
    const struct map_policy *map = &request->job->placement.map_by;
    const struct bind_policy *bind = &request->job->placement.bind_to;
    enum object_type bound = bind->kind == BIND_DEFAULT ? map->object : bind->object;
    int cpus = launch_request_cpus(request);
    if (bind->kind == BIND_NONE) {
        env_set(env, "I_MPI_PIN", "off");
        return 0;
    }
    if (cpus && (!map->hwtcpus || map->kind == MAP_OBJECT))
        return launch_request_refuse(request, "cpus_per_rank", error);
    if (map->kind == MAP_OBJECT && bound != map->object)
        return launch_request_refuse(request, "bind_to", error);
    if (cpus)
        env_setf(env, "I_MPI_PIN_DOMAIN", "%d:compact", cpus);
    else if (domains[bound])
        env_set(env, "I_MPI_PIN_DOMAIN", domains[bound]);
    if (cpus || domains[bound])
        env_set(env, "I_MPI_PIN_ORDER", "compact");
    return 0;
}

/* Left to itself, mpiexec.hydra would leave the allocation through ssh. Only Intel's mpirun script
 * tells it to use the scheduler. */
static void start_through_scheduler(const struct launch_request *request,
                                    struct launch_command *command)
{
    const struct scheduler *scheduler = request->allocation->scheduler;
    struct strlist *env = &command->env;
    if (!scheduler || request->allocation->stays_here || env_get(env, "I_MPI_HYDRA_BOOTSTRAP") ||
        env_get(env, "I_MPI_HYDRA_BOOTSTRAP_EXEC"))
        return;
    if (scheduler->remote_shell && !launch_request_in_allocation_order(request))
        STRLIST_ADD(&command->argv, "-bootstrap", "rsh", "-branch-count", "0", "-bootstrap-exec",
                    launch_command_add_file(command, xstrdup(scheduler->remote_shell)));
    else if (scheduler == &slurm_scheduler)
        env_set(env, "I_MPI_HYDRA_BOOTSTRAP", "slurm");
    else if (scheduler == &gridengine_scheduler)
        env_set(env, "I_MPI_HYDRA_BOOTSTRAP", "sge");
}

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    const char *machines;
    if (request->layout) {
        env_set(&command->env, "I_MPI_PIN", "off");
        machines = launch_command_add_file(command, rank_map_sequence(request->layout));
    } else {
        SCOPED(host_set) turns = {0};
        if (hydra_host_turns(request, &turns, error) < 0 ||
            set_pinning(request, &command->env, error) < 0)
            return -1;
        machines = launch_command_add_file(command, rank_map_hostfile(&turns, ":"));
    }
    /* Otherwise a scheduler's count of ranks for each host would win over the machine file. */
    env_set(&command->env, "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "0");
    start_through_scheduler(request, command);
    hydra_add_basics(request, command);
    if (request->interface)
        STRLIST_ADD(&command->argv, "-iface", request->interface);
    STRLIST_ADD(&command->argv, "-machinefile", machines);
    return 0;
}

const struct flavour intelmpi_flavour = {
    .name = "intelmpi",
    .title = "Intel MPI",
    .programs = NAMES("mpiexec.hydra", "mpiexec"),
    .banners = NAMES("*Intel(R) MPI Library*"),
    .version_labels = NAMES("Version"),
    .library = &intelmpi_library,
    HYDRA_FLAVOUR,
    .build = build,
    /* It passes TERM to a proxy that is not ready for it, and that then spins for ever. */
    .needs_kill_in_start_up = true,
    .identity_variables = NAMES(HYDRA_IDENTITY_VARIABLES, "I_MPI_INFO_*", "I_MPI_PIN_INFO",
                                "I_MPI_PIN_MAPPING", "I_MPI_PIN_UNIT"),
    .own_variables = NAMES("PMI_*", "MPI_LOCAL*", "I_MPI_*"),
};
