/* Slurm's srun. */
#include <stdlib.h>
#include <string.h>

#include "launchers/launcher.h"
#include "launchers/rank_map.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/program.h"
#include "util/text.h"

enum { LIST_SECONDS = 30, FIRST_MAJOR_WITH_ANY_PMI2_MAP = 24 };

static bool offers_mpi_type(const struct launcher *launcher, const char *type)
{
    SCOPED(buffer) list = {0};
    struct program_call call = {.argv = (char *[]){launcher->path, "--mpi=list", NULL},
                                .time_limit = LIST_SECONDS,
                                .out = &list,
                                .err = &list};
    return program_run(&call, &(struct error){0}) == 0 && strstr(buffer_text(&list), type);
}

/* Slurm's plugin for HPE Cray machines is not installed at every site. */
static const char *cray_mpi_type(const struct launcher *launcher)
{
    return offers_mpi_type(launcher, "cray_shasta") ? "cray_shasta" : "pmi2";
}

/* A script does not show which MPI it will load, but that is most likely the one on PATH. */
static const char *mpi_type_on_path(const struct strlist *env)
{
    /* Cray MPICH has no mpiexec under Slurm, and is what the site's default is for. */
    if (env_get(env, "CRAY_MPICH_DIR"))
        return NULL;
    AUTO_FREE char *link = program_find("mpiexec", env_get(env, "PATH"));
    AUTO_FREE char *path = link ? realpath(link, NULL) : NULL;
    if (!path)
        return NULL;
    int folder_length = (int)(basename(path) - path);
    AUTO_FREE char *neighbour = xasprintf("%.*sompi_info", folder_length, path);
    AUTO_FREE char *ompi_info = program_find(neighbour, NULL);
    return ompi_info && !strstr(basename(path), "hydra") ? "pmix" : "pmi2";
}

static bool user_chose_mpi_type(const struct launch_request *request, const struct strlist *env)
{
    const struct strlist *args = &request->job->launcher.args;
    for (int i = 0; i < args->count; i++)
        if (text_starts_with(args->items[i], "--mpi"))
            return true;
    return !request->library->kind && env_get(env, "SLURM_MPI_TYPE");
}

/* With the wrong type, an MPI program aborts or runs as so many jobs of one rank. */
static int add_mpi_type(const struct launch_request *request, struct launch_command *command,
                        struct error *error)
{
    const struct mpi_kind *library = request->library->kind;
    /* Slurm offers munge first, and a PMIx client built without it gives up there. */
    if (library == &openmpi_library && request->library->major >= 5)
        env_set_default(&command->env, "PMIX_MCA_psec", "native");
    if (user_chose_mpi_type(request, &command->env))
        return 0;
    /* Starting PMIx, which may be the site's default, adds half to the time that a step takes. */
    if (!request->job->mpi) {
        strlist_add(&command->argv, "--mpi=none");
        return 0;
    }
    const char *type = !library                                 ? mpi_type_on_path(&command->env)
                       : library->started_by == STARTED_BY_PMIX ? "pmix"
                       : library->started_by == STARTED_BY_CRAY_PMI
                           ? cray_mpi_type(request->launcher)
                           : "pmi2";
    if (type && offers_mpi_type(request->launcher, type))
        strlist_addf(&command->argv, "--mpi=%s", type);
    else if (library)
        return fail(error, EXIT_INTERNAL,
                    "a program linked to %s needs srun --mpi=%s, which this Slurm does not offer\n"
                    "  use --launcher %s, or name another type in launcher.args",
                    library->title, type, library->launcher);
    return 0;
}

static void add_node_list(const struct host_set *hosts, int count, struct strlist *argv)
{
    SCOPED(strlist) names = host_set_names(hosts, count);
    AUTO_FREE char *list = hostlist_compress(&names);
    strlist_addf(argv, "--nodes=%d", count);
    strlist_addf(argv, "--nodelist=%s", list);
}

/* N where the hosts get N ranks each in turn, round after round; else 0. */
static int plane_size(const struct layout *layout)
{
    int size = 1;
    while (size < layout->rank_count && layout->ranks[size].node == 0)
        size++;
    return rank_map_is_dealt(layout, size) ? size : 0;
}

/* Whether srun's block distribution gives this layout. It numbers the ranks host by host, and deals
 * them to the hosts that still have a free CPU. So the first hosts may have one rank more than the
 * others, and a host that is full may have any number fewer. */
static bool is_balanced_block(const struct launch_request *request)
{
    const struct layout *layout = request->layout;
    int most = layout->nodes[0].rank_count;
    for (int rank = 1; rank < layout->rank_count; rank++)
        if (layout->ranks[rank].node < layout->ranks[rank - 1].node)
            return false;
    int level = most;
    for (int node = 0; node < layout->node_count; node++) {
        int ranks = layout->nodes[node].rank_count;
        int cpus = request->inventory->machines[layout->nodes[node].machine].host.granted_cpus;
        if (ranks > level || ranks > cpus || (ranks < cpus && ranks < most - 1))
            return false;
        if (ranks < cpus)
            level = ranks;
    }
    return true;
}

static bool add_regular_layout(const struct launch_request *request, struct strlist *argv)
{
    if (!launch_request_in_allocation_order(request))
        return false;
    int plane = plane_size(request->layout);
    if (plane)
        strlist_addf(argv, "--distribution=plane=%d", plane);
    else if (is_balanced_block(request))
        strlist_add(argv, "--distribution=block,NoPack");
    else
        return false;
    add_node_list(request->hosts, request->hosts->count, argv);
    return true;
}

/* Only a host file can express every map. But before Slurm 24.05, PMI-2 then tells each rank that
 * it is alone on its host, so a regular distribution is used where one fits. */
static void add_layout(const struct launch_request *request, struct launch_command *command)
{
    const struct layout *layout = request->layout;
    bool pmi2_would_mislead = request->launcher->major < FIRST_MAJOR_WITH_ANY_PMI2_MAP &&
                              strlist_find(&command->argv, "--mpi=pmi2") >= 0 &&
                              layout->rank_count > layout->node_count;
    strlist_add(&command->argv, "--cpu-bind=none");
    if (request->library->kind == &openmpi_library && request->library->calls & CALLS_SPLIT_TYPE &&
        layout->rank_count > layout->node_count &&
        request->job->placement.bind_to.kind != BIND_NONE)
        warn_user("srun cannot tell Open MPI the ranks' CPUs, so MPI_Comm_split_type by package or "
                  "NUMA domain gives groups of one rank\n"
                  "  if the program needs such groups, use --launcher openmpi");
    if (pmi2_would_mislead && add_regular_layout(request, &command->argv))
        return;
    if (pmi2_would_mislead && request->library->kind)
        warn_user(
            "srun cannot describe this order of ranks to %s, so MPI will use no shared memory\n"
            "  use --launcher %s, or keep the hosts in the allocation's order",
            request->library->kind->title, request->library->kind->launcher);
    env_set(&command->env, "SLURM_HOSTFILE",
            launch_command_add_file(command, rank_map_sequence(layout)));
    strlist_add(&command->argv, "--distribution=arbitrary");
}

/* srun gives every listed host a rank, so it is told only those that mpirun would use. */
static void add_hosts(const struct launch_request *request, struct strlist *argv)
{
    const struct map_policy *map = &request->job->placement.map_by;
    int count = 0;
    int most = 0;
    for (int left = request->rank_count; left > 0 && count < request->hosts->count; count++) {
        int slots = map->kind == MAP_PPR ? map->per_object : request->hosts->items[count].slots;
        left -= map->kind == MAP_NODE ? 1 : slots;
        most = slots > most ? slots : most;
    }
    add_node_list(request->hosts, count, argv);
    if (map->kind != MAP_NODE && (long)most * count >= request->rank_count)
        strlist_addf(argv, "--ntasks-per-node=%d", most);
}

/* Over the hosts, and then over a host's packages. NULL where srun has no word for it. */
static const char *spell_distribution(const struct map_policy *map)
{
    if (map->span || (map->kind == MAP_PPR && map->object != OBJECT_NODE))
        return NULL;
    if (map->kind == MAP_NODE)
        return "cyclic:block";
    if (map->object == OBJECT_PACKAGE)
        return "block:cyclic";
    return map->object == OBJECT_NODE || map->object >= OBJECT_CORE ? "block:block" : NULL;
}

static int add_binding(const struct launch_request *request, struct launch_command *command,
                       struct error *error)
{
    static const char *const words[OBJECT_TYPE_COUNT] = {
        [OBJECT_NODE] = "none",  [OBJECT_PACKAGE] = "sockets",  [OBJECT_NUMA] = "ldoms",
        [OBJECT_CORE] = "cores", [OBJECT_HWTHREAD] = "threads",
    };
    const struct map_policy *map = &request->job->placement.map_by;
    const struct bind_policy *bind = &request->job->placement.bind_to;
    int cpus = launch_request_cpus(request);
    if (cpus < 0)
        return launch_request_refuse(request, "cpus_per_rank", error);
    enum object_type bound = bind->kind == BIND_DEFAULT ? map->object : bind->object;
    if (cpus) {
        strlist_addf(&command->argv, "--cpus-per-task=%d", cpus);
        if (bind->kind == BIND_DEFAULT)
            bound = map->hwtcpus ? OBJECT_HWTHREAD : OBJECT_CORE;
    }
    env_unset(&command->env, "SLURM_CPU_BIND");
    if (bind->kind == BIND_DEFAULT && bound == OBJECT_NODE)
        return 0;
    if (bind->kind != BIND_NONE && !words[bound])
        return launch_request_refuse(request, "bind_to", error);
    strlist_addf(&command->argv, "--cpu-bind=%s", bind->kind == BIND_NONE ? "none" : words[bound]);
    return 0;
}

static int add_policies(const struct launch_request *request, struct launch_command *command,
                        struct error *error)
{
    const struct placement *placement = &request->job->placement;
    const char *distribution = spell_distribution(&placement->map_by);
    if (!distribution)
        return launch_request_refuse(request, "map_by", error);
    /* srun numbers tasks in the order that it places them. */
    bool dealt = placement->map_by.kind == MAP_NODE;
    if (placement->rank_by.kind != RANK_DEFAULT &&
        placement->rank_by.kind != (dealt ? RANK_NODE : RANK_SLOT))
        return launch_request_refuse(request, "rank_by", error);
    add_hosts(request, &command->argv);
    if (placement->map_by.kind != MAP_AUTO)
        strlist_addf(&command->argv, "--distribution=%s", distribution);
    return add_binding(request, command, error);
}

static bool has_more_ranks_than_cpus(const struct launch_request *request)
{
    const struct inventory *inventory = request->inventory;
    for (int i = 0; i < inventory->machine_count; i++) {
        const struct host *host = &inventory->machines[i].host;
        if (host->granted_cpus && host->slots > host->granted_cpus)
            return true;
    }
    return false;
}

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    /* srun reads these as --nodes, which a job that uses part of its allocation contradicts. */
    env_unset_matching(&command->env, NAMES("SLURM_NNODES", "SLURM_JOB_NUM_NODES"));
    /* dlaunch ends the job itself; srun would turn the first failure's code into 143. */
    STRLIST_ADD(&command->argv, "--export=ALL", "--chdir=/", "--input=0", "--kill-on-bad-exit=0",
                "--wait=0");
    strlist_addf(&command->argv, "--ntasks=%d", request->rank_count);
    if (request->job->placement.oversubscribe || has_more_ranks_than_cpus(request))
        strlist_add(&command->argv, "--overcommit");
    if (add_mpi_type(request, command, error) < 0)
        return -1;
    if (!request->layout)
        return add_policies(request, command, error);
    add_layout(request, command);
    return 0;
}

/* A job of its own is named after its program, which would now be the shim. `-o %x` uses that name.
 */
static void adapt_line(const struct launch_request *request, struct launch_command *command)
{
    if (!env_get(&command->env, "SLURM_JOB_ID"))
        env_set_default(&command->env, "SLURM_JOB_NAME", basename(request->program));
}

const struct flavour srun_flavour = {
    .name = "srun",
    .title = "Slurm's srun",
    .programs = NAMES("srun"),
    .banners = NAMES("slurm*"),
    .version_labels = NAMES(" "),
    .build = build,
    .end_notices = NAMES(SRUN_END_NOTICES),
    .noise = NAMES(SRUN_NOISE),
    .adapt_line = adapt_line,
    .carried_prefix = "SLURM_",
    /* Options may be cut short, and flags may run together, as in -ul. */
    .output_settings = NAMES("-[loe]*", "-[uvKOQ]*[loe]*", "--lab*", "--ou*", "--er*",
                             "SLURM_LABELIO", "SLURM_STD[OE]*MODE", "SRUN_OUTPUT", "SRUN_ERROR"),
    .input_settings = NAMES("-i*", "--inp*", "SLURM_STDINMODE", "SRUN_INPUT"),
    .keep_going_options = NAMES("-K0", "-[luvOQ]*K0", "--kill*=0", "SLURM_KILL_BAD_EXIT=0"),
    .stop_options = NAMES("-K*", "-[luvOQ]*K*", "--kill*"),
    .obstacles = (const struct line_obstacle[]){{NAMES("--pty*"), NEEDS_TERMINAL},
                                                {NAMES("--bcast", "--bcast=*", "SLURM_BCAST"),
                                                 ACTS_ON_PROGRAM},
                                                {NAMES("--test-only"), STARTS_NO_RANKS},
                                                {0}},
    .shares_input = true,
    .rank_variables = NAMES("SLURM_PROCID"),
    .size_variable = "SLURM_STEP_NUM_TASKS",
    .host_variable = "SLURMD_NODENAME",
    .own_variables = NAMES("PMI_*", "PMIX_*"),
    .scheduler = "slurm",
};
