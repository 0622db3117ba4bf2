/* The mpiexec of PALS, the launcher on HPE Cray machines that run PBS. */
#include "launchers/launcher.h"
#include "launchers/rank_map.h"
#include "util/env.h"
#include "util/linkage.h"

/* MPICH can be built for PMIx, as it is on Aurora. */
static bool speaks_pmix(const struct mpi_library *library)
{
    if (library->kind == &openmpi_library)
        return library->major >= 5;
    SCOPED(strlist) files = {0};
    linkage_list_libraries(library->path, environ, &files);
    return library_named(&files, NAMES("libpmix.so")) >= 0;
}

/* PALS serves Cray's PMI and PMIx, but not Hydra's PMI-1. */
static bool can_start(const struct launcher *launcher, const struct mpi_library *library)
{
    (void)launcher;
    return library->kind == &cray_mpich_library || speaks_pmix(library);
}

/* With --ppn, PALS fills one host after another and never goes round again. Without --ppn,
 * it gives the hosts one rank each in turn. */
static int add_map(const struct launch_request *request, struct launch_command *command,
                   struct error *error)
{
    const struct layout *layout = request->layout;
    int most = layout->nodes[0].rank_count;
    if (rank_map_is_dealt(layout, most)) {
        strlist_add(&command->argv, "--ppn");
        strlist_addf(&command->argv, "%d", most);
    } else if (!rank_map_is_dealt(layout, 1)) {
        return fail(
            error, EXIT_USAGE,
            "PALS cannot place these %d ranks on %d hosts: it gives every host but the last "
            "the same number, or deals them out one by one\n"
            "  set ranks_per_node, or placement.map_by: node",
            layout->rank_count, layout->node_count);
    }
    SCOPED(buffer) lines = {0};
    for (int node = 0; node < layout->node_count; node++)
        buffer_printf(&lines, "%s\n", layout->nodes[node].host);
    STRLIST_ADD(&command->argv, "--hostfile",
                launch_command_add_file(command, buffer_take(&lines)));
    return 0;
}

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    if (!request->layout)
        return launch_request_refuse(request, "engine", error);
    /* Sites and users set these in place of options, and they would shape the launch. */
    env_unset_matching(&command->env, NAMES("PALS_NRANKS", "PALS_PPN", "PALS_SOFT", "PALS_HOSTLIST",
                                            "PALS_HOSTFILE", "PALS_DEPTH", "PALS_*_BIND",
                                            "PALS_ENVLIST", "PALS_PATH", "PALS_LABEL"));
    /* A copy of the shim on each host would not find the rest of its installation. */
    STRLIST_ADD(&command->argv, "--no-transfer", "--envall", "--wdir", "/", "--cpu-bind", "none");
    /* dlaunch ends the job itself, and gives the other ranks their grace. */
    strlist_add(&command->argv, "--no-abort-on-failure");
    const struct mpi_library *library = request->library;
    if (library->kind)
        strlist_addf(&command->argv, "--pmi=%s",
                     library->kind != &cray_mpich_library && speaks_pmix(library) ? "pmix"
                                                                                  : "cray");
    strlist_add(&command->argv, "--np");
    strlist_addf(&command->argv, "%d", request->rank_count);
    return add_map(request, command, error);
}

const struct flavour pals_flavour = {
    .name = "pals",
    .title = "PALS",
    .programs = NAMES("mpiexec"),
    .banners = NAMES("mpiexec version [0-9]*", "mpirun version [0-9]*"),
    .version_labels = NAMES("version"),
    .can_start = can_start,
    .build = build,
    .end_notices = NAMES("*: rank * exited with code *", "*: rank * died from signal *"),
    .output_settings = NAMES("-l", "--label", "PALS_LABEL"),
    .keep_going_options = NAMES("--no-abort-on-failure"),
    .rank_variables = NAMES("PALS_RANKID"),
    .identity_variables = NAMES("PALS_RANKID", "PALS_LOCAL_*", "PALS_NODEID", "PALS_APID",
                                "PALS_APINFO", "PALS_SPOOL_DIR", "PALS_FD", "PMI_CONTROL_*"),
    .own_variables = NAMES("PALS_*", "PMI_*", "PMIX_*", "SLINGSHOT_*"),
};
