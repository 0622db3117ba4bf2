/* The table of flavours, and what their plugins have in common. */
#include "launchers/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/address.h"
#include "util/env.h"
#include "util/file.h"

#define OWN_PREFIX "DLAUNCH_"
#define PRIVATE_LIST OWN_PREFIX "LAUNCHER_ONLY"

const struct flavour *const flavours[] = {
    &openmpi_flavour, &intelmpi_flavour, &mpich_flavour, &pals_flavour,
    &srun_flavour,    &flux_flavour,     &local_flavour, NULL,
};

const struct flavour *flavour_named(const char *name)
{
    for (const struct flavour *const *flavour = flavours; *flavour; flavour++)
        if (strcasecmp((*flavour)->name, name) == 0)
            return *flavour;
    return NULL;
}

const char *flavour_find_version(const struct flavour *flavour, const char *banner)
{
    if (!text_matches_any(banner, flavour->banners))
        return NULL;
    for (const char *const *label = flavour->version_labels; *label; label++)
        if (strstr(banner, *label))
            return text_after(banner, *label);
    return NULL;
}

enum notice_kind flavour_classify_notice(const struct flavour *flavour, const char *text)
{
    if (!flavour || text_matches_any(text, flavour->end_notices) ||
        text_contains_any(text, flavour->spawn_failures))
        return NOTICE_OF_END;
    bool is_blank = !text[strspn(text, " \t\r\n")];
    return is_blank || text_matches_any(text, flavour->noise) ? NOTICE_NOISE : NOTICE_FOR_USER;
}

bool flavour_explain_spawn(const struct flavour *flavour, const char *last_output,
                           struct error *error)
{
    if (!text_contains_any(last_output, NAMES("occurred in MPI_Comm_spawn", "_Comm_spawn: ")))
        return false;
    if (flavour->read_line)
        error_append(error, "\n  MPI_Comm_spawn failed: its program must be on every host, and the "
                            "MPI library built to spawn");
    else
        error_append(error,
                     "\n  %s cannot start processes for MPI_Comm_spawn: give the library's own "
                     "mpirun with --launcher",
                     flavour->title);
    return true;
}

const char *launch_command_add_file(struct launch_command *command, char *content)
{
    /* The file is in memory, so that nothing stays behind however dlaunch ends. */
    struct launch_file *file = ARRAY_ADD(command->files, command->file_count);
    file->fd = memfd_create("dlaunch", MFD_CLOEXEC);
    file->path = xasprintf("/proc/%d/fd/%d", getpid(), file->fd);
    write_fully(file->fd, content, strlen(content));
    free(content);
    return file->path;
}

void launch_command_set_private(struct launch_command *command, const char *name, const char *value)
{
    if (env_get(&command->env, name))
        return;
    const char *list = env_get(&command->env, PRIVATE_LIST);
    env_setf(&command->env, PRIVATE_LIST, "%s,%s", list ? list : PRIVATE_LIST, name);
    env_set(&command->env, name, value);
}

void launch_command_export_private(const struct launch_command *command, struct strlist *exports)
{
    if (env_get(&command->env, PRIVATE_LIST))
        strlist_add(exports, PRIVATE_LIST);
}

void launch_command_carry(struct launch_command *command, const struct strlist *exports)
{
    const char *prefix = command->flavour->carried_prefix;
    for (int i = 0; prefix && i < exports->count; i++) {
        const char *name = exports->items[i];
        if (!text_starts_with(name, OWN_PREFIX))
            continue;
        AUTO_FREE char *carried = xasprintf("%s%s", prefix, name);
        env_set(&command->env, carried, env_get(&command->env, name));
        env_unset(&command->env, name);
    }
}

void launcher_restore_carried_variables(void)
{
    SCOPED(strlist) env = strlist_copy(environ);
    for (const struct flavour *const *flavour = flavours; *flavour; flavour++) {
        const char *prefix = (*flavour)->carried_prefix;
        for (int i = 0; prefix && i < env.count; i++) {
            AUTO_FREE char *name = env_name(env.items[i]);
            bool is_carried = text_starts_with(name, prefix) &&
                              text_starts_with(name + strlen(prefix), OWN_PREFIX);
            char *value = is_carried ? getenv(name) : NULL;
            if (!value)
                continue;
            setenv(name + strlen(prefix), value, 1);
            unsetenv(name);
            explicit_bzero(value, strlen(value)); /* or /proc would still show the briefing */
        }
    }
}

void launcher_drop_private_variables(void)
{
    const char *list = getenv(PRIVATE_LIST);
    SCOPED(strlist) names = strlist_of_pieces(list ? list : "", ",");
    for (int i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
}

void launch_command_repeat_option(struct launch_command *command,
                                  const struct launch_request *request, const char *option,
                                  int value_count)
{
    const struct strlist *args = &request->job->launcher.args;
    for (int i = 0; i + value_count < args->count; i++)
        for (int word = 0; strcmp(args->items[i], option) == 0 && word <= value_count; word++)
            strlist_add(&command->argv, args->items[i + word]);
}

void launch_command_clear(struct launch_command *command)
{
    strlist_clear(&command->argv);
    strlist_clear(&command->env);
    for (int i = 0; i < command->file_count; i++) {
        close(command->files[i].fd);
        free(command->files[i].path);
    }
    free(command->files);
    *command = (struct launch_command){0};
}

int launch_request_refuse(const struct launch_request *request, const char *key,
                          struct error *error)
{
    return fail(error, EXIT_USAGE,
                "%s %s cannot express this placement.%s\n"
                "  leave out --native (placement.engine: launcher), and dlaunch places the ranks",
                request->launcher->flavour->title, request->launcher->version, key);
}

int launch_request_cpus(const struct launch_request *request)
{
    return request->job->roles[0].cpus_per_rank;
}

const char *launch_request_other_host(const struct launch_request *request)
{
    for (int i = 0; i < request->hosts->count; i++)
        if (!is_this_host(request->hosts->items[i].name))
            return request->hosts->items[i].name;
    return NULL;
}

int *launch_request_order_hosts(const struct launch_request *request, struct host_set *ordered)
{
    const struct host_set *nodes = request->hosts;
    const struct host_set *order =
        request->allocation->scheduler ? &request->allocation->hosts : nodes;
    int *position_of_node = xcalloc((size_t)nodes->count, sizeof(int));
    for (int i = 0; i < order->count; i++) {
        for (int node = 0; node < nodes->count; node++) {
            if (host_names_match(order->items[i].name, nodes->items[node].name)) {
                position_of_node[node] = ordered->count;
                host_set_add(ordered, nodes->items[node].name, nodes->items[node].slots);
            }
        }
    }
    return position_of_node;
}

bool launch_request_in_allocation_order(const struct launch_request *request)
{
    const struct host_set *all = &request->allocation->hosts;
    const struct host_set *used = request->hosts;
    int matched = 0;
    for (int i = 0; i < all->count && matched < used->count; i++)
        matched += host_names_match(all->items[i].name, used->items[matched].name);
    return matched == used->count;
}

bool launcher_may_set_variable(const char *entry)
{
    for (int i = 0; flavours[i]; i++)
        if (env_matches(entry, flavours[i]->own_variables))
            return true;
    return false;
}
