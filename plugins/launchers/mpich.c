/* Hydra, the launcher of MPICH and MVAPICH. */
#include <string.h>

#include "launchers/hydra.h"
#include "launchers/hydra_notices.h"
#include "util/address.h"
#include "util/env.h"

static const char *recognise(const char *banner)
{
    return strstr(banner, "HYDRA build details") ? text_after(banner, "Version:") : NULL;
}

/* Hydra goes round a host list, giving each host its count, until the ranks run out. Fills `turns`
 * with the first round, and tells whether going round and round gives the layout. */
static bool repeats_first_round(const struct layout *layout, struct host_set *turns)
{
    int round = 0;
    for (int node = 0; node < layout->node_count; node++) {
        int start = round;
        while (round < layout->rank_count && layout->ranks[round].node == node)
            round++;
        if (round == start)
            return false;
        host_set_add(turns, layout->nodes[node].host, round - start);
    }
    for (int rank = round; rank < layout->rank_count; rank++)
        if (layout->ranks[rank].node != layout->ranks[rank - round].node)
            return false;
    return true;
}

/* Under a scheduler, Hydra's proxies start in the allocation's order, whatever the list says. */
static void order_hosts(const struct launch_request *request, struct host_set *ordered,
                        int *position_of_node)
{
    const struct host_set *nodes = request->hosts;
    const struct host_set *order =
        request->allocation->scheduler ? &request->allocation->hosts : nodes;
    for (int i = 0; i < order->count; i++) {
        for (int node = 0; node < nodes->count; node++) {
            if (host_names_match(order->items[i].name, nodes->items[node].name)) {
                position_of_node[node] = ordered->count;
                host_set_add(ordered, nodes->items[node].name, nodes->items[node].slots);
            }
        }
    }
}

static void add_rank_map(const struct launch_request *request, struct launch_command *command)
{
    const struct layout *layout = request->layout;
    SCOPED(host_set) ordered = {0};
    AUTO_FREE int *position_of_node = xcalloc((size_t)layout->node_count, sizeof(int));
    order_hosts(request, &ordered, position_of_node);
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
    STRLIST_ADD(&command->argv, "-f", launch_command_add_hosts(command, &ordered, ":"), "-rankmap",
                map.data);
}

/* Started together, proxies learn who they are from their host's place in the allocation. */
static void start_proxies_one_by_one(const struct launch_request *request,
                                     struct launch_command *command)
{
    const struct scheduler *scheduler = request->allocation->scheduler;
    if (scheduler && scheduler->remote_shell)
        STRLIST_ADD(&command->argv, "-launcher", "rsh", "-launcher-exec",
                    launch_command_add_file(command, scheduler->remote_shell));
}

static int add_layout(const struct launch_request *request, struct launch_command *command,
                      struct error *error)
{
    const struct launcher *launcher = request->launcher;
    /* Version 4.3 accepts -rankmap, and ignores it. */
    bool has_rank_map = launcher->major >= 5;
    SCOPED(host_set) turns = {0};
    bool regular = repeats_first_round(request->layout, &turns);
    /* It binds nothing by default. Given any -bind-to, its proxies die at an MPI_Comm_spawn. */
    env_unset(&command->env, "HYDRA_BINDING");
    if (!has_rank_map && !(regular && launch_request_in_allocation_order(request)))
        start_proxies_one_by_one(request, command);
    if (has_rank_map && (!regular || request->allocation->scheduler)) {
        add_rank_map(request, command);
    } else if (regular) {
        STRLIST_ADD(&command->argv, "-f", launch_command_add_hosts(command, &turns, ":"));
    } else {
        AUTO_FREE char *obstacle = xasprintf(
            "Hydra %s cannot give an MPI program this irregular map of ranks to hosts: MPI "
            "would see one host as several\n"
            "  use Hydra 5 (MPICH 5), or a block or round-robin layout",
            launcher->version);
        if (request->library->kind && !request->library->guessed)
            return fail(error, EXIT_USAGE, "%s", obstacle);
        env_set(&command->env, MPI_OBSTACLE_VARIABLE, obstacle);
        STRLIST_ADD(&command->argv, "-f", launch_command_add_sequence(command, request->layout));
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
    STRLIST_ADD(argv, "-f", launch_command_add_hosts(command, &turns, ":"));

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
    .recognise = recognise,
    .library = &mpich_library,
    .can_start = hydra_can_start,
    .build = build,
    .add_program = hydra_add_program,
    .unnamed_host_failure = "Launch proxy failed",
    .start_failures = hydra_start_failures,
    .end_notices = HYDRA_END_NOTICES,
    .noise = HYDRA_NOISE,
    .read_line = hydra_read_line,
    .rank_variable = "PMI_RANK",
    .identity_variables = NAMES(HYDRA_IDENTITY_VARIABLES, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"),
    .own_variables = NAMES("PMI_*", "MPI_LOCAL*", "HYDI_*", "MV?_ENABLE_AFFINITY"),
};
