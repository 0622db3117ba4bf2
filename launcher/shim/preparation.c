#include "shim/preparation.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/variables.h"
#include "hardware/binding.h"
#include "protocol/ports.h"
#include "util/env.h"
#include "util/text.h"

void preparation_init(struct preparation *preparation, const struct briefing *briefing, int rank)
{
    *preparation = (struct preparation){.briefing = briefing, .rank = rank, .held_ports = {-1, -1}};
    preparation->role = role_of_rank(briefing->roles, briefing->role_count, rank);
    preparation->env = strlist_copy(environ);
}

static int reserve_ports(struct preparation *preparation, struct report *report,
                         struct error *error)
{
    const struct briefing *briefing = preparation->briefing;
    struct port_range range = briefing->network.port_range;
    if (preparation->rank == 0 && !report->master_port) {
        report->master_port = briefing->network.master_port;
        preparation->held_ports[0] = port_reserve(&report->master_port, range, error);
        if (preparation->held_ports[0] < 0)
            return briefing->network.master_port
                       ? error_append(error, "\n  leave network.master_port out to get a free one")
                       : -1;
    }
    if (!briefing->port_for_each_rank)
        return 0;
    preparation->held_ports[1] = port_reserve(&report->port, range, error);
    return preparation->held_ports[1] < 0 ? -1 : 0;
}

static const char *users_setting(const struct preparation *preparation, const char *name)
{
    const char *value = env_get(&preparation->env, name);
    return preparation->briefing->follows_line && value && *value ? value : NULL;
}

int preparation_check_in(struct preparation *preparation, struct report *report,
                         struct error *error)
{
    const struct briefing *briefing = preparation->briefing;
    if (briefing->kind == LAUNCH_SURVEY)
        return 0;
    const char *port =
        briefing->network.master_port ? NULL : users_setting(preparation, "MASTER_PORT");
    if (port && !text_to_int(port, 1, UINT16_MAX, &report->master_port))
        return fail(error, EXIT_USAGE,
                    "MASTER_PORT=%s is not a port from 1 to 65535\n  unset it to get a free one",
                    port);
    report->master_addr = users_setting(preparation, "MASTER_ADDR");
    return reserve_ports(preparation, report, error);
}

/* What network.interface asks for wins over the caller's variables; a mere precaution does not. */
static void add_host_settings(struct strlist *env, const struct host_settings *settings,
                              const struct briefing *briefing)
{
    bool chosen = briefing->network.interface != NULL;
    if (chosen)
        collectives_use_interface(env, settings->interface);
    if (settings->name_is_unusable)
        collectives_avoid_host_name(env, settings->interface);
    if (chosen || settings->shared_address)
        mpi_confine_network(env, settings->interface, chosen);
    if (!settings->crowded)
        return;
    const struct mpi_kind *mpi = briefing->library ? briefing->library : briefing->flavour->library;
    if (mpi && mpi->yield_variable)
        env_set_default(env, mpi->yield_variable, "1");
}

int preparation_set_variables(struct preparation *preparation, const struct host_settings *settings,
                              const struct world *world, const struct seat *seat,
                              struct error *error)
{
    add_host_settings(&preparation->env, settings, preparation->briefing);
    return variables_add_rank(&preparation->env, &preparation->role->env, world, preparation->rank,
                              seat, error);
}

static int take_seat(const struct seat *seat, bool bind_memory, struct error *error)
{
    if (seat->cpus && binding_set_cpus(seat->cpus, error) < 0)
        return -1;
    return bind_memory && seat->numa ? binding_set_memory(seat->numa, error) : 0;
}

int enter_workdir(const struct role *role, struct error *error)
{
    if (chdir(role->workdir) == 0)
        return 0;
    return fail(error, EXIT_NOT_RUNNABLE,
                "cannot enter the working directory %s: %s\n"
                "  it must exist on every host; workdir chooses another",
                role->workdir, strerror(errno));
}

int preparation_complete(struct preparation *preparation, const struct host_settings *settings,
                         const struct world *world, const struct seat *seat, struct error *error)
{
    const struct briefing *briefing = preparation->briefing;
    const struct role *role = preparation->role;
    struct strlist *env = &preparation->env;
    if (take_seat(seat, briefing->bind_memory, error) < 0 || enter_workdir(role, error) < 0)
        return -1;
    umask((mode_t)briefing->file_mask);
    variables_add_callers(env, &briefing->forwarding);
    env_set(env, "PWD", role->workdir);
    env_set(env, "DLAUNCH_SCRATCH", preparation->scratch);
    struct rank_command *command = &preparation->command;
    command->limits = briefing->limits;
    command->in_image = briefing->container.image != NULL;
    command->looks_in_workdir = briefing->follows_line;
    if (preparation_set_variables(preparation, settings, world, seat, error) < 0 ||
        rank_command_resolve(command, role, env, error) < 0)
        return -1;
    return rank_command_wrap(command, &briefing->wrap, preparation->rank, env, error);
}
