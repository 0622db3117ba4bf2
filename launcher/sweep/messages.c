#include "sweep/messages.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "protocol/messages.h"
#include "util/base64.h"
#include "util/env.h"
#include "util/hostlist.h"

static void transfer_fixed_text(struct wire *wire, char *text, size_t size)
{
    const char *borrowed = text;
    wire_borrowed_text(wire, &borrowed);
    if (!wire->out)
        snprintf(text, size, "%s", borrowed ? borrowed : "");
}

static void transfer_setting(struct wire *wire, struct sweep_setting *setting)
{
    wire_text(wire, &setting->id);
    wire_text(wire, &setting->name);
    wire_text(wire, &setting->host);
    wire_optional_text(wire, &setting->folder);
    wire_optional_text(wire, &setting->job_file);
    wire_optional_text(wire, &setting->interface);
    wire_u64(wire, &setting->scope.id);
    wire_bool(wire, &setting->scope.is_one_users);
    wire_int(wire, &setting->warn_signal, 0, NSIG);
    wire_bool(wire, &setting->has_run_setup);
    wire_strlist(wire, &setting->setup_exports);
    wire_optional_text(wire, &setting->snapshot.root);
    wire_optional_text(wire, &setting->snapshot.mirror);
    wire_optional_text(wire, &setting->snapshot.alias);
    transfer_fixed_text(wire, setting->revision.commit, sizeof(setting->revision.commit));
    wire_bool(wire, &setting->revision.is_clean);
    wire_bool(wire, &setting->report_bindings);
    wire_bool(wire, &setting->has_progress_line);
    wire_bool(wire, &setting->wipes_stdout_too);
    wire_bool(wire, &setting->keeps_stdout_clear);
}

static void transfer_orders(struct wire *wire, struct agent_orders *orders)
{
    front_end_address_transfer(wire, &orders->sweep_address);
    wire_double(wire, &orders->sweep_address.host_timeout);
    wire_int(wire, &orders->host_index, 0, HOST_LIMIT);
    transfer_setting(wire, &orders->setting);
    wire_optional_text(wire, &orders->text);
    wire_text(wire, &orders->shared_folder);
    wire_u64(wire, &orders->inode);
    wire_strlist(wire, &orders->launcher_variables);
}

bool agent_orders_can_hold(const char *text)
{
    return strlen(text) < ENV_ENTRY_LIMIT / 2;
}

char *agent_orders_encode(struct agent_orders *orders)
{
    SCOPED(buffer) bytes = {0};
    wire_borrowed_text(WIRE_TO(&bytes), &(const char *){PACKAGE_VERSION " " PROTOCOL_VERSION});
    transfer_orders(WIRE_TO(&bytes), orders);
    struct buffer text = base64_encode(&bytes);
    return buffer_take(&text);
}

int agent_orders_decode(struct agent_orders *orders, const char *text, struct error *error)
{
    SCOPED(buffer) bytes = base64_decode(text);
    struct wire in = WIRE_FROM(&bytes);
    const char *version;
    wire_borrowed_text(&in, &version);
    if (version && strcmp(version, PACKAGE_VERSION " " PROTOCOL_VERSION) == 0)
        transfer_orders(&in, orders);
    if (orders->shared_folder && !in.failed)
        return 0;
    return fail(error, EXIT_INTERNAL,
                "this dlaunch cannot read the sweep's orders\n"
                "  install the same version on every host");
}

void agent_hello_transfer(struct wire *wire, struct agent_hello *hello)
{
    wire_int(wire, &hello->host_index, 0, HOST_LIMIT);
    wire_borrowed_text(wire, &hello->name);
    wire_bool(wire, &hello->has_sweep);
    wire_bool(wire, &hello->sees_files);
    wire_borrowed_text(wire, &hello->cpus);
    wire_borrowed_text(wire, &hello->gpus);
}

void variant_start_transfer(struct wire *wire, struct variant_start *start)
{
    wire_int(wire, &start->variant, 0, VARIANT_LIMIT);
    wire_int(wire, &start->rank_count, 1, RANK_LIMIT);
    wire_bool(wire, &start->is_unbound);
    wire_int(wire, &start->host.slots, 0, SLOT_LIMIT);
    wire_int(wire, &start->host.granted_cpus, 0, INT_MAX);
    wire_int(wire, &start->host.cpus_per_slot, 0, INT_MAX);
    wire_borrowed_text(wire, &start->cpus);
    wire_borrowed_text(wire, &start->gpus);
}

void variant_outcome_transfer(struct wire *wire, struct variant_outcome *outcome)
{
    wire_int(wire, &outcome->exit_code, 0, UCHAR_MAX);
    wire_bool(wire, &outcome->was_stopped);
    wire_int(wire, &outcome->warning, 0, NSIG);
    wire_bool(wire, &outcome->has_saved);
    transfer_fixed_text(wire, outcome->result, sizeof(outcome->result));
    transfer_fixed_text(wire, outcome->cause, sizeof(outcome->cause));
}
