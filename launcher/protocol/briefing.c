#include "protocol/briefing.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/messages.h"
#include "util/base64.h"
#include "util/env.h"

#define PROTOCOL_TEXT " with protocol " PROTOCOL_VERSION
#define VERSION_TEXT PACKAGE_VERSION PROTOCOL_TEXT
#define CHUNK_NAME BRIEFING_PREFIX "%d"

/* Under the kernel's limit for one variable. */
enum { CHUNK_SIZE = 100000 };

static void transfer_role(struct wire *wire, struct role *role)
{
    wire_optional_text(wire, &role->script);
    wire_strlist(wire, &role->args);
    wire_text(wire, &role->workdir);
    wire_strlist(wire, &role->env);
    wire_int(wire, &role->ranks, 0, RANK_LIMIT);
}

static void transfer_network(struct wire *wire, struct network_spec *network)
{
    wire_optional_text(wire, &network->interface);
    wire_int(wire, &network->master_port, 0, USHRT_MAX);
    wire_int(wire, &network->port_range.first, 0, USHRT_MAX);
    wire_int(wire, &network->port_range.last, 0, USHRT_MAX);
    wire_bool(wire, &network->hold_ports);
}

static void transfer_container(struct wire *wire, struct container_spec *container)
{
    wire_optional_text(wire, &container->image);
    wire_optional_text(wire, &container->runtime);
    wire_strlist(wire, &container->mounts);
    wire_strlist(wire, &container->args);
}

static void transfer_plugins(struct wire *wire, struct briefing *briefing)
{
    const char *flavour = briefing->flavour ? briefing->flavour->name : NULL;
    const char *library = briefing->library ? briefing->library->name : NULL;
    wire_borrowed_text(wire, &flavour);
    wire_borrowed_text(wire, &library);
    briefing->flavour = flavour ? flavour_named(flavour) : NULL;
    briefing->library = library ? mpi_kind_named(library) : NULL;
    wire->failed |= !briefing->flavour;
}

static void transfer(struct wire *wire, struct briefing *briefing)
{
    WIRE_ENUM(wire, &briefing->kind, LAUNCH_JOB, LAUNCH_CHECKUP);
    front_end_address_transfer(wire, &briefing->front_end);
    transfer_plugins(wire, briefing);
    wire_bool(wire, &briefing->uses_mpi);
    wire_bool(wire, &briefing->guard_mpi);
    wire_text(wire, &briefing->job_id);
    wire_text(wire, &briefing->job_name);
    wire_u64(wire, &briefing->scope.id);
    wire_bool(wire, &briefing->scope.is_one_users);
    wire_bool(wire, &briefing->may_take_anything);
    wire_int(wire, &briefing->restart_count, 0, INT_MAX);
    wire_int(wire, &briefing->rank_count, 0, RANK_LIMIT);
    WIRE_ARRAY(wire, briefing->roles, briefing->role_count, RANK_LIMIT);
    for (int i = 0; i < briefing->role_count; i++)
        transfer_role(wire, &briefing->roles[i]);
    forwarding_transfer(wire, &briefing->forwarding);
    wire_strlist(wire, &briefing->origin_gpu_lists);
    transfer_network(wire, &briefing->network);
    wire_strlist(wire, &briefing->host_setup);
    wire_strlist(wire, &briefing->host_cleanup);
    wire_double(wire, &briefing->host_setup_timeout);
    wire_bool(wire, &briefing->inherits_tmpdir);
    wire_optional_text(wire, &briefing->health_check.command);
    wire_double(wire, &briefing->health_check.timeout);
    transfer_container(wire, &briefing->container);
    for (int kind = 0; kind < LIMIT_COUNT; kind++)
        wire_u64(wire, &briefing->limits[kind]);
    wire_bool(wire, &briefing->may_restart);
    wire_bool(wire, &briefing->shed_binding);

    wire_bool(wire, &briefing->read_hardware);
    wire_bool(wire, &briefing->read_devices);
    wire_bool(wire, &briefing->port_for_each_rank);
    wire_bool(wire, &briefing->bind_memory);
    wire_bool(wire, &briefing->terminal[0]);
    wire_bool(wire, &briefing->terminal[1]);
    wire_bool(wire, &briefing->flush_lines);
    wire_int(wire, &briefing->stdin_rank, STDIN_NONE, RANK_LIMIT);
    wire_bool(wire, &briefing->attach);
    wire_bool(wire, &briefing->watch);
    wire_optional_text(wire, &briefing->wrap.ranks);
    wire_strlist(wire, &briefing->wrap.with);
    wire_strlist(wire, &briefing->progress_files);
    wire_int(wire, &briefing->window_rows, 0, USHRT_MAX);
    wire_int(wire, &briefing->window_columns, 0, USHRT_MAX);
    wire_int(wire, &briefing->file_mask, 0, 0777);
    wire_double(wire, &briefing->grace);
    wire_bool(wire, &briefing->follows_line);
    wire_bool(wire, &briefing->launcher_has_output);
    wire_bool(wire, &briefing->launcher_has_input);
    wire_double(wire, &briefing->front_end.host_timeout);
}

void briefing_export(struct briefing *briefing, struct strlist *env, struct strlist *names)
{
    SCOPED(buffer) bytes = {0};
    wire_borrowed_text(WIRE_TO(&bytes), &(const char *){VERSION_TEXT});
    transfer(WIRE_TO(&bytes), briefing);
    SCOPED(buffer) text = base64_encode(&bytes);
    for (int chunk = 0; (size_t)chunk * CHUNK_SIZE < text.length; chunk++) {
        AUTO_FREE char *name = xasprintf(CHUNK_NAME, chunk);
        env_setf(env, name, "%.*s", CHUNK_SIZE, text.data + (size_t)chunk * CHUNK_SIZE);
        strlist_add(names, name);
    }
}

bool briefing_is_present(void)
{
    return getenv(BRIEFING_PREFIX "0") != NULL;
}

static void take_chunks(struct buffer *text)
{
    for (int chunk = 0;; chunk++) {
        AUTO_FREE char *name = xasprintf(CHUNK_NAME, chunk);
        char *value = getenv(name);
        if (!value)
            return;
        buffer_add_text(text, value);
        unsetenv(name);
        explicit_bzero(value, strlen(value)); /* or /proc would still show it */
    }
}

int briefing_import(struct briefing *briefing, struct error *error)
{
    SCOPED(buffer) text = {0};
    take_chunks(&text);
    SCOPED(buffer) bytes = base64_decode(buffer_text(&text));
    struct wire in = WIRE_FROM(&bytes);
    const char *version;
    wire_borrowed_text(&in, &version);
    if (version && strcmp(strchrnul(version, ' '), PROTOCOL_TEXT) != 0)
        return fail(error, EXIT_INTERNAL,
                    "dlaunch-shim is version " VERSION_TEXT ", but dlaunch is %s\n"
                    "  install the same version on every host",
                    version);
    transfer(&in, briefing);
    if (in.failed)
        return fail(error, EXIT_INTERNAL,
                    "the launcher has damaged the DLAUNCH_BRIEFING variables");
    return 0;
}
