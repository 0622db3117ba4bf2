/* dlaunch attach: joins this terminal to a rank's. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/command.h"
#include "inspect/client.h"
#include "inspect/jobs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

enum { DETACH_KEY = ']' & 0x1f };

/* When piped keys have run out, the rank's answers are awaited until it is silent for this long. */
static const double LINGER = 1;

struct session {
    struct client client;
    int signals;
    double detach_at;
    bool keys_ended, rank_ended;
};

static void show_frame(void *owner, const struct frame *frame)
{
    struct session *session = owner;
    session->rank_ended |= frame->stream == STREAM_END;
    write_fully(frame->stream == STREAM_ERR ? STDERR_FILENO : STDOUT_FILENO, frame->data,
                frame->length);
    if (session->keys_ended)
        session->detach_at = clock_now() + LINGER;
}

static void send_keys(struct session *session, const char *keys, size_t count)
{
    struct winsize window = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
    SCOPED(buffer) message = {0};
    struct typing typing = {
        .rows = window.ws_row, .columns = window.ws_col, .keys = keys, .key_count = count};
    typing_transfer(WIRE_TO(&message), &typing);
    channel_send(session->client.channel, ASK_TYPE, &message);
}

/* Returns false to detach. */
static bool read_keys(struct session *session)
{
    char keys[4096];
    ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));
    if (count <= 0) {
        session->keys_ended = true;
        session->detach_at = clock_now() + LINGER;
        return true;
    }
    const char *detach = memchr(keys, DETACH_KEY, (size_t)count);
    send_keys(session, keys, detach ? (size_t)(detach - keys) : (size_t)count);
    return !detach;
}

static void converse(struct session *session)
{
    struct client *client = &session->client;
    send_keys(session, "", 0);
    for (bool staying = true; staying && client->channel && !session->rank_ended;) {
        struct pollfd sources[] = {{session->keys_ended ? -1 : STDIN_FILENO, POLLIN, 0},
                                   {session->signals, POLLIN, 0},
                                   {loop_fd(client->loop), POLLIN, 0}};
        staying = poll(sources, LENGTH_OF(sources), clock_poll_timeout(session->detach_at)) != 0;
        if (sources[0].revents)
            staying = read_keys(session);
        for (int signal; (signal = signals_next(session->signals));) {
            staying &= signal == SIGWINCH;
            send_keys(session, "", 0);
        }
        loop_turn(client->loop, 0);
    }
}

/* The rank's terminal edits and echoes, and makes a signal of Ctrl-C; this one still ends lines. */
static void converse_raw(struct session *session, int rank, const char *job_name)
{
    struct termios usual;
    bool is_terminal = tcgetattr(STDIN_FILENO, &usual) == 0;
    if (is_terminal) {
        struct termios raw = usual;
        cfmakeraw(&raw);
        raw.c_oflag = usual.c_oflag;
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }
    /* Only now, since a Ctrl-C that answers it must be the rank's. */
    fprintf(stderr, "dlaunch: attached to rank %d of %s; Ctrl-] detaches\n", rank, job_name);
    converse(session);
    if (is_terminal)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &usual);
}

static int attach(const struct invocation *invocation, struct error *error)
{
    SCOPED(registry) jobs = {0};
    const struct job_entry *job = jobs_choose(&jobs, &invocation->words, error);
    if (!job)
        return -1;
    if (!answers_questions(job))
        return job_refuse(job, error);
    const char *chosen = invocation_flag(invocation, "rank");
    int rank = 0;
    if (chosen ? !text_to_int(chosen, 0, job->ranks - 1, &rank) : job->ranks > 1)
        return fail(error, EXIT_USAGE,
                    "attach needs the number of a rank\n"
                    "  give --rank with a number from 0 to %d",
                    job->ranks - 1);

    struct session session = {.client = {.show = show_frame, .owner = &session},
                              .detach_at = NEVER};
    int result = client_connect(&session.client, job, error);
    if (result == 0) {
        channel_send_int(session.client.channel, ASK_ATTACH, rank);
        result = client_wait(&session.client, true, error);
    }
    if (result == 0) {
        AUTO_CLOSE int signals = session.signals =
            signals_watch((int[]){SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0});
        channel_send(session.client.channel, ASK_MORE, NULL);
        converse_raw(&session, rank, job->name);
        bool ended = session.rank_ended || !session.client.channel;
        fprintf(stderr, "\ndlaunch: rank %d %s\n", rank, ended ? "has ended" : "keeps running");
    }
    client_clear(&session.client);
    return result;
}

const struct command attach_command = {
    .name = "attach",
    .synopsis = "[JOB] --rank RANK",
    .summary = "Open a terminal on one rank, for a debugger.",
    .details =
        "The job must have attach: true. Ctrl-] detaches and leaves the rank running. Every\n"
        "other key goes to the rank, even Ctrl-C.\n" JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"rank", "RANK", "The rank to attach to."}, {0}},
    .run = attach,
};
