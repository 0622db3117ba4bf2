#include "sweep/host_runs.h"

#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "run/hosts/planning.h"
#include "run/job/run_job.h"
#include "run/prepare/launcher_choice.h"
#include "schedulers/grants.h"
#include "sweep/pool.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"
#include "util/siphash.h"

/* A connection, which belongs to a host once its agent has said hello. */
struct agent_link {
    struct host_runs *runs;
    struct channel *channel;
    struct host_run *host;
};

static int index_of(const struct host_run *host)
{
    return (int)(host - host->all->hosts);
}

static void take_out_of_pool(struct host_run *host)
{
    host->all->pool->machines[index_of(host)].hardware = NULL;
    host->all->pool_has_changed = true;
    host->answers_awaited = 0;
    for (int i = 0; i < host->all->link_count; i++) {
        struct agent_link *link = host->all->links[i];
        if (link->host == host && link->channel)
            channel_destroy(TAKE(link->channel));
    }
    host->agent = NULL;
    claims_clear(&host->others);
}

static bool on_hello(struct agent_link *link, struct wire *body)
{
    struct host_runs *runs = link->runs;
    struct agent_hello hello = {0};
    agent_hello_transfer(body, &hello);
    AUTO(hardware) *hardware = hardware_unpack(body);
    AUTO_BITMAP cpus = bitmap_parse(hello.cpus);
    AUTO_BITMAP gpus = bitmap_parse(hello.gpus);
    if (!hardware || !cpus || !hello.name || hello.host_index >= runs->pool->machine_count ||
        runs->hosts[hello.host_index].state != HOST_RUN_STARTING)
        return false;
    struct machine *machine = &runs->pool->machines[hello.host_index];
    const struct host *given = &runs->job->hosts.items[hello.host_index];
    machine->host.slots = given->slots;
    machine->host.cpus_per_slot = given->cpus_per_slot;
    machine_describe(machine, inventory_add_kind(runs->pool, TAKE(hardware)), cpus, gpus);
    struct host_run *host = &runs->hosts[hello.host_index];
    struct error error;
    if (grants_check(runs->job, runs->allocation, &(struct inventory){machine, 1, NULL, 0},
                     &error) < 0) {
        machine->hardware = NULL;
        host->state = HOST_RUN_ENDING;
        runs->host_ended(runs->owner, hello.host_index, &error);
        return false;
    }
    pool_settle_machine(machine, runs->sweep);
    link->host = host;
    host->state = HOST_RUN_READY;
    host->agent = link->channel;
    host->has_sweep = hello.has_sweep;
    host->sees_files = hello.sees_files;
    host->is_elsewhere = strcmp(hello.name, this_host_name()) != 0;
    host->answers_awaited = 1;
    runs->pool_has_changed = true;
    return true;
}

static void on_claims(struct host_run *host, struct wire *body)
{
    SCOPED(claims) reported = {0};
    claims_unpack(&reported, body);
    claims_clear(&host->others);
    host->answers_awaited--;
    FOR_EACH (claim, reported.items, reported.count)
        if (host->is_elsewhere)
            replace_text(&claims_add_copy(&host->others, claim)->host,
                         host->all->pool->machines[index_of(host)].host.name);
}

static bool on_message(void *owner, int type, struct wire *body)
{
    struct agent_link *link = owner;
    struct host_runs *runs = link->runs;
    if (!link->host)
        return type == AGENT_HELLO && on_hello(link, body);
    if (type == AGENT_CLAIMS) {
        on_claims(link->host, body);
        return true;
    }
    int variant = wire_get_int(body, 0, runs->sweep->count - 1);
    struct variant_outcome outcome = {0};
    variant_outcome_transfer(body, &outcome);
    if (type != AGENT_ENDED || body->failed)
        return false;
    runs->variant_ended(runs->owner, variant, &outcome);
    return true;
}

static void on_closed(void *owner, int reason)
{
    (void)reason;
    struct agent_link *link = owner;
    channel_destroy(TAKE(link->channel));
    if (!link->host || link->host->state != HOST_RUN_READY)
        return;
    link->host->state = HOST_RUN_ENDING;
    take_out_of_pool(link->host);
}

static void admit(void *owner, int fd, enum purpose purpose)
{
    static const struct channel_handlers handlers = {on_message, on_closed};
    (void)purpose;
    struct host_runs *runs = owner;
    if (fd < 0)
        return;
    struct agent_link *link = NEW(agent_link, .runs = runs);
    link->channel = channel_create(runs->loop, fd, &handlers, link);
    *ARRAY_ADD(runs->links, runs->link_count) = link;
}

/* The agent is the dlaunch beside the shim, since that one is known to be on every host. */
static void set_command(struct job *job, struct agent_orders *orders)
{
    AUTO_FREE char *shim = xstrdup_or_null(job->launcher.shim);
    AUTO_FREE char *program =
        shim ? path_join(dirname(shim), "dlaunch") : realpath("/proc/self/exe", NULL);
    AUTO_FREE char *encoded = agent_orders_encode(orders);
    strlist_clear(&job->roles->args);
    STRLIST_ADD(&job->roles->args, program ? program : "dlaunch", AGENT_OPTION);
    env_set(&job->roles->env, AGENT_ORDERS_VARIABLE, encoded);
    job->roles->gpus_per_rank = 0;
}

static int become_host_run(const void *context, int socket)
{
    const struct host_run *host = context;
    struct host_runs *runs = host->all;
    process_close_descriptors(socket);
    sigset_t waiting = signals_block((int[]){SIGUSR1, SIGUSR2, SIGPIPE, 0});
    sigprocmask(SIG_SETMASK, &waiting, NULL);
    struct job *job = runs->job;
    job->hosts = (struct host_set){&job->hosts.items[index_of(host)], 1};
    job->hosts.items->slots = 1;
    job->health_check = runs->sweep->shapes->job->health_check;
    job->output.label = "";
    runs->orders.host_index = index_of(host);
    set_command(job, &runs->orders);

    struct error error = {0};
    struct run_options options = {
        .began_at = clock_now(), .allocation = runs->allocation, .serves_sweep = true};
    int code = run_job(job, options, &error);
    error.exit_code = code < 0 ? error.exit_code : code;
    send(socket, &error, sizeof(error), MSG_NOSIGNAL);
    return error.exit_code;
}

void host_run_start(struct host_run *host)
{
    struct child_spec spec = {.name = "dlaunch's process for a host",
                              .function = become_host_run,
                              .context = host,
                              .streams = (int[]){CHILD_DEV_NULL, STDOUT_FILENO, STDERR_FILENO},
                              .socket_type = SOCK_SEQPACKET,
                              .grouping = CHILD_IN_NEW_SESSION,
                              .death_signal = SIGTERM};
    struct error error;
    host->state = child_start(&host->child, &spec, &error) < 0 ? HOST_RUN_OVER : HOST_RUN_STARTING;
    if (host->state == HOST_RUN_OVER)
        host->all->host_ended(host->all->owner, index_of(host), &error);
}

/* An agent is no MPI program, so the scheduler's own launcher will do, and leaves the least behind.
 */
static int choose_launcher(struct host_runs *runs, struct error *error)
{
    struct launcher_spec *spec = &runs->job->launcher;
    if (plan_is_only_here(runs->pool, runs->allocation)) {
        strlist_clear(&spec->args);
        replace_text(&spec->name, local_flavour.name);
    } else if (runs->allocation->scheduler == &slurm_scheduler && spec->args.count == 0 &&
               program_is_installed(srun_flavour.name, getenv("PATH"))) {
        replace_text(&spec->name, srun_flavour.name);
    }
    AUTO(launcher) *launcher =
        launcher_choose(spec, &(struct mpi_library){0}, runs->allocation, error);
    runs->takes_whole_hosts = launcher && launcher->flavour->takes_whole_hosts;
    return launcher ? 0 : -1;
}

static int open_listener(struct host_runs *runs, struct error *error)
{
    struct front_end_address *address = &runs->orders.sweep_address;
    *address = (struct front_end_address){.secret = {{random_u64(), random_u64()}},
                                          .host_timeout = runs->job->host_timeout};
    runs->listener =
        listener_create(runs->loop, &address->secret, runs->job->hosts.count, admit, runs, error);
    if (!runs->listener || plan_is_only_here(runs->pool, runs->allocation))
        return runs->listener ? 0 : -1;
    const char *chosen = runs->job->network.interface;
    SCOPED(interfaces) interfaces = interfaces_list(chosen);
    int count = chosen && interfaces.addresses.count > 0 ? 1 : interfaces.addresses.count;
    for (int i = 0; i < count; i++)
        strlist_add(&address->addresses, interfaces.addresses.items[i]);
    address->port = listener_open_to_network(runs->listener,
                                             chosen && count ? *interfaces.addresses.items : NULL,
                                             runs->job->network.port_range, error);
    return address->port < 0 ? -1 : 0;
}

int host_runs_start(struct host_runs *runs, struct error *error)
{
    runs->pool = inventory_create(&runs->job->hosts);
    runs->hosts = xcalloc((size_t)runs->pool->machine_count, sizeof(*runs->hosts));
    FOR_EACH (host, runs->hosts, runs->pool->machine_count)
        *host = (struct host_run){.all = runs, .state = HOST_RUN_OVER};
    if (choose_launcher(runs, error) < 0 || open_listener(runs, error) < 0)
        return -1;
    for (char **entry = environ; *entry; entry++)
        if (launcher_may_set_variable(*entry))
            strlist_add_owned(&runs->orders.launcher_variables, env_name(*entry));
    FOR_EACH (host, runs->hosts, runs->pool->machine_count)
        host_run_start(host);
    return 0;
}

void host_runs_reap(struct host_runs *runs)
{
    FOR_EACH (host, runs->hosts, runs->pool->machine_count) {
        if (host->state == HOST_RUN_OVER ||
            waitpid(host->child.pid, NULL, WNOHANG) != host->child.pid)
            continue;
        struct error why;
        if (recv(host->child.socket, &why, sizeof(why), MSG_DONTWAIT) != sizeof(why))
            fail(&why, EXIT_INTERNAL, "dlaunch's process for that host was killed");
        close_on_return(&host->child.socket);
        host->state = HOST_RUN_OVER;
        take_out_of_pool(host);
        runs->host_ended(runs->owner, index_of(host), &why);
    }
}

int host_runs_count(const struct host_runs *runs, int state)
{
    int count = 0;
    FOR_EACH (host, runs->hosts, runs->pool->machine_count)
        count += (int)host->state == state;
    return count;
}

void host_run_dismiss(struct host_run *host)
{
    if (host->state == HOST_RUN_STARTING)
        kill(host->child.pid, SIGTERM);
    if (host->state != HOST_RUN_OVER)
        host->state = HOST_RUN_ENDING;
    take_out_of_pool(host);
}

void host_runs_dismiss_all(struct host_runs *runs)
{
    listener_destroy(TAKE(runs->listener));
    for (int i = 0; i < runs->link_count; i++)
        channel_destroy(TAKE(runs->links[i]->channel));
    FOR_EACH (host, runs->hosts, runs->pool->machine_count)
        host_run_dismiss(host);
}

void host_runs_clear(struct host_runs *runs)
{
    if (!runs->pool)
        return;
    host_runs_dismiss_all(runs);
    FOR_EACH (host, runs->hosts, runs->pool->machine_count) {
        if (host->state == HOST_RUN_OVER)
            continue;
        child_kill(&host->child);
        close(host->child.socket);
    }
    for (int i = 0; i < runs->link_count; i++)
        free(runs->links[i]);
    free(runs->links);
    free(runs->hosts);
    inventory_destroy(TAKE(runs->pool));
    strlist_clear(&runs->orders.sweep_address.addresses);
    strlist_clear(&runs->orders.launcher_variables);
}

void host_run_start_variant(const struct host_run *host, int variant, const struct share *share)
{
    const struct machine *machine = share->inventory->machines;
    AUTO_FREE char *cpus = machine->given_cpus ? bitmap_text(machine->given_cpus) : NULL;
    AUTO_FREE char *gpus = machine->given_gpus ? bitmap_text(machine->given_gpus) : NULL;
    struct variant_start start = {
        variant, share->rank_count, share->is_unbound, machine->host, cpus, gpus};
    SCOPED(buffer) body = {0};
    variant_start_transfer(WIRE_TO(&body), &start);
    channel_send(host->agent, SWEEP_START, &body);
}

void host_run_signal(const struct host_run *host, int variant, int signal)
{
    SCOPED(buffer) body = {0};
    wire_put_int(&body, variant);
    wire_put_int(&body, signal);
    channel_send(host->agent, SWEEP_SIGNAL, &body);
}

void host_run_ask(struct host_run *host)
{
    host->answers_awaited += host->agent != NULL;
    channel_send(host->agent, SWEEP_ASK, NULL);
}
