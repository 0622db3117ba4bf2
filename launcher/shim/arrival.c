#include "shim/arrival.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "frameworks/framework.h"
#include "protocol/rlimits.h"
#include "schedulers/origin_gpus.h"
#include "util/address.h"
#include "util/text.h"

static int complete_for_line(struct briefing *briefing, char *const *program, struct error *error)
{
    const char *size_variable = briefing->flavour->size_variable;
    if (size_variable)
        text_to_int(getenv(size_variable), 1, RANK_LIMIT, &briefing->rank_count);
    if (briefing->rank_count == 0)
        return fail(error, EXIT_INTERNAL,
                    "the launcher does not tell its ranks how many they are\n  give each program "
                    "of the line an -n");
    briefing->guard_mpi &= briefing->rank_count > 1;
    briefing->port_for_each_rank &= briefing->rank_count <= ENDPOINT_LIMIT;
    rlimits_complete(briefing->limits);
    struct role *role = briefing->roles;
    strlist_extend(&role->args, program);
    free(role->workdir);
    role->workdir = get_current_dir_name();
    if (!role->workdir)
        return fail(error, EXIT_NOT_RUNNABLE, "cannot find the working directory: %s",
                    strerror(errno));
    return 0;
}

int arrival_read_briefing(struct briefing *briefing, char *const *program, struct error *error)
{
    if (program)
        launcher_restore_carried_variables();
    if (!briefing_is_present())
        return fail(
            error, EXIT_INTERNAL,
            "the launcher's line does not pass dlaunch's variables to the ranks\n"
            "  change the line to pass on all variables whose names contain " BRIEFING_PREFIX);
    if (briefing_import(briefing, error) < 0 ||
        (program && complete_for_line(briefing, program, error) < 0))
        return -1;
    launcher_drop_private_variables();
    /* A line's launcher has been given the lists, and passes on what it would without dlaunch. */
    if (!briefing->follows_line &&
        text_is_one_of(this_host_name(), NAMES(briefing->forwarding.origin)))
        origin_gpus_restore(&briefing->origin_gpu_lists);
    const char *const *name = briefing->flavour->rank_variables;
    while (name[1] && !getenv(*name))
        name++;
    int rank;
    if (!text_to_int(getenv(*name), 0, briefing->rank_count - 1, &rank))
        return fail(error, EXIT_INTERNAL, "the launcher did not set %s to one of the %d ranks",
                    *briefing->flavour->rank_variables, briefing->rank_count);
    return rank;
}
