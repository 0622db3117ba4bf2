/* Hydra, the launcher of MPICH and MVAPICH. */
#include "launchers/hydra.h"
#include "launchers/rank_map.h"
#include "util/env.h"

/* Under a scheduler, Hydra's proxies start in the allocation's order, whatever the list says. */
static void add_rank_map(const struct launch_request *request, struct launch_command *command)
{
    const struct layout *layout = request->layout;
    SCOPED(host_set) ordered = {0};
    AUTO_FREE int *position_of_node = launch_request_order_hosts(request, &ordered);
    SCOPED(buffer) map = {0};
    for (int rank = 0, end = 0; rank < layout->rank_count; rank = end) {
        int node = layout->ranks[rank].node;
        while (end < layout->rank_count && layout->ranks[end].node == node)
            end++;
        buffer_add_text(&map, rank ? "," : "");
        if (end - rank > 1)
            buffer_printf(&map, "(%d,1,%d)", position_of_node[node], end - rank);
        else
            buffer_printf(&map, "%d", position_of_node[node]);
    }
    STRLIST_ADD(&command->argv, "-f",
                launch_command_add_file(command, rank_map_hostfile(&ordered, ":")), "-rankmap",
                map.data);
}

/* Proxies that a scheduler starts together learn who they are from their host's place in the
 * allocation. For any other order of hosts, Hydra must start them one by one. */
static void start_proxies_one_by_one(const struct launch_request *request,
                                     struct launch_command *command)
{
    const struct scheduler *scheduler = request->allocation->scheduler;
    if (scheduler && scheduler->remote_shell)
        STRLIST_ADD(&command->argv, "-launcher", "rsh", "-launcher-exec",
                    launch_command_add_file(command, xstrdup(scheduler->remote_shell)));
}

static int add_layout(const struct launch_request *request, struct launch_command *command,
                      struct error *error)
{
    const struct launcher *launcher = request->launcher;
    /* Version 4.3 accepts -rankmap, and ignores it. */
    bool has_rank_map = launcher->major >= 5;
    SCOPED(host_set) turns = {0};
    bool regular = rank_map_repeats_first_round(request->layout, &turns);
    /* Hydra binds nothing by default. Given any -bind-to, its proxies die at an MPI_Comm_spawn. */
    env_unset(&command->env, "HYDRA_BINDING");
    if (!has_rank_map && !(regular && launch_request_in_allocation_order(request)))
        start_proxies_one_by_one(request, command);
    if (has_rank_map && (!regular || request->allocation->scheduler)) {
        add_rank_map(request, command);
    } else if (regular) {
        STRLIST_ADD(&command->argv, "-f",
                    launch_command_add_file(command, rank_map_hostfile(&turns, ":")));
    } else {
        AUTO_FREE char *obstacle = xasprintf(
            "Hydra %s cannot give an MPI program this irregular map of ranks to hosts: MPI "
            "would see one host as several\n"
            "  use Hydra 5 (MPICH 5), or a block or round-robin layout",
            launcher->version);
        if (request->library->kind && !request->library->guessed)
            return fail(error, EXIT_USAGE, "%s", obstacle);
        env_set(&command->env, MPI_OBSTACLE_VARIABLE, obstacle);
        STRLIST_ADD(&command->argv, "-f",
                    launch_command_add_file(command, rank_map_sequence(request->layout)));
    }
    return 0;
}

static const char *spell(enum object_type object)
{
    return object == OBJECT_PACKAGE ? "socket" : object_name(object);
}

static int add_policies(const struct launch_request *request, struct launch_command *command,
                        struct error *error)
{
    SCOPED(host_set) turns = {0};
    if (hydra_host_turns(request, &turns, error) < 0)
        return -1;
    if (!launch_request_in_allocation_order(request))
        start_proxies_one_by_one(request, command);
    struct strlist *argv = &command->argv;
    STRLIST_ADD(argv, "-f", launch_command_add_file(command, rank_map_hostfile(&turns, ":")));

    const struct map_policy *map = &request->job->placement.map_by;
    const struct bind_policy *bind = &request->job->placement.bind_to;
    enum object_type bound = bind->kind == BIND_DEFAULT ? map->object : bind->object;
    int cpus = launch_request_cpus(request);
    if (cpus && map->kind == MAP_OBJECT)
        return launch_request_refuse(request, "cpus_per_rank", error);
    if (bind->kind == BIND_NONE) {
        STRLIST_ADD(argv, "-bind-to", "none");
    } else if (cpus) {
        strlist_add(argv, "-bind-to");
        strlist_addf(argv, "%s:%d", map->hwtcpus ? "hwthread" : "core", cpus);
    } else if (bound != OBJECT_NODE) {
        STRLIST_ADD(argv, "-bind-to", spell(bound), "-map-by",
                    spell(map->kind == MAP_OBJECT ? map->object : bound));
    }
    return 0;
}

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    if (request->layout) {
        env_set(&command->env, "MV2_ENABLE_AFFINITY", "0");
        env_set(&command->env, "MVP_ENABLE_AFFINITY", "0");
    }
    hydra_add_basics(request, command);
    return (request->layout ? add_layout : add_policies)(request, command, error);
}

const struct flavour mpich_flavour = {
    .name = "mpich",
    .title = "MPICH",
    .programs = NAMES("mpiexec.hydra", "mpiexec", "mpiexec.mpich"),
    .banners = NAMES("*HYDRA build details*"),
    .version_labels = NAMES("Version:"),
    .library = &mpich_library,
    HYDRA_FLAVOUR,
    .build = build,
    .unnamed_host_failure = "Launch proxy failed",
    .identity_variables = NAMES(HYDRA_IDENTITY_VARIABLES, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"),
    .own_variables = NAMES("PMI_*", "MPI_LOCAL*", "HYDI_*", "MV?_ENABLE_AFFINITY"),
};
