#include "run/launch/command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launchers/default_hosts.h"
#include "run/launch/brief.h"
#include "schedulers/origin_gpus.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

static void list_nodes(const struct layout *layout, struct host_set *hosts)
{
    for (int node = 0; node < layout->node_count; node++)
        host_set_add(hosts, layout->nodes[node].host, layout->nodes[node].rank_count);
}

/* A launcher's policies get the slots that the user stated. Where the user stated none, they get
 * the counts of our own plan, since each flavour has another idea of how many slots a host has. */
static void list_candidates(const struct launch_spec *launch, struct host_set *hosts)
{
    const struct inventory *inventory = launch->inventory;
    const struct job *job = launch->context->job;
    AUTO_FREE int *planned = xcalloc((size_t)inventory->machine_count, sizeof(*planned));
    for (int node = 0; node < launch->layout->node_count; node++)
        planned[launch->layout->nodes[node].machine] = launch->layout->nodes[node].rank_count;
    for (int i = 0; i < inventory->machine_count; i++) {
        const struct host *host = &inventory->machines[i].host;
        bool stated = host->slots && !job->ranks_per_node && job->placement.map_by.kind != MAP_AUTO;
        if (stated || planned[i] > 0)
            host_set_add(hosts, host->name, stated ? host->slots : planned[i]);
    }
}

static int check_native(const struct launch_request *request, struct error *error)
{
    const struct job *job = request->job;
    for (int i = 0; i < job->role_count; i++)
        if (job->roles[i].cpus_per_rank == CPUS_AUTO ||
            job->roles[i].cpus_per_rank != job->roles[0].cpus_per_rank)
            return launch_request_refuse(request, "cpus_per_rank", error);
    return 0;
}

static int check_size(const struct launch_command *command, struct error *error)
{
    for (int i = 1; i < command->argv.count; i++)
        if (strlen(command->argv.items[i]) >= ENV_ENTRY_LIMIT)
            return fail(error, EXIT_USAGE,
                        "the launcher's argument after %s would be %zu KiB, and Linux allows %d\n"
                        "  use a block layout, or another launcher",
                        command->argv.items[i - 1], strlen(command->argv.items[i]) >> 10,
                        ENV_ENTRY_LIMIT >> 10);
    size_t size = 0;
    for (int i = 0; i < command->env.count; i++)
        size += strlen(command->env.items[i]) + 1 + sizeof(char *);
    size_t limit = (size_t)sysconf(_SC_ARG_MAX);
    if (size < limit)
        return 0;
    return fail(
        error, EXIT_USAGE,
        "the environment and the command take %zu KiB on their way through the launcher, and "
        "Linux allows %zu\n  unset large variables, or leave them out with forward_env",
        size >> 10, limit >> 10);
}

/* In the colon form, one for each role, since coupled MPI programs find their own by MPI_APPNUM. */
static int add_programs(const struct launch_spec *launch, const struct launch_request *request,
                        struct launch_command *command, struct error *error)
{
    const struct job *job = request->job;
    const struct flavour *flavour = request->launcher->flavour;
    bool by_role = launch->kind == LAUNCH_JOB && job->role_count > 1 && job->mpi;
    if (by_role && !flavour->add_program && request->library->calls & CALLS_GET_ATTR &&
        !job->launcher.allow_mismatch)
        return fail(
            error, EXIT_USAGE,
            "%s gives all %d roles the same MPI_APPNUM, and the program may read that attribute\n"
            "  use --launcher %s, or set launcher.allow_mismatch if the program does not read "
            "MPI_APPNUM",
            flavour->title, job->role_count,
            request->library->kind ? request->library->kind->launcher : "auto");
    by_role &= flavour->add_program != NULL;
    struct rank_range ranks = {0};
    for (int role = 0; role < (by_role ? job->role_count : 1); role++) {
        ranks = (struct rank_range){ranks.first + ranks.count,
                                    by_role ? job->roles[role].ranks : request->rank_count};
        if (role > 0)
            strlist_add(&command->argv, ":");
        if (flavour->add_program)
            flavour->add_program(request, ranks, command);
        if (role == 0)
            strlist_extend(&command->argv, job->launcher.args.items);
        strlist_add(&command->argv, launch->context->shim);
    }
    return 0;
}

static int build_from_layout(const struct launch_spec *launch, struct launch_request request,
                             struct strlist *exports, struct launch_command *command,
                             struct error *error)
{
    SCOPED(host_set) hosts = {0};
    if (launch->native)
        list_candidates(launch, &hosts);
    else
        list_nodes(launch->layout, &hosts);
    request.inventory = launch->inventory;
    request.layout = launch->native ? NULL : launch->layout;
    request.hosts = &hosts;
    request.rank_count = launch->layout->rank_count;
    allocation_mend_launcher_env(request.allocation, &command->env);
    if (request.allocation->stays_here && !command->flavour->scheduler)
        allocation_hide_scheduler(request.allocation, &command->env);
    default_hosts_hide(&command->env);
    if ((launch->native && check_native(&request, error) < 0) ||
        command->flavour->build(&request, command, error) < 0)
        return -1;
    /* Spawned processes have no shim that could give them this host's list. */
    if (!command->may_spawn)
        origin_gpus_hide(request.allocation, &command->env);
    launch_command_export_private(command, exports);
    return add_programs(launch, &request, command, error);
}

static void build_from_line(const struct line *line, struct launch_request request,
                            struct strlist *exports, struct launch_command *command)
{
    command->is_users_line = true;
    request.program = line->program;
    command->has_ranks_output = request.launcher_has_output = line->launcher_has_output;
    strlist_extend(&command->argv, line->command.argv.items);
    if (command->flavour->adapt_line)
        command->flavour->adapt_line(&request, command);
    launch_command_export_private(command, exports);
    launch_command_carry(command, exports);
}

int launch_build(const struct launch_spec *launch, struct launch_command *command,
                 struct error *error)
{
    const struct run_context *context = launch->context;
    SCOPED(strlist) exports = {0};
    strlist_extend(&command->env, context->env.items);
    brief_shims(launch, &command->env, &exports);
    command->flavour = context->launcher->flavour;
    command->may_spawn = launch->kind == LAUNCH_JOB && command->flavour->read_line &&
                         context->library.calls & CALLS_SPAWN;
    struct launch_request request = {.launcher = context->launcher,
                                     .job = context->job,
                                     .allocation = context->allocation,
                                     .library = &context->library,
                                     .exports = &exports,
                                     .shim = context->shim,
                                     .interface = context->interface,
                                     .address = context->address};
    strlist_add(&command->argv, context->launcher->path);
    if (context->line)
        build_from_line(context->line, request, &exports, command);
    else if (build_from_layout(launch, request, &exports, command, error) < 0)
        return -1;
    return check_size(command, error);
}

void launch_print(FILE *out, const struct launch_command *command)
{
    for (int i = 0; i < command->env.count; i++) {
        const char *entry = command->env.items[i];
        AUTO_FREE char *name = env_name(entry);
        const char *value = strchrnul(entry, '=') + 1;
        const char *inherited = getenv(name);
        if (strstr(name, BRIEFING_PREFIX) || (inherited && strcmp(inherited, value) == 0))
            continue;
        AUTO_FREE char *quoted = shell_quote(value);
        fprintf(out, "%s=%s ", name, quoted);
    }
    AUTO_FREE char *line = shell_join(&command->argv);
    fprintf(out, "%s\n", line);
    for (int i = 0; i < command->file_count; i++) {
        SCOPED(buffer) content = {0};
        file_read(command->files[i].path, SIZE_MAX, &content, &(struct error){0});
        SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&content), "\n");
        fprintf(out, "# %s holds:\n", command->files[i].path);
        for (int j = 0; j < lines.count; j++)
            fprintf(out, "#   %s\n", lines.items[j]);
    }
}
