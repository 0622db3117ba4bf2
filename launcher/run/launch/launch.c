#include "run/launch/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/listener.h"
#include "run/launch/assignment.h"
#include "run/launch/stopping.h"
#include "run/output/output.h"
#include "run/output/redirection.h"
#include "util/clock.h"
#include "util/siphash.h"

/* The most of a launcher's notices that the events and the logs keep, in bytes. */
enum { NOTICE_LIMIT = 1 << 20 };

/* How many hosts of a launcher's own line may be connecting at one time. */
enum { LINE_HOSTS_AT_ONCE = 4096 };

struct history launch_history(const struct launch *launch)
{
    const struct run *run = launch->run;
    return (struct history){.events = run->events.items + launch->first_event,
                            .count = launch->event_count ? launch->event_count
                                                         : run->events.count - launch->first_event,
                            .job = run->job,
                            .layout = launch->final ? launch->final : launch->spec.layout,
                            .layout_is_final = launch->final != NULL,
                            .starts_programs = launch->limits.starts_programs,
                            .launcher = run->context->launcher,
                            .library = run->context->library.kind};
}

static void admit(void *owner, int fd, enum purpose purpose)
{
    struct launch *launch = owner;
    if (fd < 0) {
        run_fail(launch->run, EXIT_INTERNAL,
                 "cannot accept the hosts' connections: %s\n"
                 "  raise ulimit -n; dlaunch needs a few open files for each host",
                 strerror(errno));
    } else if (purpose == PURPOSE_OUTPUT) {
        output_add(launch->output, fd);
    } else if (purpose == PURPOSE_KEEPALIVE) {
        host_links_add_keepalive(&launch->links, fd);
    } else if (purpose == PURPOSE_INPUT) {
        *ARRAY_ADD(launch->readers, launch->reader_count) = fd;
    } else {
        struct host_link *host = host_links_add(&launch->links, fd);
        if (launch->run->progress.seen[EVENT_RELEASED])
            channel_send(host->channel, MESSAGE_RELEASE, NULL);
    }
}

static void stop_output(struct launch *launch)
{
    struct run *run = launch->run;
    int cut_rank = output_stop(launch->output);
    if (cut_rank >= 0)
        ADD_EVENT(run, EVENT_OUTPUT_CUT, .rank = cut_rank, .number = clock_now() >= run->deadline);
    ADD_EVENT(run, EVENT_OUTPUT_ENDED);
}

static void on_output_news(void *owner)
{
    struct launch *launch = owner;
    for (int reason; read(launch->output_news.fd, &reason, sizeof(reason)) > 0;) {
        if (reason == OUTPUT_FINISHED)
            stop_output(launch);
        else if (reason == EPIPE)
            ADD_EVENT(launch->run, EVENT_OUTPUT_CLOSED);
        else
            run_fail(launch->run, EXIT_INTERNAL, "cannot write the job's output: %s",
                     strerror(reason));
    }
}

static int start(struct launch *launch, struct error *error)
{
    listener_destroy(TAKE(launch->listener));
    if (launch->run->try == 0 && launch->run->context->allocation->round == 0)
        redirection_discard_old_output(launch->run->job);
    const struct line *line = launch->run->context->line;
    struct output_spec shown = line && line->launcher_has_output ? (struct output_spec){.ranks = ""}
                                                                 : launch->run->job->output;
    if (output_start(launch->output, &shown, launch->links.rank_count, error) < 0)
        return -1;
    launch->launcher.output.ranks_run = true;
    const struct launcher *launcher = launch->run->context->launcher;
    if (launcher->flavour->adjust_process)
        launcher->flavour->adjust_process(launcher, launch->launcher.pid);
    host_links_tell_all(&launch->links, MESSAGE_START, 0);
    return 0;
}

static int carry_out(struct launch *launch, enum event_kind step, struct error *error)
{
    struct host_links *links = &launch->links;
    switch (step) {
    case EVENT_ASSIGNED:
        if (assignment_learn(links, &launch->spec, error) < 0)
            return -1;
        return launch->answer(launch, launch->owner, error);
    case EVENT_STARTED:
        return start(launch, error);
    case EVENT_STOPPING:
        stopping_begin(links);
        break;
    case EVENT_SIGNAL_SENT:
        stopping_send_deferred_signal(links);
        break;
    case EVENT_SCHEDULER_ASKED:
        stopping_ask_for_time(launch->run);
        break;
    case EVENT_SURVIVORS_KILLED:
    case EVENT_KILLING:
        host_links_tell_all(links, MESSAGE_STOP, SIGKILL);
        break;
    case EVENT_STRAGGLERS_DROPPED:
        host_links_drop(links, true);
        break;
    case EVENT_RELEASED:
        host_links_tell_all(links, MESSAGE_RELEASE, 0);
        break;
    case EVENT_OUTPUT_FINISHING:
        output_finish(launch->output);
        break;
    case EVENT_READER_ABANDONED:
        output_abandon_reader(launch->output);
        break;
    case EVENT_OUTPUT_ABANDONED:
        host_links_drop(links, false);
        stop_output(launch);
        break;
    case EVENT_LAUNCHER_TERMINATED:
        launcher_process_terminate(&launch->launcher);
        break;
    default:
        break;
    }
    return 0;
}

/* Before the ranks run, the notices wait: a launch that fails quotes them in its message. */
static void show_launchers_notices(struct launch *launch)
{
    struct printout *launcher = &launch->launcher.output;
    if (!launcher->ranks_run || launcher->for_user.length == 0)
        return;
    AUTO_FREE char *text = buffer_take(&launcher->for_user);
    if (!launcher->echo)
        fputs(text, stderr);
    if (launch->notice_bytes < NOTICE_LIMIT)
        ADD_EVENT(launch->run, EVENT_LAUNCHER_NOTICE, .text = text);
    launch->notice_bytes += strlen(text);
}

/* Adds what the launcher has done as events, and returns when the launch's next step is due. */
static double next_step_due(void *owner)
{
    struct launch *launch = owner;
    struct run *run = launch->run;
    const struct progress *progress = &run->progress;
    int status;
    if (launcher_process_reap(&launch->launcher, &status)) {
        ADD_EVENT(run, EVENT_LAUNCHER_ENDED, .number = status);
        /* The observers have yet to see the launcher's last output. */
        return clock_now();
    }
    if (!progress->seen[EVENT_ASSIGNED] && !progress->ending &&
        launcher_process_is_doomed(&launch->launcher, run->context->launcher->flavour))
        ADD_EVENT(run, EVENT_LAUNCHER_STUCK);
    show_launchers_notices(launch);
    return lifecycle_next(progress, &launch->limits).due;
}

static void see_through(struct launch *launch)
{
    struct run *run = launch->run;
    while (!run->progress.seen[EVENT_LAUNCH_ENDED]) {
        run_wait(run, next_step_due, launch);
        struct step step = lifecycle_next(&run->progress, &launch->limits);
        if (step.kind == EVENT_LAUNCH_ENDED && launch->launcher.output.printed.length > 0)
            ADD_EVENT(run, EVENT_LAUNCHER_SAID,
                      .text = buffer_text(&launch->launcher.output.printed));
        ADD_EVENT(run, step.kind, .amount = launch->limits.start);
        struct error error;
        if (carry_out(launch, step.kind, &error) < 0)
            run_fail(run, error.exit_code, "%s", error.text);
    }
}

static int open_listener(struct launch *launch, struct error *error)
{
    struct launch_spec *spec = &launch->spec;
    int machine_count = spec->inventory ? spec->inventory->machine_count : LINE_HOSTS_AT_ONCE;
    launch->listener =
        listener_create(launch->run->loop, &spec->secret, machine_count, admit, launch, error);
    if (!launch->listener)
        return -1;
    bool one_host = spec->layout && (spec->native ? machine_count : spec->layout->node_count) == 1;
    if (one_host && is_this_host(spec->layout->nodes[0].host))
        return 0;
    spec->port = listener_open_to_network(launch->listener, spec->context->address,
                                          launch->run->job->network.port_range, error);
    return spec->port < 0 ? -1 : 0;
}

static int begin(struct launch *launch, struct error *error)
{
    struct run *run = launch->run;
    if (open_listener(launch, error) < 0 ||
        launch_build(&launch->spec, &launch->command, error) < 0)
        return -1;
    if (run->options.verbose)
        launch_print(stderr, &launch->command);
    launch->launcher.output.echo = run->options.verbose;
    launch->output = output_create(run->logs, run->notices, run->recent_output, run->job->result);
    loop_add(run->loop, &launch->output_news, output_news(launch->output), on_output_news, launch);
    if (launcher_process_start(&launch->launcher, run->loop, &launch->command, error) < 0)
        return -1;
    if (run->context->line && run->context->line->launcher_has_input)
        *ARRAY_ADD(launch->readers, launch->reader_count) = take_fd(&launch->launcher.input);
    return 0;
}

static void conclude(struct launch *launch)
{
    struct run *run = launch->run;
    struct history history = launch_history(launch);
    launch->event_count = history.count;
    launch->outcome = outcome_of(&history);
    bool failed = launch->outcome.error.exit_code != 0;
    int shortage = listener_shortage(launch->listener);
    if (failed && shortage && launch->outcome.cause.kind != CAUSE_ERROR)
        error_append(&launch->outcome.error,
                     "\n  dlaunch had to refuse connections: %s; raise ulimit -n on the host where "
                     "dlaunch runs",
                     strerror(shortage));
    if (!failed && run->progress.killed)
        warn_user(
            "had to kill %d daemon%s that did not end on TERM\n  raise grace to give more time",
            run->progress.killed, plural(run->progress.killed));
    if (launch->launcher.pid && (failed || run->progress.seen[EVENT_LAUNCHER_TERMINATED]))
        launcher_process_sweep(&launch->launcher);
    if (failed && launch->outcome.started &&
        !(run->progress.seen[EVENT_OUTPUT_ABANDONED] && run->progress.seen[EVENT_OUTPUT_CUT]))
        output_end_line(launch->output);

    /* Nothing of the launch stays in the run's loop. */
    loop_watch(run->loop, &launch->output_news, 0);
    listener_destroy(TAKE(launch->listener));
    launcher_process_clear(&launch->launcher);
    for (int i = 0; i < launch->links.host_count; i++)
        channel_destroy(TAKE(launch->links.hosts[i]->channel));
}

struct launch_limits launch_limits_of(const struct run *run)
{
    const struct scheduler *scheduler = run->context->allocation->scheduler;
    const struct line *line = run->context->line;
    bool asks_scheduler = line && run->context->launcher->flavour->scheduler;
    return (struct launch_limits){.may_queue = asks_scheduler,
                                  .awaits_launcher =
                                      asks_scheduler || (line && line->launcher_has_output),
                                  .has_scheduler = scheduler && scheduler->time_to_save,
                                  .start = run->job->start_timeout,
                                  .deadline = run->deadline};
}

struct launch *launch_run(struct run *run, struct launch_spec spec, struct launch_limits limits,
                          launch_answer *answer, void *owner)
{
    spec.context = run->context;
    spec.restart_count = run->try;
    spec.secret = (struct secret){{random_u64(), random_u64()}};
    struct launch *launch = NEW(launch, .run = run, .spec = spec, .limits = limits,
                                .answer = answer, .owner = owner, .first_event = run->events.count);
    const struct event *call = run_call_to_end(run);
    struct event earlier_call = call ? *call : (struct event){0};
    ADD_EVENT(run, EVENT_LAUNCH_BEGAN, .number = spec.layout ? spec.layout->rank_count : 0);
    host_links_init(&launch->links, run, spec.inventory);

    struct error error;
    run->launch = launch;
    if (earlier_call.kind != EVENT_NONE)
        run_add_event(run, earlier_call);
    else if (begin(launch, &error) < 0)
        run_fail(run, error.exit_code, "%s", error.text);
    else
        see_through(launch);
    run->launch = NULL;
    conclude(launch);
    return launch;
}

int launch_result(const struct launch *launch, struct error *error)
{
    enum cause_kind kind = launch->outcome.cause.kind;
    *error = launch->outcome.error;
    if (!launch->outcome.started && launch->spec.layout &&
        (kind == CAUSE_LAUNCHER_ENDED || kind == CAUSE_START_TIMEOUT))
        error_append(error, "\n  to check each host, run `dlaunch doctor` with the same job");
    return error->exit_code ? -1 : 0;
}

void launch_destroy(struct launch *launch)
{
    if (!launch)
        return;
    for (int i = 0; i < launch->reader_count; i++)
        close_on_return(&launch->readers[i]);
    free(launch->readers);
    output_destroy(launch->output);
    host_links_clear(&launch->links);
    launch_command_clear(&launch->command);
    free(launch);
}
