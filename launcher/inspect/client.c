#include "inspect/client.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "protocol/dial.h"
#include "util/child.h"
#include "util/clock.h"

enum { ANSWER_SECONDS = 3, ASKED_AT_ONCE = 128 };

static int dial(const struct job_entry *job, struct error *error)
{
    struct front_end_address address = {job->secret, job->addresses, .port = job->port};
    return dial_front_end(&address, PURPOSE_CONTROL, error);
}

static bool is_here(const struct job_entry *job)
{
    return strcmp(job->host, this_host_name()) == 0 && job->network == registry_network();
}

bool has_live_dlaunch(const struct job_entry *job)
{
    return !job->batch_system && (job->state == JOB_RUNNING || job->state == JOB_SETTING_UP);
}

bool answers_questions(const struct job_entry *job)
{
    return !job->batch_system && job->state == JOB_RUNNING;
}

/* Returns the job's state. Only the job's own dlaunch can prove its secret, so another process that
 * has reused the id or the port is not mistaken for it. */
static int ask_state(const void *context, int no_socket)
{
    (void)no_socket;
    const struct job_entry *job = context;
    struct error error;
    if (dial(job, &error) >= 0)
        return (int)job->state;
    bool was_refused = error.system_error == ECONNREFUSED || error.system_error == ECONNRESET;
    return is_here(job) || was_refused ? JOB_KILLED : JOB_UNREACHABLE;
}

/* Dialling blocks, so each job is asked by a child of its own. */
static void ask_states(struct job_entry *jobs, int count)
{
    AUTO_FREE struct child *askers = xcalloc((size_t)count, sizeof(*askers));
    for (int first = 0, next = 0; first < count; first = next) {
        for (int begun = 0; next < count && begun < ASKED_AT_ONCE; next++) {
            struct child_spec spec = {.name = "a process",
                                      .function = ask_state,
                                      .context = &jobs[next],
                                      .death_signal = SIGKILL,
                                      .time_limit = ANSWER_SECONDS};
            if (has_live_dlaunch(&jobs[next]) &&
                child_start(&askers[next], &spec, &(struct error){0}) == 0)
                begun++;
        }
        for (int i = first; i < next; i++) {
            if (askers[i].pid == 0)
                continue;
            if (child_wait(&askers[i], NULL, 0) == CHILD_TIMED_OUT)
                child_kill(&askers[i]);
            int status = askers[i].status;
            jobs[i].state =
                askers[i].ended && WIFEXITED(status) ? WEXITSTATUS(status) : JOB_UNREACHABLE;
        }
    }
}

/* A job that seems killed may have moved on since its file was read: from its set-up to its launch,
 * which has another way in, or to an end in good order. */
static void confirm_killed(struct job_entry *job)
{
    for (struct job_entry fresh = {0}; registry_load(&fresh, job->id);) {
        if (fresh.ended == 0 && fresh.setting_up == job->setting_up) {
            job_entry_clear(&fresh);
            break;
        }
        fresh.job_began = job->job_began;
        job_entry_clear(job);
        *job = fresh;
        fresh = (struct job_entry){0};
        ask_states(job, 1);
        if (job->state != JOB_KILLED || job->ended > 0)
            return;
    }
    /* Only the job's own host can be sure: from another, a firewall's refusal looks the same. */
    if (job->sweep) {
        registry_remove(job);
    } else if (is_here(job)) {
        job->ended = registry_now();
        job->exit_code = -1;
        registry_write(job);
    }
}

void runs_find_states(struct job_entry *entries, int count)
{
    ask_states(entries, count);
    FOR_EACH (entry, entries, count)
        if (entry->state == JOB_KILLED && entry->ended == 0)
            confirm_killed(entry);
}

const char *job_state_name(const struct job_entry *job)
{
    static const char *const names[] = {
        [JOB_RUNNING] = "running",    [JOB_SETTING_UP] = "setting up", [JOB_PENDING] = "pending",
        [JOB_CLOSING] = "ending",     [JOB_UNREACHABLE] = "no answer", [JOB_KILLED] = "killed",
        [JOB_DEQUEUED] = "left queue"};
    if (job->state == JOB_ENDED)
        return job->exit_code ? "failed" : "succeeded";
    return job->state == JOB_DEQUEUED && job->cancelled ? "cancelled" : names[job->state];
}

static void describe_submission(struct buffer *text, const struct job_entry *job)
{
    const char *id = job->scheduler_id;
    if (job->state == JOB_DEQUEUED)
        buffer_printf(text, "has ended: job %s %s", id, job->cause ? job->cause : "left the queue");
    else if (job->state == JOB_UNREACHABLE)
        buffer_printf(
            text,
            "was submitted on %s as job %s, and its scheduler gives no answer on this host: %s",
            job->host, id, job->cause ? job->cause : "");
    else if (job->state == JOB_CLOSING)
        buffer_printf(text, "is ending, as job %s", id);
    else if (job->state == JOB_PENDING)
        buffer_printf(text, "is pending in the queue, as job %s", id);
    else if (job->state == JOB_SETTING_UP)
        buffer_printf(text, "is setting up, as job %s", id);
    else
        buffer_printf(
            text, "is the array %s, with tasks that run\n  name a task; see \"dlaunch ps\"", id);
}

char *job_describe(const struct job_entry *job)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s (%s) ", job->name, job->id);
    if (job->batch_system)
        describe_submission(&text, job);
    else if (job->state == JOB_ENDED)
        buffer_printf(&text, "has ended with exit code %d%s%s", job->exit_code,
                      job->cause ? ": " : "", job->cause ? job->cause : "");
    else if (job->state == JOB_KILLED)
        buffer_printf(&text, "has ended: its dlaunch on %s was killed", job->host);
    else if (job->state == JOB_UNREACHABLE)
        buffer_printf(&text,
                      "does not answer on %s, port %d\n"
                      "  its dlaunch may be suspended, or that host may be down or behind a "
                      "firewall (network.port_range)",
                      job->host, job->port);
    else if (job->state == JOB_SETTING_UP)
        buffer_printf(&text, "is setting up on %s, and has no ranks yet", job->host);
    else
        buffer_add_text(&text, "is running");
    return buffer_take(&text);
}

int job_advise_forgetting(const struct job_entry *job, struct error *error)
{
    return error_append(error, "\n  if you know that it has ended: dlaunch stop --forget %s",
                        job->id);
}

int job_refuse(const struct job_entry *job, struct error *error)
{
    AUTO_FREE char *text = job_describe(job);
    if (job->state != JOB_UNREACHABLE)
        return fail(error, EXIT_USAGE, "%s", text);
    fail(error, EXIT_INTERNAL, "%s", text);
    return job_advise_forgetting(job, error);
}

static bool on_reply(void *owner, int type, struct wire *body)
{
    struct client *client = owner;
    if (type == REPLY_TEXT) {
        buffer_add(&client->text, body->data, body->length);
    } else if (type == REPLY_FRAMES && client->show) {
        for (struct frame frame; frame_unpack(&frame, body, RANK_LIMIT);)
            client->show(client->owner, &frame);
        channel_send(client->channel, ASK_MORE, NULL);
    } else if (type == REPLY_DONE && !client->done) {
        int code = wire_get_int(body, 0, UCHAR_MAX);
        fail(&client->outcome, code, "%.*s", (int)body->length, body->data);
        client->done = true;
    }
    return true;
}

static void on_hang_up(void *owner, int reason)
{
    (void)reason;
    struct client *client = owner;
    channel_destroy(TAKE(client->channel));
}

int client_connect(struct client *client, const struct job_entry *job, struct error *error)
{
    static const struct channel_handlers handlers = {on_reply, on_hang_up};
    if (!has_live_dlaunch(job))
        return job_refuse(job, error);
    int fd = dial(job, error);
    if (fd < 0)
        return fail(error, EXIT_USAGE, "%s (%s) has just ended", job->name, job->id);
    client->loop = loop_create();
    client->channel = channel_create(client->loop, fd, &handlers, client);
    return 0;
}

void client_clear(struct client *client)
{
    channel_destroy(client->channel);
    loop_destroy(client->loop);
    buffer_clear(&client->text);
}

int client_wait(struct client *client, bool answer_needed, struct error *error)
{
    while (client->channel && !client->done)
        loop_turn(client->loop, NEVER);
    if (!client->done)
        return answer_needed ? fail(error, EXIT_USAGE, "the job ended before it could answer") : 0;
    client->done = false;
    *error = client->outcome;
    return error->exit_code ? -1 : 0;
}

int client_ask(struct client *client, const struct job_entry *job, int question,
               const struct buffer *body, struct error *error)
{
    if (client_connect(client, job, error) < 0)
        return -1;
    channel_send(client->channel, question, body);
    return client_wait(client, true, error);
}
