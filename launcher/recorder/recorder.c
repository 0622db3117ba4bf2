#include "recorder/recorder.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/probed_job.h"
#include "protocol/channel.h"
#include "protocol/dial.h"
#include "protocol/listener.h"
#include "run/launch/process.h"
#include "util/address.h"
#include "util/base64.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"
#include "util/siphash.h"

/* Seconds. Open MPI 5 sometimes never returns after ranks that exit at once, and Hydra waits for
 * ever for a host that ssh cannot reach. */
static const double EXIT_TIME_LIMIT = 3;

/* Probes that may be proving the secret at one time. */
enum { HANDSHAKE_LIMIT = 8192 };

struct connection {
    struct recorder *recorder;
    struct channel *channel;
};

struct recorder {
    const struct recording *recording;
    struct loop *loop;
    struct listener *listener;
    struct launcher_process launcher; /* unless the programs are run too */
    struct child foreground;          /* the launcher, if they are */
    struct watch signals;
    struct connection **connections;
    int connection_count;
    struct probed_job ranks_seen;
    struct probed_rank *unsized; /* kept until the launcher ends, and they can be counted */
    int unsized_count;
    int interruption;    /* the signal that dlaunch was sent, or 0 */
    int launcher_status; /* from wait() */
    bool saved, failed;
    struct error *error;
};

static void recorder_clear(struct recorder *recorder)
{
    for (int i = 0; i < recorder->connection_count; i++) {
        channel_destroy(recorder->connections[i]->channel);
        free(recorder->connections[i]);
    }
    free(recorder->connections);
    for (int i = 0; i < recorder->unsized_count; i++)
        probed_rank_clear(&recorder->unsized[i]);
    free(recorder->unsized);
    probed_job_clear(&recorder->ranks_seen);
    launcher_process_clear(&recorder->launcher);
    listener_destroy(recorder->listener);
    loop_close(recorder->loop, &recorder->signals);
    loop_destroy(recorder->loop);
}

static bool on_probed_rank(void *owner, int type, struct wire *body)
{
    (void)type;
    struct recorder *recorder = ((struct connection *)owner)->recorder;
    SCOPED(probed_rank) probed = {0};
    probed_rank_transfer(body, &probed);
    if (body->failed || recorder->failed)
        return !body->failed;
    if (!probed.size) {
        *ARRAY_ADD(recorder->unsized, recorder->unsized_count) = probed;
        probed = (struct probed_rank){0};
        return true;
    }
    recorder->failed = probed_job_add(&recorder->ranks_seen, &probed, recorder->error) < 0;
    /* A real program may run for days, so its record does not wait for the end. */
    if (!recorder->failed && recorder->recording->run &&
        probed_job_is_complete(&recorder->ranks_seen)) {
        recorder->saved = true;
        recorder->failed = probed_job_save(&recorder->ranks_seen, recorder->recording->output,
                                           recorder->error) < 0;
    }
    return true;
}

static void on_hang_up(void *owner, int reason)
{
    (void)reason;
    struct connection *connection = owner;
    channel_destroy(TAKE(connection->channel));
}

static void admit(void *owner, int fd, enum purpose purpose)
{
    (void)purpose;
    static const struct channel_handlers handlers = {on_probed_rank, on_hang_up};
    struct recorder *recorder = owner;
    struct connection *connection = NEW(connection, .recorder = recorder);
    connection->channel = channel_create(recorder->loop, fd, &handlers, connection);
    *ARRAY_ADD(recorder->connections, recorder->connection_count) = connection;
}

static void on_signal(void *owner)
{
    struct recorder *recorder = owner;
    struct signalfd_siginfo info;
    if (read(recorder->signals.fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGPIPE) /* the record is wanted even if stderr has no reader */
        return;
    if (info.ssi_signo == SIGCHLD && recorder->recording->run) {
        if (child_wait(&recorder->foreground, NULL, 0) == CHILD_ENDED)
            recorder->launcher_status = recorder->foreground.status;
    } else if (info.ssi_signo == SIGCHLD) {
        launcher_process_reap(&recorder->launcher, &recorder->launcher_status);
    } else if (!recorder->recording->run) {
        recorder->interruption = (int)info.ssi_signo;
    } else if (info.ssi_code != SI_KERNEL) { /* the terminal's reach the launcher anyway */
        kill(recorder->foreground.pid, (int)info.ssi_signo);
    }
}

/* Starts the launcher with the terminal and streams that it would have had without dlaunch. */
static int start_in_foreground(struct recorder *recorder, const struct launch_command *command)
{
    struct child_spec spec = {.name = "the launcher",
                              .argv = command->argv.items,
                              .env = command->env.items,
                              .keeps_ignored_signals = true,
                              .death_signal = SIGTERM,
                              .time_limit = 0 /* so child_wait() only looks */};
    return child_start(&recorder->foreground, &spec, recorder->error);
}

static bool has_nothing_to_add(const struct recorder *recorder)
{
    return probed_job_is_complete(&recorder->ranks_seen) || recorder->failed ||
           launcher_process_is_doomed(&recorder->launcher, recorder->recording->launcher->flavour);
}

/* Once all probes have answered, the launcher gets time to exit by itself. Then it gets TERM and
 * the same time again, and then it is killed. */
static void await_probes(struct recorder *recorder)
{
    struct launcher_process *launcher = &recorder->launcher;
    while (!launcher->ended && !recorder->interruption && !has_nothing_to_add(recorder))
        loop_turn(recorder->loop, NEVER);
    double deadline = clock_now() + EXIT_TIME_LIMIT;
    while (!launcher->ended && !recorder->interruption && clock_now() < deadline)
        loop_turn(recorder->loop, deadline);
    if (!launcher->ended) {
        launcher->output.echo = false;
        launcher_process_terminate(launcher);
    }
    deadline = clock_now() + EXIT_TIME_LIMIT;
    while (!launcher->ended && clock_now() < deadline)
        loop_turn(recorder->loop, deadline);
    launcher_process_sweep(launcher);
    if (launcher->output.terminated)
        recorder->launcher_status = 0;
}

static int conclude(struct recorder *recorder)
{
    const struct recording *recording = recorder->recording;
    struct error *error = recorder->error;
    int status = recorder->launcher_status;
    int code = exit_code_of(status);
    if (recorder->failed)
        return -1;
    if (recorder->saved)
        return code;
    if (recorder->interruption)
        return fail(error, EXIT_SIGNAL_BASE + recorder->interruption,
                    "stopped by %s, so %s was not written", signal_name(recorder->interruption),
                    recording->output);
    const char *name = basename(recording->launcher->path);
    /* Open MPI 4 can crash as it exits from `--mca rmaps seq`. */
    if (WIFSIGNALED(status) && probed_job_is_complete(&recorder->ranks_seen))
        warn_user("%s died of %s after every rank had reported", name,
                  signal_name(WTERMSIG(status)));
    else if (code)
        return fail(error, code, "%s exited with %d, so %s was not written", name, code,
                    recording->output);
    for (int i = 0; i < recorder->unsized_count && !recorder->launcher.output.terminated; i++) {
        recorder->unsized[i].size = recorder->unsized_count;
        if (probed_job_add(&recorder->ranks_seen, &recorder->unsized[i], error) < 0)
            return -1;
    }
    return probed_job_save(&recorder->ranks_seen, recording->output, error);
}

static int build_command(struct launch_command *command, const struct recording *recording,
                         struct front_end_address *address, struct error *error)
{
    AUTO_FREE char *shim = path_of_own_file("dlaunch-shim", "dlaunch-shim");
    if (!shim)
        return fail(error, EXIT_INTERNAL,
                    "dlaunch-shim is not in the folder of dlaunch\n  install both together");
    SCOPED(buffer) packed = {0};
    front_end_address_transfer(WIRE_TO(&packed), address);
    SCOPED(buffer) text = base64_encode(&packed);
    AUTO_FREE char *option = xasprintf(PROBE_OPTION "%s", buffer_text(&text));
    struct probing probing = {.dialect = recording->dialect,
                              .probe = (char *[]){shim, option, NULL},
                              .program = recording->program,
                              .keep_programs = recording->run};
    command->flavour = recording->launcher->flavour;
    strlist_add(&command->argv, recording->launcher->path);
    strlist_extend(&command->env, recording->env->items);
    return line_add_probed(command, &probing, recording->words, error);
}

int recorder_run(const struct recording *recording, struct error *error)
{
    SCOPED(interfaces) interfaces = interfaces_list(NULL);
    struct front_end_address address = {.secret = {{random_u64(), random_u64()}},
                                        .addresses = interfaces.addresses};
    SCOPED(recorder)
    recorder = {.recording = recording, .loop = loop_create(), .signals.fd = -1, .error = error};
    recorder.listener =
        listener_create(recorder.loop, &address.secret, HANDSHAKE_LIMIT, admit, &recorder, error);
    if (!recorder.listener)
        return -1;
    address.port = listener_open_to_network(recorder.listener, NULL, (struct port_range){0}, error);
    SCOPED(launch_command) command = {0};
    if (address.port < 0 || build_command(&command, recording, &address, error) < 0)
        return -1;

    int fd = signals_watch((int[]){SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, 0});
    loop_add(recorder.loop, &recorder.signals, fd, on_signal, &recorder);
    recorder.launcher.output.echo = true;
    if ((recording->run
             ? start_in_foreground(&recorder, &command)
             : launcher_process_start(&recorder.launcher, recorder.loop, &command, error)) < 0)
        return -1;
    process_raise_file_limit(); /* only now, so that the ranks inherit the usual one */
    if (!recording->run)
        await_probes(&recorder);
    while (recording->run && !recorder.foreground.ended)
        loop_turn(recorder.loop, NEVER);
    return conclude(&recorder);
}
