#include "shim/standalone/standalone.h"

#include <errno.h>
#include <hwloc.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/own_threads.h"
#include "lib/taskmap.h"
#include "libraries/library.h"
#include "shim/preparation.h"
#include "shim/standalone/exchange.h"
#include "shim/standalone/options.h"
#include "shim/standalone/program_parent.h"
#include "shim/standalone/recording.h"
#include "util/env.h"
#include "util/siphash.h"
#include "util/text.h"

struct standalone {
    struct standalone_options options;
    struct role role;
    struct briefing briefing; /* what dlaunch would have said */
    struct preparation preparation;
};

static const char *platform_setting(const struct strlist *env, const char *name)
{
    const char *value = env_get(env, name);
    return value && *value ? value : NULL;
}

static int count_neighbours(const struct world *world, int rank)
{
    SCOPED(taskmap) map = {0};
    int neighbours = 0;
    if (taskmap_decode(&map, world->taskmap) == 0 && rank < map.size)
        for (int other = 0; other < map.size; other++)
            neighbours += other != rank && map.node_of_rank[other] == map.node_of_rank[rank];
    return neighbours;
}

/* The cores that the launcher bound this rank to, but no more than an equal share of the host's. */
static int share_of_cores(int neighbours)
{
    hwloc_topology_t topology;
    hwloc_bitmap_t own = hwloc_bitmap_alloc();
    int bound = 0;
    int share = 0;
    hwloc_topology_init(&topology);
    if (hwloc_topology_load(topology) == 0 &&
        hwloc_get_cpubind(topology, own, HWLOC_CPUBIND_THREAD) == 0) {
        for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_covering_cpuset_by_type(
                                           topology, own, HWLOC_OBJ_CORE, core));)
            bound++;
        share = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE) / (neighbours + 1);
    }
    hwloc_topology_destroy(topology);
    hwloc_bitmap_free(own);
    share = bound < share ? bound : share;
    return share > 0 ? share : 1;
}

/* Takes the ordinary shim's steps, with the other ranks in the place of dlaunch. */
static int set_variables(struct standalone *self, struct jobmap *map, struct error *error)
{
    struct preparation *preparation = &self->preparation;
    preparation->rank = map->rank;
    self->role.ranks = map->size;
    self->briefing.port_for_each_rank =
        frameworks_want_endpoints(&self->options.frameworks, map->size);
    struct report ports = {0};
    const char *port = platform_setting(&preparation->env, "MASTER_PORT");
    if (port && !text_to_int(port, 1, UINT16_MAX, &ports.master_port))
        return fail(error, EXIT_USAGE,
                    "MASTER_PORT=%s is not a port from 1 to 65535\n  unset it to get a free one",
                    port);
    if (preparation_reserve_ports(preparation, &ports, error) < 0)
        return -1;

    struct proposal proposal = {platform_setting(&preparation->env, "MASTER_ADDR"),
                                ports.master_port, ports.port};
    AUTO_FREE char *address = NULL;
    AUTO(world) *world =
        exchange_world(map, &proposal, self->options.start_timeout, &address, error);
    if (!world)
        return -1;
    strlist_extend(&world->frameworks, self->options.frameworks.items);
    world->frameworks_stated = self->options.frameworks_stated;
    world->roles[0].states_own_threads = role_states_own_threads(&self->role);

    SCOPED(interfaces) reached = {0};
    if (!address_is_loopback(address) && host_name_is_unusable(this_host_name()))
        reached = interfaces_list(address);
    struct host_settings settings = {.name_is_unusable = reached.names.count > 0,
                                     .interface =
                                         reached.names.count > 0 ? reached.names.items[0] : NULL};
    struct seat seat = {.core_share = share_of_cores(count_neighbours(world, map->rank))};
    return preparation_set_variables(preparation, &settings, world, &seat, error);
}

static int find_command(struct standalone *self, struct error *error)
{
    return rank_command_resolve(&self->preparation.command, &self->role, &self->preparation.env,
                                error);
}

static int record_if_asked(const struct standalone *self, struct jobmap *map, struct error *error)
{
    const struct standalone_options *options = &self->options;
    if (!options->record)
        return 0;
    return standalone_record(map, &self->preparation.env, options->record, options->start_timeout,
                             error);
}

/* WORLD_SIZE is set under torchrun, and on platforms that start each rank themselves. There every
 * shim takes itself for the only rank, so every rank would train alone. */
static void warn_of_other_ranks(const struct strlist *env)
{
    int size;
    if (text_to_int(env_get(env, "WORLD_SIZE"), 2, INT_MAX, &size))
        warn_user(
            "WORLD_SIZE is %d, but no mpirun or srun started the shim: running as rank 0 of 1\n"
            "  if something else starts the ranks, leave dlaunch-shim out",
            size);
}

/* The program replaces the shim, since no launcher needs the shim to stay and the program may want
 * the terminal. */
static int run_without_launcher(struct standalone *self, struct error *error)
{
    AUTO_FREE char *job_id = xasprintf("%016" PRIx64, random_u64());
    AUTO_FREE char *host = xstrdup(this_host_name());
    struct jobmap map = {
        .size = 1, .node_count = 1, .job_id = job_id, .is_contact = true, .contact_host = host};
    warn_of_other_ranks(&self->preparation.env);
    int status = record_if_asked(self, &map, error);
    if (status < 0 || self->role.args.count == 0)
        return status;
    bool is_ready = find_command(self, error) == 0 && set_variables(self, &map, error) == 0;
    free(map.node_of_rank);
    if (!is_ready)
        return -1;
    execvpe(self->preparation.command.path, self->preparation.command.argv.items,
            self->preparation.env.items);
    return fail(error, errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, "cannot run %s: %s",
                self->preparation.command.path, strerror(errno));
}

static bool is_first_on_host(const struct jobmap *map)
{
    for (int other = 0; other < map->rank; other++)
        if (map->node_of_rank[other] == map->node_of_rank[map->rank])
            return false;
    return true;
}

/* A program that is not linked to MPI may yet load it, as Python does, but most never will. */
static int check_mpi_is_safe(const struct standalone *self, const struct jobmap *map,
                             struct error *error)
{
    if (!map->misleads_mpi)
        return 0;
    fail(error, EXIT_INTERNAL,
         "beside the shim, this launcher would tell MPI wrongly which ranks share %s\n"
         "  if the program uses MPI, put a rank on mpirun's own host, or start it with dlaunch",
         this_host_name());
    if (program_uses_mpi(self->preparation.command.path))
        return -1;
    if (is_first_on_host(map))
        warn_user("%s", error->text);
    return 0;
}

static int run_command(struct standalone *self, struct jobmap *map, struct error *error)
{
    if (find_command(self, error) < 0 || check_mpi_is_safe(self, map, error) < 0 ||
        set_variables(self, map, error) < 0)
        return -1;
    /* Without a job file, nothing could tell the guard that a library suits this launcher. */
    self->briefing.guard_mpi = map->size > 1 && !map->source->suits_any_mpi;
    return program_parent_run(&self->preparation, error);
}

static int run_under_launcher(struct standalone *self, struct error *error)
{
    struct jobmap *map = jobmap_open(&self->preparation.env, error);
    if (!map)
        return -1;
    bool has_command = self->role.args.count > 0;
    int exit_code = record_if_asked(self, map, error);
    if (exit_code == 0 && has_command)
        exit_code = run_command(self, map, error);
    if (exit_code < 0)
        exit_code = error_print(error);
    if (exit_code != 0)
        jobmap_abort(map, exit_code);
    jobmap_close(map, exit_code == 0 &&
                          !(has_command && program_uses_mpi(self->preparation.command.path)));
    return exit_code;
}

int standalone_run(char **arguments)
{
    static struct standalone self; /* lives as long as the process */
    self.briefing = (struct briefing){.roles = &self.role, .role_count = 1, .uses_mpi = true};
    preparation_init(&self.preparation, &self.briefing, 0);
    struct error error;
    int exit_code =
        standalone_options_parse(&self.options, arguments, &self.preparation.env, &error);
    self.role.args = self.options.command;
    if (exit_code == 0 && (self.role.args.count > 0 || self.options.record))
        exit_code = jobmap_is_expected(&self.preparation.env) ? run_under_launcher(&self, &error)
                                                              : run_without_launcher(&self, &error);
    return exit_code < 0 ? error_print(&error) : exit_code;
}
