#include "shim/standalone/standalone.h"

#include <errno.h>
#include <hwloc.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "environment/own_threads.h"
#include "frameworks/framework.h"
#include "hardware/discovery.h"
#include "lib/taskmap.h"
#include "libraries/library.h"
#include "protocol/messages.h"
#include "shim/preparation.h"
#include "shim/standalone/exchange.h"
#include "shim/standalone/program_parent.h"
#include "util/cgroup.h"
#include "util/duration.h"
#include "util/env.h"
#include "util/siphash.h"
#include "util/text.h"

struct standalone {
    const char *record; /* the layout file to write, or NULL */
    struct strlist frameworks;
    bool frameworks_stated;
    double start_timeout;
    struct role role; /* with no args if there is only --record, --help or --version to do */
    struct briefing briefing; /* what dlaunch would have said */
    struct preparation preparation;
};

enum { DEFAULT_START_TIMEOUT = 300 };

static void print_help(void)
{
    printf(
        "Usage: mpirun|srun [...] dlaunch-shim [OPTION...] [--] COMMAND [ARG...]\n\n"
        "Runs COMMAND with RANK, LOCAL_RANK, MASTER_ADDR and the rest of dlaunch's variables,\n"
        "for platforms that call the launcher themselves. With no launcher it is rank 0 of 1.\n"
        "A MASTER_ADDR or MASTER_PORT that is already set is kept.\n\n"
        "  --frameworks LIST     whose variables to set (also DLAUNCH_FRAMEWORKS): none, or of\n");
    for (int i = 0; frameworks[i]; i++)
        printf("%26s%s%s\n", "", frameworks[i]->name,
               frameworks[i]->is_default ? " (default)" : "");
    printf("  --record FILE         write the layout that the launcher gave; COMMAND is optional\n"
           "  --start-timeout TIME  how long to wait for the other ranks (%d s)\n"
           "  -h, --help            show this\n"
           "  --version             show the version\n",
           DEFAULT_START_TIMEOUT);
}

/* The value of "NAME VALUE" or "NAME=VALUE" if that is next, which is then stepped over. */
static const char *take_value(char ***arguments, const char *name)
{
    char **rest = *arguments;
    if (!text_starts_with(rest[0], name))
        return NULL;
    const char *after = rest[0] + strlen(name);
    if (*after == '=') {
        *arguments += 1;
        return after + 1;
    }
    if (*after || !rest[1])
        return NULL;
    *arguments += 2;
    return rest[1];
}

static int choose_frameworks(struct standalone *self, const char *list, struct error *error)
{
    self->frameworks_stated = list && *list;
    if (!self->frameworks_stated) {
        for (int i = 0; frameworks[i]; i++)
            if (frameworks[i]->is_default)
                strlist_add(&self->frameworks, frameworks[i]->name);
    } else if (strcasecmp(list, "none") != 0) {
        strlist_split(&self->frameworks, list, ", ");
    }
    for (int i = 0; i < self->frameworks.count; i++)
        if (!framework_find(self->frameworks.items[i], error))
            return -1;
    return 0;
}

static bool answer_question(const char *argument)
{
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        print_help();
    else if (strcmp(argument, "--version") == 0)
        puts("dlaunch-shim " PACKAGE_VERSION);
    else
        return false;
    return true;
}

static int read_options(struct standalone *self, char **arguments, struct error *error)
{
    const char *framework_list = getenv("DLAUNCH_FRAMEWORKS");
    const char *record = NULL;
    self->start_timeout = DEFAULT_START_TIMEOUT;
    while (*arguments && **arguments == '-' && strcmp(*arguments, "--") != 0) {
        if (answer_question(*arguments))
            return 0;
        const char *value;
        if ((value = take_value(&arguments, "--record")))
            record = value;
        else if ((value = take_value(&arguments, "--frameworks")))
            framework_list = value;
        else if (!(value = take_value(&arguments, "--start-timeout")))
            return fail(error, EXIT_USAGE,
                        "%s is not an option, or lacks its value\n  see dlaunch-shim --help",
                        *arguments);
        else if (duration_parse(value, &self->start_timeout, error) < 0)
            return -1;
    }
    if (*arguments && strcmp(*arguments, "--") == 0)
        arguments++;
    self->record = record;
    if (!*arguments && !record)
        return fail(error, EXIT_USAGE,
                    SHIM_LACKS_COMMAND
                    "\n  name one, as in: mpirun -n 8 dlaunch-shim python train.py");
    self->role.args = strlist_copy(arguments);
    return choose_frameworks(self, framework_list, error);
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
        int cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
        int quota = discovery_is_real() ? cgroup_cpu_quota() : 0;
        share = (quota && quota < cores ? quota : cores) / (neighbours + 1);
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
    self->briefing.port_for_each_rank = frameworks_want_endpoints(&self->frameworks, map->size);
    struct report ports = {0};
    if (preparation_check_in(preparation, &ports, error) < 0)
        return -1;

    struct proposal proposal = {ports.master_addr, ports.master_port, ports.port};
    AUTO_FREE char *address = NULL;
    AUTO(world) *world = exchange_world(map, &proposal, self->start_timeout, &address, error);
    if (!world)
        return -1;
    strlist_extend(&world->frameworks, self->frameworks.items);
    world->frameworks_stated = self->frameworks_stated;
    world->roles[0].states_own_threads = role_states_own_threads(&self->role);

    SCOPED(interfaces) reached = {0};
    if (!address_is_loopback(address) && host_name_is_unusable(this_host_name()))
        reached = interfaces_list(address);
    const char *interface = reached.names.count > 0 ? reached.names.items[0] : NULL;
    struct host_settings settings = {.interface = interface, .name_is_unusable = interface != NULL};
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
    if (!self->record)
        return 0;
    return exchange_record(map, &self->preparation.env, self->record, self->start_timeout, error);
}

/* WORLD_SIZE is set under torchrun, and on platforms that start each rank themselves. There every
 * shim takes itself for the only rank, so every rank would train alone. */
static void warn_of_other_ranks(const struct strlist *env)
{
    int size;
    if (text_to_int(env_get(env, "WORLD_SIZE"), 2, INT_MAX, &size))
        warn_user(
            "WORLD_SIZE is %d, but no mpirun or srun started dlaunch-shim: running as rank 0 of 1\n"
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
         "with dlaunch-shim alone, this launcher would give MPI a wrong list of the ranks on %s\n"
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
    self.briefing = (struct briefing){
        .roles = &self.role, .role_count = 1, .uses_mpi = true, .follows_line = true};
    preparation_init(&self.preparation, &self.briefing, 0);
    self.preparation.command.looks_in_workdir = true;
    struct error error;
    int exit_code = read_options(&self, arguments, &error);
    if (exit_code == 0 && (self.role.args.count > 0 || self.record))
        exit_code = jobmap_is_expected(&self.preparation.env) ? run_under_launcher(&self, &error)
                                                              : run_without_launcher(&self, &error);
    return exit_code < 0 ? error_print(&error) : exit_code;
}
