#include "shim/supervisor.h"

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "hardware/binding.h"
#include "probe/probed_rank.h"
#include "relay/relay.h"
#include "shim/arrival.h"
#include "shim/checkup.h"
#include "shim/container.h"
#include "shim/descendants.h"
#include "shim/mpi_guard.h"
#include "shim/preparation.h"
#include "shim/streams.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/process.h"
#include "util/program.h"
#include "util/pump.h"
#include "watch/watcher.h"

/* Sent by the kernel when the launcher's process above this one ends. */
#define SIGNAL_PARENT_DIED SIGRTMIN

enum { CPU_SETS = 8 }; /* enough for the kernel's limit of 8,192 CPUs */

struct supervisor {
    struct briefing briefing;
    struct preparation preparation;
    struct descendants descendants;
    struct watcher watcher;
    struct loop *loop;
    struct channel *relay; /* NULL once lost */
    struct watch signals;
    pid_t parent;
    int streams[3];
    struct copies *copies;    /* of the output, if the launcher is to have it */
    struct pump *input;       /* for a rank that reads dlaunch's stdin */
    struct buffer world;      /* as it came, until the seat follows */
    bool relies_on_scheduler; /* to have sent the program its signal to stop */
    bool released;
    bool abandoned; /* `trouble` says why */
    struct error trouble;
};

static void tell(struct supervisor *self, struct report report)
{
    report.rank = self->preparation.rank;
    report_send(self->relay, report);
}

static void refuse(struct supervisor *self, const struct error *error)
{
    tell(self,
         (struct report){.kind = REPORT_REFUSED, .number = error->exit_code, .text = error->text});
}

/* The front-end knows nothing of a line's ranks until their shims tell it. */
static int probe(struct supervisor *self, struct error *error)
{
    const struct briefing *briefing = &self->briefing;
    const char *host =
        env_get(&self->preparation.env,
                briefing->flavour->host_variable ? briefing->flavour->host_variable : "");
    SCOPED(probed_rank)
    probed = {self->preparation.rank, briefing->rank_count,
              .host = xstrdup(host ? host : this_host_name())};
    int status =
        briefing->read_hardware ? probed_rank_take(&probed, &self->preparation.env, error) : 0;
    SCOPED(buffer) body = {0};
    probed_rank_transfer(WIRE_TO(&body), &probed);
    channel_send(self->relay, MESSAGE_PROBED, &body);
    return status;
}

/* A launcher's own process is not bound. */
static bool is_bound_by_launcher(pid_t launcher)
{
    cpu_set_t own[CPU_SETS], launchers[CPU_SETS];
    return sched_getaffinity(0, sizeof(own), own) == 0 &&
           sched_getaffinity(launcher, sizeof(launchers), launchers) == 0 &&
           !CPU_EQUAL_S(sizeof(own), own, launchers);
}

static void check_in(struct supervisor *self)
{
    AUTO_FREE char *cpus = binding_current_cpus();
    struct report report = {
        .kind = REPORT_CHECKED_IN, .text = cpus, .number = is_bound_by_launcher(self->parent)};
    struct error error;
    if ((self->briefing.follows_line && probe(self, &error) < 0) ||
        preparation_check_in(&self->preparation, &report, &error) < 0) {
        refuse(self, &error);
        return;
    }
    /* The other hosts will try this port. The kernel completes their connections up to the backlog,
     * so none needs to be accepted. */
    if (self->briefing.kind == LAUNCH_CHECKUP)
        listen(self->preparation.held_ports[1], INT_MAX);
    tell(self, report);
}

static void on_wrong_mpi(void *owner, const struct error *error)
{
    struct supervisor *self = owner;
    refuse(self, error);
    descendants_stop(&self->descendants, SIGKILL);
}

static int prepare(struct supervisor *self, const struct host_settings *settings,
                   const struct world *world, const struct seat *seat, struct error *error)
{
    struct preparation *preparation = &self->preparation;
    if (preparation_complete(preparation, settings, world, seat, error) < 0)
        return -1;
    mpi_guard_install(&self->briefing, &preparation->env, self->loop, on_wrong_mpi, self);
    /* The container comes last, because its script copies the variables as they are now. */
    return preparation->command.in_image ? container_enclose(preparation, error) : 0;
}

/* With nested parallel regions the variable is a list, and the outermost count comes first. */
static int stated_threads(const struct strlist *env)
{
    const char *text = env_get(env, "OMP_NUM_THREADS");
    long threads = text ? strtol(text, NULL, 10) : 0;
    return threads > 0 && threads <= INT_MAX ? (int)threads : 0;
}

static bool get_ready(struct supervisor *self, struct wire *seat_message)
{
    struct wire world_message = WIRE_FROM(&self->world);
    struct host_settings settings;
    host_settings_transfer(&world_message, &settings);
    AUTO(world) *world = world_unpack(&world_message);
    struct seat seat = {0};
    int rank = -1;
    seat_transfer(seat_message, &rank, &seat);
    if (!world || seat_message->failed || rank != self->preparation.rank ||
        !self->preparation.scratch)
        return false;

    struct error error;
    if (prepare(self, &settings, world, &seat, &error) < 0)
        refuse(self, &error);
    else
        tell(self, (struct report){.kind = REPORT_READY,
                                   .number = stated_threads(&self->preparation.env)});
    buffer_clear(&self->world);
    return true;
}

static bool answer_checkup(struct supervisor *self, struct wire *request)
{
    if (self->briefing.kind != LAUNCH_CHECKUP)
        return false;
    AUTO_FREE char *findings = checkup_run(&self->briefing, request, channel_fd(self->relay));
    tell(self, (struct report){.kind = REPORT_READY, .text = findings});
    return true;
}

static bool start(struct supervisor *self)
{
    struct preparation *preparation = &self->preparation;
    if (!preparation->command.path)
        return false;
    if (!self->briefing.network.hold_ports) {
        close_on_return(&preparation->held_ports[0]);
        close_on_return(&preparation->held_ports[1]);
    }
    struct error error;
    double began_at = clock_now();
    pid_t child = descendants_start(&self->descendants, &preparation->command, &preparation->env,
                                    self->streams, &error);
    for (int i = 0; i < 3; i++)
        close_on_return(&self->streams[i]);
    bool is_heard = child < 0 || copies_start(self->copies, &error) == 0;
    /* The shim stays for as long as the program runs, so it gives back what it no longer needs. */
    strlist_clear(&preparation->env);
    rank_command_clear(&preparation->command);
    malloc_trim(0);
    if (child < 0) {
        refuse(self, &error);
        tell(self, (struct report){.kind = REPORT_GONE});
    } else {
        tell(self, (struct report){.kind = REPORT_STARTED, .number = child});
        if (self->briefing.watch)
            self->watcher =
                (struct watcher){.loop = self->loop, .relay = &self->relay, .began_at = began_at};
    }
    if (!is_heard)
        refuse(self, &error);
    return true;
}

static void stop_relying_on_scheduler(struct supervisor *self)
{
    if (self->relies_on_scheduler)
        self->relies_on_scheduler = self->descendants.signalled = false;
}

static void abandon(struct supervisor *self, const char *reason)
{
    if (!self->abandoned)
        fail(&self->trouble, EXIT_INTERNAL, "%s", reason);
    self->abandoned = true;
    stop_relying_on_scheduler(self);
    descendants_stop(&self->descendants, SIGTERM);
}

static bool on_message(void *owner, int type, struct wire *body)
{
    struct supervisor *self = owner;
    const char *reason;
    switch (type) {
    case MESSAGE_WORLD:
        buffer_add(&self->world, body->data, body->length);
        return true;
    case MESSAGE_SCRATCH:
        wire_text(body, &self->preparation.scratch);
        return true;
    case MESSAGE_SEAT:
        return get_ready(self, body);
    case MESSAGE_CHECKUP:
        return answer_checkup(self, body);
    case MESSAGE_START:
        self->preparation.command.tracer = wire_get_int(body, 0, INT_MAX);
        return start(self);
    case MESSAGE_SIGNAL:
        descendants_warn(&self->descendants, wire_get_int(body, 0, NSIG));
        return true;
    case MESSAGE_STOP:
        descendants_ask_to_stop(&self->descendants, wire_get_int(body, 0, NSIG));
        return true;
    case MESSAGE_PROGRAMS_MISSED:
        stop_relying_on_scheduler(self);
        return true;
    case MESSAGE_RELEASE:
        self->released = true;
        return true;
    case MESSAGE_DISMISS:
        wire_borrowed_text(body, &reason);
        abandon(self, reason ? reason : "");
        return true;
    default:
        return false;
    }
}

static void on_relay_closed(void *owner, int reason)
{
    (void)reason;
    struct supervisor *self = owner;
    channel_destroy(TAKE(self->relay));
    abandon(self, "lost the connection to dlaunch-relay, dlaunch's helper process on this host");
    /* The launcher may kill this shim at any moment, and no relay is left to sweep up after it. */
    descendants_stop(&self->descendants, SIGKILL);
}

/* The name of the scheduler's daemon if that is the sender, else NULL. Where /proc hides other
 * users' processes, a sender that is root is taken for it. */
static const char *scheduler_daemon_of(struct signal_sender sender)
{
    struct process process = proc_read(sender.pid);
    bool is_hidden_root = !process.state && sender.pid > 0 && sender.user == 0 && getuid() != 0;
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++) {
        const char *daemon = (*scheduler)->signalling_daemon;
        if (daemon && (is_hidden_root || strcmp(process.name, daemon) == 0))
            return daemon;
    }
    return NULL;
}

/* On some clusters the scheduler's daemon signals the program as well as the shim. A second signal
 * could cut the program's save short, so the shim sends none until the front-end has found out
 * whether this is such a cluster. Every TERM is treated so: a launcher may pass on a TERM of its
 * own at the same moment, and the kernel then merges it with the daemon's. */
static void on_call_to_stop(struct supervisor *self, int signal, struct signal_sender sender)
{
    const char *daemon = scheduler_daemon_of(sender);
    struct descendants *program = &self->descendants;
    bool is_running = program->rank.leader > 0 && !program->exited;
    if (is_running && !program->signalled && (daemon || signal == SIGTERM))
        self->relies_on_scheduler = program->signalled = true;
    program->stopping |= is_running && daemon;
    tell(self, (struct report){.kind = REPORT_SIGNALLED, .number = signal, .text = daemon});
}

/* A USR1 or USR2 from the scheduler's daemon also arrives by way of the front-end, so it is not
 * passed on here. The exception is a shim that the daemon has started itself. */
static void on_notification(struct supervisor *self, int signal, struct signal_sender sender)
{
    if (sender.pid == self->parent || !scheduler_daemon_of(sender))
        descendants_signal(&self->descendants, signal);
}

static void on_signal(void *owner)
{
    struct supervisor *self = owner;
    struct signal_sender sender;
    for (int signal; (signal = signals_next_from(self->signals.fd, &sender));) {
        if (signal == SIGUSR1 || signal == SIGUSR2)
            on_notification(self, signal, sender);
        else if (signal == SIGNAL_PARENT_DIED && getppid() != self->parent)
            tell(self, (struct report){.kind = REPORT_ORPHANED});
        else if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)
            on_call_to_stop(self, signal, sender);
        else if (signal == SIGALRM) /* by which a scheduler may announce the job's time limit */
            tell(self, (struct report){.kind = REPORT_SIGNALLED, .number = SIGTERM});
    }
    struct report exit = {.kind = REPORT_EXITED};
    if (!descendants_reap(&self->descendants, &exit))
        return;
    exit.peak_memory = watcher_finish(&self->watcher, exit.peak_memory);
    struct error error;
    if (container_check_exit(self->descendants.rank.mark, exit_code_of(exit.number), &error) < 0)
        refuse(self, &error);
    tell(self, exit);
}

/* The launcher's daemon is not bound, so it has all the CPUs that the job may use on this host. */
static int take_cpus_of(pid_t daemon, struct error *error)
{
    cpu_set_t cpus[CPU_SETS];
    if (sched_getaffinity(daemon, sizeof(cpus), cpus) < 0 ||
        sched_setaffinity(0, sizeof(cpus), cpus) < 0)
        return fail(error, EXIT_INTERNAL, "cannot take the launcher's CPUs: %s", strerror(errno));
    return 0;
}

static int set_up(struct supervisor *self, char *const *program, struct error *error)
{
    static const struct channel_handlers handlers = {on_message, on_relay_closed};
    const struct briefing *briefing = &self->briefing;
    int rank = arrival_read_briefing(&self->briefing, program, error);
    if (rank < 0)
        return -1;
    if (briefing->shed_binding && take_cpus_of(self->parent, error) < 0)
        return -1;
    AUTO_CLOSE int relay = relay_join(briefing, error);
    if (relay < 0 || streams_open(self->streams, &self->copies, briefing, relay, error) < 0)
        return -1;
    int signals = signals_watch((int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGALRM, SIGUSR1, SIGUSR2,
                                        SIGPIPE, SIGNAL_PARENT_DIED, 0});
    prctl(PR_SET_PDEATHSIG, SIGNAL_PARENT_DIED);
    self->loop = loop_create();
    loop_add(self->loop, &self->signals, signals, on_signal, self);
    self->relay = channel_create(self->loop, take_fd(&relay), &handlers, self);
    preparation_init(&self->preparation, briefing, rank);
    descendants_init(&self->descendants, briefing->grace);
    bool wants_input = briefing->stdin_rank == rank || briefing->stdin_rank == STDIN_ALL;
    if (!wants_input || briefing->kind != LAUNCH_JOB)
        return 0;
    self->input = streams_connect_input(self->streams, briefing, self->loop, error);
    return self->input ? 0 : -1;
}

/* The program is stopped, or it would take the broken connection for the end of its input. */
static void lose_input(struct supervisor *self)
{
    struct error error;
    fail(&error, EXIT_INTERNAL, "the connection that carries stdin has broken");
    refuse(self, &error);
    descendants_stop(&self->descendants, SIGTERM);
    pump_destroy(TAKE(self->input));
}

static void report_gone(struct supervisor *self)
{
    struct error error;
    /* A slow reader of the copies must not hold up the news of the exit. */
    if (self->copies)
        loop_turn(self->loop, 0);
    if (copies_finish(TAKE(self->copies), &error) < 0)
        refuse(self, &error);
    tell(self, (struct report){.kind = REPORT_GONE, .number = self->descendants.outlived});
}

static void supervise(struct supervisor *self)
{
    check_in(self);
    while (self->descendants.rank.leader > 0 || !(self->released || self->abandoned)) {
        loop_turn(self->loop,
                  fmin(descendants_next_look(&self->descendants), watcher_tick(&self->watcher)));
        if (self->descendants.rank.leader == 0)
            self->descendants.deadline = NEVER;
        else if (descendants_advance(&self->descendants))
            report_gone(self);
        if (self->input && pump_failure(self->input))
            lose_input(self);
    }
}

int supervisor_run(char *const *program)
{
    static struct supervisor self; /* lives as long as the process */
    self.parent = getppid();
    if (set_up(&self, program, &self.trouble) == 0)
        supervise(&self);
    if (self.released)
        return EXIT_SUCCESS;
    fprintf(stderr, SHIM_COMPLAINT "%s: %s\n", this_host_name(), self.trouble.text);
    return self.trouble.exit_code;
}
