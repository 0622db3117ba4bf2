#include "relay/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hardware/binding.h"
#include "hardware/bitmap.h"
#include "libraries/library.h"
#include "protocol/dial.h"
#include "relay/collector.h"
#include "relay/host.h"
#include "relay/host_setup.h"
#include "relay/sampler.h"
#include "relay/tally.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/net.h"
#include "util/process.h"

static const double JOIN_TIME_LIMIT = 30;

/* Hydra's proxy spins on a core from the first shim's exit until the last one's. So the shim of a
 * rank that has succeeded waits this long for the host's other ranks. If they all end in that time,
 * the shim also waits for the host's clean-up. */
static const double COMPANY_PATIENCE = 0.01;

/* A shim, as its relay knows it. */
struct member {
    struct relay *relay;
    struct channel *channel;     /* NULL once the shim has ended */
    struct rank_streams streams; /* until it has said which rank they belong to */
    int rank;                    /* -1 until then */
    struct buffer seat;          /* its message, while the host is being set up */
    pid_t group;
    double gone_at;
    bool exited, stopped, succeeded, gone, delivered, released;
    LIST_ENTRY(member) link;
};

struct relay {
    const struct briefing *briefing;
    struct loop *loop;
    struct watch listener;
    struct channel *front_end; /* NULL without one */
    struct channel *keepalive; /* NULL on the front-end's own host too */
    struct collector *collector;
    struct sampler *sampler;
    struct tally tally;
    int ranks_left; /* that have checked in, and have not gone */
    struct buffer hardware;
    struct error trouble; /* why there is no front-end */
    LIST_HEAD(, member) members;
    int members_left;    /* whose shim lives, or whose output is still on its way */
    hwloc_bitmap_t cpus; /* that the launcher gave to any of the shims */
    struct host_setup setup;
    struct ledger ledger; /* unused on the front-end's own host */
    char *failure;        /* of the host, until it can be reported */
    enum report_kind failure_kind;
    bool joined, started, stopping, released, strays, said_clean;
};

#define FOR_EACH_MEMBER(member, relay)                                                             \
    for (struct member *member = LIST_FIRST(&(relay)->members); member;                            \
         member = LIST_NEXT(member, link))

static struct member *member_of_rank(const struct relay *relay, int rank)
{
    FOR_EACH_MEMBER (member, relay)
        if (member->rank == rank)
            return member;
    return NULL;
}

/* The shim of a rank that has succeeded exits soon, so that the launcher can notice a missing
 * MPI_Finalize. Any other shim waits for the front-end's word. If it exited, the launcher would
 * kill the other ranks before their grace is over. Returns when to consider it again. */
static double consider_release(struct member *member)
{
    const struct relay *relay = member->relay;
    bool may_leave = relay->released || (member->succeeded && !relay->stopping);
    bool has_output_left = member->group && !member->delivered;
    /* The launcher may kill whatever is left on a host once its shims have gone. */
    bool is_host_busy = relay->setup.state == HOST_CLEANING || relay->failure;
    if (!may_leave || member->released || has_output_left || is_host_busy)
        return NEVER;
    double due = member->gone_at + COMPANY_PATIENCE;
    if (relay->ranks_left > 0 && clock_now() < due)
        return due;
    member->released = true;
    channel_send(member->channel, MESSAGE_RELEASE, NULL);
    return NEVER;
}

static void dismiss(struct member *member)
{
    channel_send_text(member->channel, MESSAGE_DISMISS, member->relay->trouble.text);
}

/* Every report names a rank, so the host's failure is reported for its lowest rank. A failed
 * clean-up is not reported before the job has ended, because that would stop the ranks of other
 * hosts. */
static void report_failure(struct relay *relay)
{
    int rank = RANK_LIMIT;
    FOR_EACH_MEMBER (member, relay)
        rank = member->rank >= 0 && member->rank < rank ? member->rank : rank;
    if (!relay->failure || rank == RANK_LIMIT || (relay->started && !relay->released))
        return;
    AUTO_FREE char *text = TAKE(relay->failure);
    report_send(relay->front_end, (struct report){.kind = relay->failure_kind,
                                                  .rank = rank,
                                                  .number = EXIT_INTERNAL,
                                                  .text = text});
}

static bool ranks_are_over(const struct relay *relay)
{
    if (!relay->started)
        return relay->released || !relay->front_end || relay->members_left == 0;
    FOR_EACH_MEMBER (member, relay)
        if (member->channel && !member->gone)
            return false;
    return true;
}

/* This is sent before the shims are released, since the launcher may then kill the relay. */
static void report_clean(struct relay *relay)
{
    bool was_never_set_up = relay->setup.state == HOST_UNTOUCHED && relay->released;
    if (relay->said_clean || (relay->setup.state != HOST_CLEAN && !was_never_set_up))
        return;
    relay->said_clean = true;
    channel_send(relay->front_end, MESSAGE_HOST_CLEAN, NULL);
}

/* Takes the steps that the last turn of the loop has made possible. Returns when more are due. */
static double advance(struct relay *relay)
{
    if (!relay->front_end)
        host_setup_note_loss(&relay->setup);
    if (relay->setup.scratch && ranks_are_over(relay)) {
        if (relay->strays)
            host_sweep_strays(relay->setup.scratch);
        relay->strays = false;
        host_setup_end(&relay->setup);
    }
    if (relay->joined && ranks_are_over(relay))
        ledger_clear(&relay->ledger);
    report_failure(relay);
    report_clean(relay);
    double due = NEVER;
    FOR_EACH_MEMBER (member, relay)
        due = fmin(due, consider_release(member));
    return due;
}

static void pass_on_seat(struct member *member)
{
    const struct host_setup *setup = &member->relay->setup;
    if (setup->state != HOST_READY || member->seat.length == 0)
        return;
    channel_send_text(member->channel, MESSAGE_SCRATCH, setup->scratch);
    channel_send(member->channel, MESSAGE_SEAT, &member->seat);
    buffer_clear(&member->seat);
}

static void on_host_changed(void *owner, const char *failure)
{
    struct relay *relay = owner;
    if (failure && !relay->failure) {
        relay->failure = xstrdup(failure);
        relay->failure_kind =
            relay->setup.state == HOST_CLEAN ? REPORT_CLEANUP_FAILED : REPORT_REFUSED;
    }
    FOR_EACH_MEMBER (member, relay)
        if (!failure)
            pass_on_seat(member);
}

/* The relay has inherited the CPUs of the one shim that started it. From now on, it and host_setup
 * run on the CPUs of all the shims. */
static void set_up_host(struct relay *relay, struct wire world)
{
    struct host_settings settings;
    host_settings_transfer(&world, &settings);
    AUTO_FREE char *cpus = bitmap_text(relay->cpus);
    struct error error;
    binding_set_cpus(cpus, &error);
    if (host_setup_begin(&relay->setup, relay->briefing, settings.node_rank, &error) < 0)
        on_host_changed(relay, error.text);
}

static void report_gone(struct member *member, bool outlived)
{
    struct relay *relay = member->relay;
    double silence;
    AUTO_FREE char *tail =
        collector_end_rank(relay->collector, member->rank, member->stopped, &silence);
    /* A program may go on to exit 0 after its MPI_Abort has returned. */
    bool may_have_failed = !member->succeeded || mpi_has_abort_notice(tail);
    member->gone = true;
    member->gone_at = clock_now();
    if (--relay->ranks_left == 0)
        tally_send(&relay->tally, relay->front_end);
    report_send(relay->front_end, (struct report){.kind = REPORT_GONE,
                                                  .rank = member->rank,
                                                  .number = outlived,
                                                  .silence = silence,
                                                  .text = may_have_failed ? tail : NULL});
}

static void on_delivered(void *owner, int rank)
{
    struct member *member = member_of_rank(owner, rank);
    if (!member || member->delivered)
        return;
    member->delivered = true;
    if (!member->channel)
        member->relay->members_left--;
}

static bool on_shim_message(void *owner, int type, struct wire *body)
{
    struct member *member = owner;
    struct relay *relay = member->relay;
    if (type == MESSAGE_PROBED) {
        channel_pass_on(relay->front_end, type, body);
        return true;
    }
    if (type == MESSAGE_READING) {
        tally_note(&relay->tally, member->rank, body);
        return true;
    }
    struct report report = {0};
    report_transfer(body, &report, relay->briefing->rank_count);
    if (type != MESSAGE_REPORT || body->failed)
        return false;
    if (member->rank < 0) {
        member->rank = report.rank;
        relay->ranks_left++;
        collector_add(relay->collector, member->rank, &member->streams);
    }
    AUTO_BITMAP cpus = report.kind == REPORT_CHECKED_IN ? bitmap_parse(report.text) : NULL;
    if (cpus)
        hwloc_bitmap_or(relay->cpus, relay->cpus, cpus);
    sampler_note(relay->sampler, &report);
    if (report.kind == REPORT_EXITED) {
        member->exited = true;
        member->stopped = report.stopped;
        member->succeeded = report.number == 0;
    }
    if (report.kind == REPORT_STARTED)
        member->group = report.number;
    else if (report.kind == REPORT_GONE)
        report_gone(member, report.number);
    else
        report_send(relay->front_end, report);
    return true;
}

static void on_shim_closed(void *owner, int reason)
{
    (void)reason;
    struct member *member = owner;
    struct relay *relay = member->relay;
    channel_destroy(TAKE(member->channel));
    if (member->rank >= 0 && !member->gone && !member->released) {
        if (member->group > 0)
            kill(-member->group, SIGKILL);
        relay->strays = true;
        if (!member->exited)
            report_send(relay->front_end,
                        (struct report){.kind = REPORT_LOST, .rank = member->rank});
        report_gone(member, false);
    }
    if (member->delivered || !member->gone || !relay->front_end) {
        member->delivered = true;
        relay->members_left--;
    }
}

/* The shims that could not be accepted are left waiting. If one of them exited, the launcher might
 * end the job before this message has reached dlaunch. */
static void run_out_of_files(struct relay *relay)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct error error;
    fail(&error, EXIT_INTERNAL,
         "the limit of %lld open files is too low for more than %d ranks\n"
         "  raise the hard limit there (ulimit -Hn) by %d for each further rank",
         (long long)limit.rlim_cur, relay->members_left,
         relay->briefing->launcher_has_output ? 5 : 3);
    on_host_changed(relay, error.text);
    loop_watch(relay->loop, &relay->listener, 0);
}

static void on_shim_arrival(void *owner)
{
    static const struct channel_handlers handlers = {on_shim_message, on_shim_closed};
    struct relay *relay = owner;
    AUTO_CLOSE int fd = accept4(relay->listener.fd, NULL, NULL, SOCK_CLOEXEC);
    struct rank_streams streams;
    relay->joined = true;
    if (fd >= 0 && !net_peer_is_us(fd))
        return;
    if (fd < 0 || net_receive_descriptors(fd, streams.own) < 0 ||
        (relay->briefing->launcher_has_output && net_receive_descriptors(fd, streams.copied) < 0)) {
        if (errno == EMFILE || errno == ENFILE) {
            take_fd(&fd);
            run_out_of_files(relay);
        }
        return;
    }
    struct member *member = NEW(member, .relay = relay, .streams = streams, .rank = -1);
    member->channel = channel_create(relay->loop, take_fd(&fd), &handlers, member);
    LIST_INSERT_HEAD(&relay->members, member, link);
    relay->members_left++;
    if (!relay->front_end)
        dismiss(member);
}

static bool on_front_end_message(void *owner, int type, struct wire *body)
{
    struct relay *relay = owner;
    struct wire peek = *body;
    if (type == MESSAGE_SEND_HARDWARE) {
        channel_send(relay->front_end, MESSAGE_HARDWARE, &relay->hardware);
    } else if (type == MESSAGE_SAMPLE) {
        sampler_answer(relay->sampler, &relay->tally, body);
    } else if (type == MESSAGE_CLAIMS) {
        host_hold_claims(&relay->ledger, body);
    } else if (type == MESSAGE_TYPED) {
        collector_type(relay->collector, body);
    } else if (type == MESSAGE_START) {
        relay->started = true;
        if (!relay->briefing->may_restart)
            host_setup_note_last_try(&relay->setup);
        FOR_EACH_MEMBER (member, relay)
            channel_send_int(member->channel, type, getpid());
    } else if (type == MESSAGE_SEAT) {
        int rank = -1;
        seat_transfer(&peek, &rank, &(struct seat){0});
        struct member *member = member_of_rank(relay, rank);
        if (!member)
            return false;
        buffer_add(&member->seat, body->data, body->length);
        pass_on_seat(member);
    } else if (type == MESSAGE_RELEASE) {
        relay->released = true;
    } else if (type >= MESSAGE_SCRATCH) {
        return false;
    } else {
        relay->stopping |= type == MESSAGE_STOP;
        if (type == MESSAGE_WORLD && !relay->setup.scratch)
            set_up_host(relay, peek);
        FOR_EACH_MEMBER (member, relay)
            channel_pass_on(member->channel, type, body);
    }
    return true;
}

static void on_front_end_closed(void *owner, int reason)
{
    (void)reason;
    struct relay *relay = owner;
    channel_destroy(TAKE(relay->front_end));
    fail(&relay->trouble, EXIT_INTERNAL, "lost the connection to dlaunch");
    collector_disconnect(relay->collector);
    FOR_EACH_MEMBER (member, relay) {
        /* The next try may start soon. Ranks that were given their grace could write their
         * checkpoint over the next try's, so they are killed at once. */
        if (relay->briefing->may_restart)
            channel_send_int(member->channel, MESSAGE_STOP, SIGKILL);
        dismiss(member);
        if (!member->channel)
            on_delivered(relay, member->rank);
    }
}

/* The output can no longer be delivered. The relay hangs up, which tells the front-end that this
 * host has failed. */
static void on_output_broken(void *owner)
{
    struct relay *relay = owner;
    if (relay->front_end)
        on_front_end_closed(relay, 0);
}

static void on_keepalive_closed(void *owner, int reason)
{
    struct relay *relay = owner;
    channel_destroy(TAKE(relay->keepalive));
    if (reason && relay->front_end)
        on_front_end_closed(relay, reason);
}

static int connect_keepalive(struct relay *relay, int control)
{
    static const struct channel_handlers handlers = {on_front_end_message, on_keepalive_closed};
    AUTO_FREE char *address = address_of_socket(control);
    if (!address)
        return 0;
    int fd = dial_front_end(&relay->briefing->front_end, PURPOSE_KEEPALIVE, &relay->trouble);
    if (fd < 0)
        return -1;
    relay->keepalive = channel_create(relay->loop, fd, &handlers, relay);
    channel_send_text(relay->keepalive, MESSAGE_KEEPALIVE, this_host_name());
    return 0;
}

static void connect_front_end(struct relay *relay)
{
    static const struct channel_handlers handlers = {on_front_end_message, on_front_end_closed};
    static const struct collector_handlers listeners = {on_delivered, on_output_broken};
    const struct briefing *briefing = relay->briefing;
    AUTO_CLOSE int control = dial_front_end(&briefing->front_end, PURPOSE_CONTROL, &relay->trouble);
    int output = -1;
    if (control >= 0 && connect_keepalive(relay, control) == 0)
        output = dial_front_end(&briefing->front_end, PURPOSE_OUTPUT, &relay->trouble);
    relay->collector = collector_create(relay->loop, output, briefing, &listeners, relay);
    relay->sampler = sampler_create(relay->loop, briefing, relay->collector, &relay->front_end);
    if (output < 0)
        return;
    SCOPED(host_report) host = {0};
    host_describe(&host, &relay->hardware, briefing, control);
    SCOPED(buffer) body = {0};
    host_report_transfer(WIRE_TO(&body), &host);
    relay->front_end = channel_create(relay->loop, take_fd(&control), &handlers, relay);
    channel_send(relay->front_end, MESSAGE_HOST, &body);
    if (relay->keepalive)
        host_report_claims(&relay->ledger, briefing, relay->front_end);
}

/* The relay's whole life. Takes over `listener`. */
static void serve(const struct briefing *briefing, int listener)
{
    struct relay relay = {.briefing = briefing,
                          .loop = loop_create(),
                          .cpus = hwloc_bitmap_alloc(),
                          .tally = briefing->watch ? tally_begin() : (struct tally){0},
                          .ledger.scope = briefing->scope};
    relay.setup =
        (struct host_setup){.loop = relay.loop, .changed = on_host_changed, .owner = &relay};
    loop_add(relay.loop, &relay.listener, listener, on_shim_arrival, &relay);
    connect_front_end(&relay);
    double tick_due = NEVER;
    while (!relay.joined || relay.members_left > 0 || relay.setup.state == HOST_CLEANING) {
        loop_turn(relay.loop, fmin(collector_tick(relay.collector), tick_due));
        tick_due = host_setup_tick(&relay.setup);
        tick_due = fmin(tick_due, advance(&relay));
    }

    loop_close(relay.loop, &relay.listener);
    if (relay.front_end)
        channel_finish(relay.front_end);
    while (relay.front_end)
        loop_turn(relay.loop, NEVER);
}

static _Noreturn void become_relay(const struct briefing *briefing, int listener)
{
    prctl(PR_SET_NAME, "dlaunch-relay");
    /* A scheduler signals every process of a job, yet the last output must get through. */
    static const int ignored[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < LENGTH_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    /* A launcher waits for as long as anything holds one of its descriptors. */
    process_drop_descriptors(listener);
    process_raise_file_limit();
    serve(briefing, listener);
    _exit(EXIT_SUCCESS);
}

/* Forks twice, so that the relay does not descend from this shim. Otherwise the shim or its
 * launcher would kill the relay with the rank's other descendants. */
static void start_relay(const struct briefing *briefing, int listener)
{
    pid_t between = fork();
    if (between == 0) {
        setsid();
        if (fork() == 0)
            become_relay(briefing, listener);
        _exit(EXIT_SUCCESS);
    }
    if (between > 0)
        waitpid(between, NULL, 0);
}

int relay_join(const struct briefing *briefing, struct error *error)
{
    AUTO_FREE char *name = secret_socket_name(&briefing->front_end.secret, this_host_name());
    /* Whoever gets the name starts the relay. Until it listens, the others are refused. */
    for (double deadline = clock_now() + JOIN_TIME_LIMIT; clock_now() < deadline;
         poll(NULL, 0, 1)) {
        AUTO_CLOSE int listener = net_listen_locally(name);
        AUTO_CLOSE int fd = net_connect_locally(name);
        if (fd < 0 && errno == ECONNREFUSED)
            continue;
        if (fd < 0)
            break;
        if (!net_peer_is_us(fd))
            return fail(error, EXIT_INTERNAL,
                        "another user has taken the socket of dlaunch-relay, dlaunch's helper "
                        "process on this host");
        if (listener >= 0)
            start_relay(briefing, listener);
        return take_fd(&fd);
    }
    return fail(error, EXIT_INTERNAL,
                "cannot reach dlaunch-relay, dlaunch's helper process on this host: %s",
                strerror(errno));
}
