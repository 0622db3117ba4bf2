/* Starts the shims on this host with no MPI installed: a loop in the shell is launcher enough. */
#include <strings.h>

#include "launchers/launcher.h"

#define RANK_VARIABLE "DLAUNCH_LAUNCH_RANK"

static bool can_start(const struct launcher *launcher, const struct mpi_library *library)
{
    (void)launcher;
    (void)library;
    return false;
}

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    const struct launcher_spec *spec = &request->job->launcher;
    const char *other = launch_request_other_host(request);
    bool chosen = strcasecmp(spec->name, local_flavour.name) == 0;
    if (other && chosen)
        return fail(error, EXIT_USAGE,
                    "launcher local starts ranks on this host alone, but the job has %s\n"
                    "  remove `launcher` from the job; dlaunch then uses an mpirun or srun on PATH",
                    other);
    if (other)
        return fail(error, EXIT_INTERNAL,
                    "no launcher was found on PATH, and one is needed to reach %s\n"
                    "  install or load an MPI, or give the path of its mpirun with --launcher",
                    other);
    if (!request->layout)
        return launch_request_refuse(request, "engine", error);
    if (spec->args.count > 0)
        return fail(error, EXIT_USAGE,
                    "launcher.args has \"%s\", but launcher local takes none\n"
                    "  leave them out, or name the launcher that they are for",
                    spec->args.items[0]);
    /* The shim's path follows, and becomes $0. */
    strlist_add(&command->argv, "-c");
    strlist_addf(&command->argv,
                 "set -- 0; while [ $1 -lt %d ]; do " RANK_VARIABLE
                 "=$1 \"$0\" & set -- $(($1 + 1)); done; wait",
                 request->rank_count);
    return 0;
}

const struct flavour local_flavour = {
    .name = "local",
    .title = "dlaunch's local launcher",
    .fixed_program = "/bin/sh",
    .can_start = can_start,
    .build = build,
    .rank_variables = NAMES(RANK_VARIABLE),
    .identity_variables = NAMES(RANK_VARIABLE),
};
