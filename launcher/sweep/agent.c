#include "sweep/agent.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/forwarding.h"
#include "hardware/binding.h"
#include "hardware/bitmap.h"
#include "hardware/discovery.h"
#include "launchers/launcher.h"
#include "protocol/channel.h"
#include "sharing/ledger.h"
#include "sweep/messages.h"
#include "sweep/record.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/net.h"
#include "util/process.h"

struct agent {
    struct agent_orders orders;
    struct allocation allocation;
    struct discovery host;
    struct runner runner;
    struct channel *sweep; /* NULL once it has hung up */
    struct watch signals;
};

/* Whatever told this process that it is a rank would mislead the variants' own launchers. */
static void forget_being_a_rank(const struct agent_orders *orders)
{
    SCOPED(strlist) before = strlist_copy(environ);
    SCOPED(strlist) kept = strlist_copy(environ);
    forwarding_drop_identity(&kept);
    for (int i = 0; i < before.count; i++) {
        AUTO_FREE char *name = env_name(before.items[i]);
        bool is_launchers =
            launcher_may_set_variable(name) && strlist_find(&orders->launcher_variables, name) < 0;
        if (is_launchers || !env_get(&kept, name))
            unsetenv(name);
    }
    unsetenv("DLAUNCH_SCRATCH");
}

static int read_orders(struct agent *agent, struct error *error)
{
    char *text = getenv(AGENT_ORDERS_VARIABLE);
    if (!text)
        return fail(error, EXIT_USAGE, AGENT_OPTION " is only for a sweep's own use");
    if (agent_orders_decode(&agent->orders, text, error) < 0)
        return -1;
    unsetenv(AGENT_ORDERS_VARIABLE);
    explicit_bzero(text, strlen(text)); /* or /proc would still show it */
    forget_being_a_rank(&agent->orders);
    return 0;
}

static int look_at_host(struct agent *agent, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    allocation_identify(&agent->allocation, &env);
    allocation_stay_here(&agent->allocation, &(struct host){.name = (char *)this_host_name()});
    agent->allocation.warn_signal = agent->orders.setting.warn_signal;
    if (discover_this_host(&agent->host, true, &env, error) < 0)
        return -1;
    AUTO_FREE char *list = binding_current_cpus();
    AUTO_BITMAP own = bitmap_parse(list);
    hwloc_bitmap_and(agent->host.allowed_cpus, agent->host.allowed_cpus, own);
    return 0;
}

static void report_claims(const struct agent *agent)
{
    SCOPED(claims) others = {0};
    AUTO_CLOSE int lock = ledger_lock();
    ledger_read_here(&(struct ledger){.scope = agent->orders.setting.scope}, &others);
    SCOPED(buffer) body = {0};
    claims_pack(&others, &body);
    channel_send(agent->sweep, AGENT_CLAIMS, &body);
}

static void say_hello(const struct agent *agent)
{
    AUTO_FREE char *cpus = bitmap_text(agent->host.allowed_cpus);
    AUTO_FREE char *gpus = bitmap_text(agent->host.allowed_gpus);
    struct stat folder;
    struct agent_hello hello = {.host_index = agent->orders.host_index,
                                .name = this_host_name(),
                                .has_sweep = agent->runner.sweep != NULL,
                                .sees_files = stat(agent->orders.shared_folder, &folder) == 0 &&
                                              folder.st_ino == agent->orders.inode,
                                .cpus = cpus,
                                .gpus = gpus};
    SCOPED(buffer) body = {0};
    agent_hello_transfer(WIRE_TO(&body), &hello);
    hardware_pack(agent->host.hardware, &body);
    channel_send(agent->sweep, AGENT_HELLO, &body);
    report_claims(agent);
}

static hwloc_bitmap_t read_given(const char *list)
{
    hwloc_bitmap_t set = bitmap_parse(list);
    return set || !list ? set : hwloc_bitmap_alloc();
}

static bool start_variant(struct agent *agent, struct wire *body)
{
    struct variant_start start = {0};
    variant_start_transfer(body, &start);
    if (body->failed || !agent->runner.sweep || start.variant >= agent->runner.sweep->count)
        return false;
    start.host.name = agent->allocation.hosts.items->name;
    AUTO(share) *share = NEW(share, inventory_create(&(struct host_set){&start.host, 1}),
                             start.rank_count, start.is_unbound);
    struct machine *machine = share->inventory->machines;
    machine->given_cpus = read_given(start.cpus);
    machine->given_gpus = read_given(start.gpus);
    machine_describe(machine, agent->host.hardware, agent->host.allowed_cpus,
                     agent->host.allowed_gpus);
    runner_start(&agent->runner, start.variant, share);
    return true;
}

static bool on_message(void *owner, int type, struct wire *body)
{
    struct agent *agent = owner;
    if (type == SWEEP_START)
        return start_variant(agent, body);
    if (type == SWEEP_SIGNAL) {
        int variant = wire_get_int(body, 0, VARIANT_LIMIT);
        runner_signal(&agent->runner, variant, wire_get_int(body, 0, NSIG));
    } else if (type == SWEEP_ASK) {
        report_claims(agent);
    }
    return true;
}

static void on_closed(void *owner, int reason)
{
    (void)reason;
    channel_destroy(TAKE(((struct agent *)owner)->sweep));
}

static void on_variant_ended(void *owner, int variant, const struct variant_outcome *outcome)
{
    SCOPED(buffer) body = {0};
    wire_put_int(&body, variant);
    variant_outcome_transfer(WIRE_TO(&body), (struct variant_outcome *)outcome);
    channel_send(((struct agent *)owner)->sweep, AGENT_ENDED, &body);
}

/* Only the sweep says when the variants are to stop. A scheduler signals them itself. */
static void on_signal(void *owner)
{
    struct agent *agent = owner;
    while (signals_next(agent->signals.fd))
        continue;
    runner_reap(&agent->runner);
}

int agent_run(struct error *error)
{
    static const struct channel_handlers handlers = {on_message, on_closed};
    static struct agent agent; /* lives as long as the process */
    int signals = signals_watch(
        (int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, 0});
    if (read_orders(&agent, error) < 0 || look_at_host(&agent, error) < 0)
        return -1;
    const struct agent_orders *orders = &agent.orders;
    struct error unreadable; /* the sweep then starts this host's variants itself */
    agent.runner = (struct runner){
        .sweep = orders->text             ? sweep_from_text(orders->text, &unreadable)
                 : orders->setting.folder ? record_load_sweep(orders->setting.folder, &unreadable)
                                          : NULL,
        .setting = &orders->setting,
        .allocation = &agent.allocation,
        .ended = on_variant_ended,
        .owner = &agent};
    int fd = dial_front_end(&orders->sweep_address, PURPOSE_CONTROL, error);
    if (fd < 0)
        return -1;
    net_keep_alive(fd, orders->sweep_address.host_timeout);
    process_raise_file_limit();
    AUTO(loop) *loop = loop_create();
    loop_add(loop, &agent.signals, signals, on_signal, &agent);
    agent.sweep = channel_create(loop, fd, &handlers, &agent);
    say_hello(&agent);
    while (agent.sweep)
        loop_turn(loop, NEVER);
    /* If any variant is left, the sweep has been lost, and may soon run that variant elsewhere. */
    runner_clear(&agent.runner);
    return 0;
}
