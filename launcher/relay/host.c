#include "relay/host.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/variables.h"
#include "hardware/discovery.h"
#include "protocol/rlimits.h"
#include "util/env.h"
#include "util/process.h"
#include "util/siphash.h"
#include "util/text.h"

void host_restore_paths(struct strlist *env, const struct briefing *briefing)
{
    const char *const *paths = NAMES("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD");
    SCOPED(strlist) hosts = strlist_copy(environ);
    variables_add_callers(&hosts, &briefing->forwarding);
    env_unset_matching(env, paths);
    for (int i = 0; i < hosts.count; i++)
        if (env_matches(hosts.items[i], paths))
            env_put(env, hosts.items[i]);
}

struct strlist host_environment(const struct briefing *briefing, const struct role *role,
                                const struct strlist *own)
{
    struct strlist env = strlist_copy(environ);
    variables_add_callers(&env, &briefing->forwarding);
    /* The inherited identity belongs to the rank whose shim started the relay. An MPI program that
     * saw it would try to join the job as that rank. */
    forwarding_drop_identity(&env);
    env_set(&env, "DLAUNCH_JOB_ID", briefing->job_id);
    env_setf(&env, "DLAUNCH_RESTART_COUNT", "%d", briefing->restart_count);
    for (int i = 0; own && i < own->count; i++)
        env_put(&env, own->items[i]);
    variables_add_guess(&env, &role->env);
    if (briefing->container.image)
        host_restore_paths(&env, briefing);
    return env;
}

void host_enter_workdir(struct strlist *env, const struct briefing *briefing)
{
    if (chdir(briefing->roles->workdir) == 0)
        env_set(env, "PWD", briefing->roles->workdir);
}

struct strlist host_enter(const struct briefing *briefing, const struct strlist *own)
{
    struct strlist env = host_environment(briefing, briefing->roles, own);
    host_enter_workdir(&env, briefing);
    umask((mode_t)briefing->file_mask);
    return env;
}

static void describe_hardware(struct host_report *host, struct buffer *hardware,
                              const struct briefing *briefing)
{
    SCOPED(strlist) env = strlist_copy(environ);
    variables_add_callers(&env, &briefing->forwarding);
    SCOPED(discovery) found = {0};
    struct error error;
    if (discover_this_host(&found, briefing->read_devices, &env, &error) < 0) {
        host->problem = xstrdup(error.text);
        return;
    }
    hardware_pack(found.hardware, hardware);
    host->hardware_hash =
        siphash(briefing->front_end.secret.key, hardware->data, hardware->length) | 1;
    hwloc_bitmap_list_asprintf(&host->allowed_gpus, found.allowed_gpus);
}

void host_describe(struct host_report *host, struct buffer *hardware,
                   const struct briefing *briefing, int control)
{
    const char *interface = briefing->network.interface;
    host->name = xstrdup(this_host_name());
    host->interfaces = interfaces_list(NULL);
    SCOPED(interfaces) chosen = interfaces_list(interface);
    if (!interface)
        host->address = address_of_socket(control);
    else if (chosen.addresses.count > 0)
        host->address = xstrdup(chosen.addresses.items[0]);
    else
        host->problem = interfaces_explain_lack(interface);
    if (briefing->front_end.addresses.count > 0)
        host->name_is_unusable = host_name_is_unusable(host->name);
    if (briefing->kind != LAUNCH_SURVEY)
        rlimits_describe_shortfall(briefing->limits, &host->warnings);
    if (briefing->read_hardware && !briefing->follows_line && !host->problem)
        describe_hardware(host, hardware, briefing);
}

void host_report_claims(struct ledger *ledger, const struct briefing *briefing,
                        struct channel *front_end)
{
    SCOPED(claims) others = {0};
    SCOPED(claims) own = {0};
    claims_add(&own, briefing->job_id, briefing->job_name, this_host_name())->is_provisional = true;
    AUTO_CLOSE int lock = ledger_lock();
    ledger_read_here(ledger, &others);
    if (briefing->may_take_anything)
        ledger_hold(ledger, &own);
    SCOPED(buffer) body = {0};
    claims_pack(&others, &body);
    channel_send(front_end, MESSAGE_CLAIMS, &body);
}

void host_hold_claims(struct ledger *ledger, struct wire *message)
{
    SCOPED(claims) own = {0};
    claims_unpack(&own, message);
    FOR_EACH (claim, own.items, own.count)
        replace_text(&claim->host, this_host_name());
    AUTO_CLOSE int lock = ledger_lock();
    ledger_hold(ledger, &own);
}

static bool is_rank_with(const struct process *process, const void *entry)
{
    return proc_has_variable(process->pid, entry) && proc_has_variable(process->pid, "LOCAL_RANK=");
}

void host_sweep_strays(const char *scratch)
{
    AUTO_FREE char *entry = xasprintf("DLAUNCH_SCRATCH=%s", scratch);
    process_kill_all(is_rank_with, entry);
}
