#include "run/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "run/output/display.h"
#include "run/output/result.h"
#include "util/clock.h"
#include "util/file.h"

/* Large reads are fast, but every connection may come to hold one. */
enum { LARGE_READ = 256 * 1024, SMALL_READ = 16 * 1024, FEW_CONNECTIONS = 32 };

/* For the thread to end: first by itself, and then when cancelled. */
static const double STOP_PATIENCE = 0.25;

struct connection {
    struct output *output;
    struct watch watch;
    struct buffer in;
    struct buffer receipts;
};

struct output {
    struct loop *loop;
    struct connection **connections;
    int connection_count;
    int rank_count;
    bool *ended; /* for each rank: all of its output has been written */
    struct display *display;
    struct logs *logs;
    struct notices *notices;
    struct recent_output *recent;
    struct result_finder *result; /* or NULL */
    struct watch stop;
    int news[2];
    pthread_t thread;
    bool running, stopping;
    bool holds_lines; /* for output.merge: a rank may have ended, and its lines not be shown */
    bool stuck;       /* the thread could not be ended, so what it uses is never freed */
};

static void handle_frame(struct connection *connection, const struct frame *frame)
{
    struct output *output = connection->output;
    recent_output_add(output->recent, frame, output->rank_count);
    result_finder_add(output->result, frame);
    /* Only in a write may this thread be stuck, and so only there may it be cancelled. */
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    if (output->logs)
        logs_write(output->logs, frame);
    pthread_testcancel();
    int failure = display_show(output->display, frame);
    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (failure)
        write_fully(output->news[1], &failure, sizeof(failure));
    if (frame->stream == STREAM_END) {
        output->ended[frame->rank] = true;
        wire_put_int(&connection->receipts, frame->rank);
    }
}

static void send_receipts(struct connection *connection)
{
    struct buffer *receipts = &connection->receipts;
    if (receipts->length > 0) {
        ssize_t sent = send(connection->watch.fd, receipts->data, receipts->length, MSG_NOSIGNAL);
        buffer_consume(receipts, sent > 0 ? (size_t)sent : 0);
    }
    loop_watch(connection->output->loop, &connection->watch,
               receipts->length > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

/* Returns whether there was anything to read. */
static bool read_connection(struct connection *connection)
{
    struct output *output = connection->output;
    size_t size = output->connection_count <= FEW_CONNECTIONS ? LARGE_READ : SMALL_READ;
    ssize_t length = recv(connection->watch.fd, buffer_reserve(&connection->in, size), size, 0);
    bool ended = length == 0 || (length < 0 && errno != EAGAIN);
    buffer_commit(&connection->in, length > 0 ? (size_t)length : 0);

    struct wire rest = WIRE_FROM(&connection->in);
    for (struct frame frame; frame_unpack(&frame, &rest, output->rank_count);)
        handle_frame(connection, &frame);
    buffer_consume(&connection->in, connection->in.length - rest.length);
    if (ended || rest.failed)
        loop_close(output->loop, &connection->watch);
    else
        send_receipts(connection);
    return length > 0;
}

static void on_connection_ready(void *owner)
{
    read_connection(owner);
}

static void on_stop(void *owner)
{
    struct output *output = owner;
    output->stopping = true;
}

static void show_held_lines(struct output *output, double due_by)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    int failure = display_catch_up(output->display, due_by);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (failure)
        write_fully(output->news[1], &failure, sizeof(failure));
}

static void *serve(void *owner)
{
    struct output *output = owner;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    while (!output->stopping) {
        loop_turn(output->loop, display_due(output->display));
        show_held_lines(output, clock_now());
    }
    /* What a lost host sent before it went. */
    for (int i = 0; i < output->connection_count; i++)
        while (read_connection(output->connections[i]))
            continue;
    show_held_lines(output, NEVER);
    output->holds_lines = false;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    logs_mark_gaps(output->logs);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    write_fully(output->news[1], &(int){OUTPUT_FINISHED}, sizeof(int));
    return NULL;
}

struct output *output_create(struct logs *logs, struct notices *notices,
                             struct recent_output *recent, const char *result)
{
    struct output *output = NEW(output, .loop = loop_create(), .logs = logs, .notices = notices,
                                .recent = recent, .result = result_finder_create(result));
    loop_add(output->loop, &output->stop, eventfd(0, EFD_CLOEXEC), on_stop, output);
    if (pipe2(output->news, O_CLOEXEC | O_NONBLOCK) < 0)
        output->news[0] = output->news[1] = -1;
    return output;
}

void output_add(struct output *output, int fd)
{
    struct connection *connection = NEW(connection, .output = output);
    loop_add(output->loop, &connection->watch, fd, on_connection_ready, connection);
    *ARRAY_ADD(output->connections, output->connection_count) = connection;
}

int output_start(struct output *output, const struct output_spec *spec, int rank_count,
                 struct error *error)
{
    output->rank_count = rank_count;
    output->ended = xcalloc((size_t)rank_count, sizeof(bool));
    output->display = display_create(spec, rank_count, output->notices);
    output->holds_lines = spec->merge;
    int failure = pthread_create(&output->thread, NULL, serve, output);
    output->running = failure == 0;
    return failure ? fail(error, EXIT_INTERNAL, "cannot start a thread: %s", strerror(failure)) : 0;
}

int output_news(const struct output *output)
{
    return output->news[0];
}

void output_finish(struct output *output)
{
    eventfd_write(output->stop.fd, 1);
}

static void do_nothing(int signal)
{
    (void)signal;
}

void output_abandon_reader(struct output *output)
{
    if (!output->running)
        return;
    display_abandon_reader(output->display);
    /* URG is ignored by default, so the handler changes nothing else. */
    signal(SIGURG, do_nothing);
    pthread_kill(output->thread, SIGURG);
}

static bool join_soon(pthread_t thread)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long nanoseconds = now.tv_nsec + (long)(STOP_PATIENCE * 1e9);
    struct timespec limit = {now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_timedjoin_np(thread, NULL, &limit) == 0;
}

int output_stop(struct output *output)
{
    if (!output->running)
        return -1;
    output_finish(output);
    if (!join_soon(output->thread)) {
        pthread_cancel(output->thread);
        output->stuck = !join_soon(output->thread);
        notices_reclaim_stream(output->notices);
    }
    if (output->logs)
        logs_writer_stopped(output->logs, output->stuck);
    output->running = false;
    for (int rank = 0; rank < output->rank_count; rank++)
        if (!output->ended[rank])
            return rank;
    return output->holds_lines || display_has_dropped(output->display) ? 0 : -1;
}

const char *output_result(const struct output *output)
{
    return output && !output->stuck ? result_finder_number(output->result) : NULL;
}

void output_end_line(struct output *output)
{
    if (output->display && !output->stuck)
        display_end_line(output->display);
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    output_stop(output);
    if (output->stuck) {
        for (int i = 0; i < output->connection_count; i++)
            shutdown(output->connections[i]->watch.fd, SHUT_RDWR);
        return;
    }
    free(output->ended);
    for (int i = 0; i < output->connection_count; i++) {
        struct connection *connection = output->connections[i];
        loop_close(output->loop, &connection->watch);
        buffer_clear(&connection->in);
        buffer_clear(&connection->receipts);
        free(connection);
    }
    free(output->connections);
    loop_close(output->loop, &output->stop);
    close_on_return(&output->news[0]);
    close_on_return(&output->news[1]);
    display_destroy(output->display);
    result_finder_destroy(output->result);
    loop_destroy(output->loop);
    free(output);
}
