#include "relay/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libraries/library.h"
#include "protocol/messages.h"
#include "relay/tail.h"
#include "util/clock.h"

enum {
    READ_SIZE = 256 * 1024,
    USUAL_PIPE_SIZE = 64 * 1024,
    WIDE_PIPES = 16,      /* few, since the kernel limits the size of all a user's pipes together */
    LINE_LIMIT = 1 << 20, /* a longer line goes in pieces */
    PROMPT_LIMIT = 1024,  /* a longer unfinished line is no prompt */
    STDIO_BLOCK = 4096,   /* a buffered program stops in mid-line at multiples of this */
    FINAL_READS = 256,    /* more than a pipe holds, should some outsider keep writing to it */
};

/* How long an unfinished line waits for its end, if it is to be shown without one. */
static const double TERMINAL_PATIENCE = 0.1;
static const double PIPE_PATIENCE = 0.5;

/* Reads the stdout or the stderr of one rank. */
struct stream_reader {
    struct collector *collector;
    struct watch watch;
    int original;         /* the stream that `watch` has a copy of, or -1 */
    bool missed_launcher; /* as in its frames */
    int rank;
    enum stream stream;
    struct buffer unfinished;
    double show_at; /* when to send that as it is */
    struct tail tail;
    bool widened;
    double started_at, typed_at;
    struct buffer typed; /* what its terminal has had no room for */
    LIST_ENTRY(stream_reader) link;
};

struct collector {
    struct loop *loop;
    struct loop *reading; /* holds the readers, so that one watch in `loop` pauses them all */
    struct watch reading_watch;
    struct watch uplink;
    LIST_HEAD(, stream_reader) readers;
    struct buffer pending;
    size_t sent;
    struct buffer receipts;
    double next_tick;
    const struct briefing *briefing;
    const struct collector_handlers *handlers;
    void *owner;
    int wide_pipes;
};

static void flush(struct collector *collector)
{
    struct buffer *pending = &collector->pending;
    if (collector->sent < pending->length) {
        ssize_t length = send(collector->uplink.fd, pending->data + collector->sent,
                              pending->length - collector->sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (length >= 0)
            collector->sent += (size_t)length;
        else if (errno != EAGAIN)
            collector->sent = pending->length; /* no one is left to read it */
    }
    bool behind = collector->sent < pending->length;
    if (!behind) {
        buffer_consume(pending, pending->length);
        collector->sent = 0;
    }
    loop_watch(collector->loop, &collector->uplink, behind ? EPOLLIN | EPOLLOUT : EPOLLIN);
    loop_watch(collector->loop, &collector->reading_watch, behind ? 0 : EPOLLIN);
}

static void queue_header(const struct stream_reader *reader, size_t length)
{
    struct frame frame = {reader->rank, reader->stream, NULL, length, reader->missed_launcher};
    frame_pack_header(&frame, &reader->collector->pending);
}

static void queue_unfinished(struct stream_reader *reader)
{
    struct buffer *pending = &reader->collector->pending;
    reader->show_at = NEVER;
    if (reader->unfinished.length == 0)
        return;
    queue_header(reader, reader->unfinished.length);
    buffer_add(pending, reader->unfinished.data, reader->unfinished.length);
    buffer_consume(&reader->unfinished, reader->unfinished.length);
}

/* Makes a frame of the unfinished line and the `length` bytes that have been read in after its
 * place, so that the bulk of the output is never copied. */
static void queue_in_place(struct stream_reader *reader, size_t length)
{
    struct buffer *pending = &reader->collector->pending;
    struct buffer *begun = &reader->unfinished;
    char *rest = pending->data + pending->length + FRAME_HEADER_SIZE + begun->length;
    char first = *rest; /* a buffer puts a NUL after what it is given */
    queue_header(reader, begun->length + length);
    buffer_add(pending, begun->data, begun->length);
    *rest = first;
    buffer_consume(begun, begun->length);
    first = rest[length];
    buffer_commit(pending, length);
    rest[length] = first;
    reader->show_at = NEVER;
}

/* Decides when to send an unfinished line. A progress bar is sent as it grows. So is a prompt, if
 * someone could answer or watch it. Any other line waits for its end, because another rank's output
 * could cut it in two. */
static void schedule(struct stream_reader *reader, size_t read_size)
{
    struct collector *collector = reader->collector;
    const struct buffer *line = &reader->unfinished;
    bool watched = collector->briefing->terminal[reader->stream] || collector->briefing->attach;
    bool prompt = (watched || reader->rank == 0) && line->length < PROMPT_LIMIT;
    bool shown = line->length > 0 && read_size % STDIO_BLOCK != 0 &&
                 (prompt || memchr(line->data, '\r', line->length));
    if (!shown && collector->briefing->rank_count > 1)
        reader->show_at = NEVER;
    else if (isinf(reader->show_at) && line->length > 0)
        reader->show_at = clock_now() + (watched ? TERMINAL_PATIENCE : PIPE_PATIENCE);
    if (shown && clock_now() < reader->typed_at + TERMINAL_PATIENCE)
        reader->show_at = 0; /* the echo of a key */
    collector->next_tick = fmin(collector->next_tick, reader->show_at);
}

/* Returns whether there was anything to read. */
static bool read_stream(struct stream_reader *reader)
{
    struct collector *collector = reader->collector;
    size_t lead_in = FRAME_HEADER_SIZE + reader->unfinished.length;
    char *chunk = buffer_reserve(&collector->pending, lead_in + READ_SIZE) + lead_in;
    ssize_t result = read(reader->watch.fd, chunk, READ_SIZE);
    if (result <= 0) {
        if (result == 0 || errno != EAGAIN) {
            queue_unfinished(reader);
            loop_close(reader->collector->reading, &reader->watch);
        }
        return false;
    }
    size_t length = (size_t)result;
    tail_add(&reader->tail, chunk, length, clock_now());
    const char *line_end = memrchr(chunk, '\n', length);
    size_t whole = line_end ? (size_t)(line_end + 1 - chunk) : 0;
    if (whole > 0 || reader->unfinished.length >= LINE_LIMIT)
        queue_in_place(reader, whole);
    buffer_add(&reader->unfinished, chunk + whole, length - whole);
    schedule(reader, length);
    if (length >= USUAL_PIPE_SIZE && !reader->widened && collector->wide_pipes < WIDE_PIPES) {
        fcntl(reader->watch.fd, F_SETPIPE_SZ, READ_SIZE);
        reader->widened = true;
        collector->wide_pipes++;
    }
    return true;
}

static void pass_on_typed(struct stream_reader *reader)
{
    ssize_t length = write(reader->watch.fd, reader->typed.data, reader->typed.length);
    if (length >= 0 || errno != EAGAIN)
        buffer_consume(&reader->typed, length < 0 ? reader->typed.length : (size_t)length);
    loop_watch(reader->collector->reading, &reader->watch,
               reader->typed.length > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static void on_stream_ready(void *owner)
{
    struct stream_reader *reader = owner;
    if (reader->typed.length > 0)
        pass_on_typed(reader);
    /* While the front-end is behind, the rest stays in the pipes. */
    if (!reader->collector->reading_watch.events && reader->collector->pending.length > LINE_LIMIT)
        return;
    read_stream(reader);
    if (reader->collector->pending.length >= USUAL_PIPE_SIZE)
        flush(reader->collector); /* while it is still in the cache */
}

static void on_any_stream_ready(void *owner)
{
    struct collector *collector = owner;
    loop_turn(collector->reading, 0);
    flush(collector);
}

static void on_uplink_ready(void *owner)
{
    struct collector *collector = owner;
    char chunk[4096];
    ssize_t length = recv(collector->uplink.fd, chunk, sizeof(chunk), MSG_DONTWAIT);
    if (length > 0)
        buffer_add(&collector->receipts, chunk, (size_t)length);
    else if (length == 0 || errno != EAGAIN) {
        loop_close(collector->loop, &collector->uplink);
        collector->handlers->broken(collector->owner);
    }

    struct wire receipts = WIRE_FROM(&collector->receipts);
    while (receipts.length >= sizeof(int))
        collector->handlers->delivered(collector->owner,
                                       wire_get_int(&receipts, INT32_MIN, INT32_MAX));
    buffer_consume(&collector->receipts, collector->receipts.length - receipts.length);
    flush(collector);
}

struct collector *collector_create(struct loop *loop, int fd, const struct briefing *briefing,
                                   const struct collector_handlers *handlers, void *owner)
{
    struct collector *collector =
        NEW(collector, .loop = loop, .reading = loop_create(), .next_tick = NEVER,
            .briefing = briefing, .handlers = handlers, .owner = owner);
    loop_add(loop, &collector->uplink, fd, on_uplink_ready, collector);
    loop_add(loop, &collector->reading_watch, loop_fd(collector->reading), on_any_stream_ready,
             collector);
    return collector;
}

static void reader_destroy(struct stream_reader *reader)
{
    loop_close(reader->collector->reading, &reader->watch);
    close_on_return(&reader->original);
    LIST_REMOVE(reader, link);
    buffer_clear(&reader->unfinished);
    buffer_clear(&reader->typed);
    buffer_clear(&reader->tail.text);
    free(reader);
}

void collector_disconnect(struct collector *collector)
{
    loop_close(collector->loop, &collector->uplink);
    flush(collector);
}

static void read_from(struct stream_reader *reader, int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    loop_add(reader->collector->reading, &reader->watch, fd, on_stream_ready, reader);
}

void collector_add(struct collector *collector, int rank, const struct rank_streams *streams)
{
    bool is_copied = collector->briefing->launcher_has_output;
    for (int stream = STREAM_ERR; stream >= STREAM_OUT; stream--) {
        struct stream_reader *reader =
            NEW(stream_reader, .collector = collector, .rank = rank, .stream = stream,
                .show_at = NEVER, .original = is_copied ? streams->own[stream] : -1);
        read_from(reader, is_copied ? streams->copied[stream] : streams->own[stream]);
        LIST_INSERT_HEAD(&collector->readers, reader, link);
    }
}

static struct stream_reader *reader_of(const struct collector *collector, int rank,
                                       enum stream stream)
{
    struct stream_reader *reader = LIST_FIRST(&collector->readers);
    while (reader && (reader->rank != rank || reader->stream != stream))
        reader = LIST_NEXT(reader, link);
    return reader;
}

void collector_note_start(struct collector *collector, int rank)
{
    struct stream_reader *out = reader_of(collector, rank, STREAM_OUT);
    if (out)
        out->started_at = clock_now();
}

double collector_silence(const struct collector *collector, int rank)
{
    double latest = 0;
    for (int stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        const struct stream_reader *reader = reader_of(collector, rank, stream);
        int unread = 0;
        /* A rank whose output waits for a slow reader does not count as silent. */
        if (!reader || (ioctl(reader->watch.fd, FIONREAD, &unread) == 0 && unread > 0))
            return 0;
        latest = fmax(latest, fmax(reader->started_at, reader->tail.written_at));
    }
    return clock_now() - latest;
}

void collector_type(struct collector *collector, struct wire *message)
{
    struct typing typing = {0};
    typing_transfer(message, &typing);
    struct stream_reader *reader = reader_of(collector, typing.rank, STREAM_OUT);
    struct winsize window = {.ws_row = (unsigned short)typing.rows,
                             .ws_col = (unsigned short)typing.columns};
    if (!reader || !collector->briefing->attach || message->failed)
        return;
    if (window.ws_col > 0)
        ioctl(reader->watch.fd, TIOCSWINSZ, &window);
    reader->typed_at = clock_now();
    if (reader->typed.length < LINE_LIMIT)
        buffer_add(&reader->typed, typing.keys, typing.key_count);
    pass_on_typed(reader);
}

static void drain(struct stream_reader *reader)
{
    for (int reads = 0; reads < FINAL_READS && read_stream(reader);)
        reads++;
    queue_unfinished(reader);
}

/* After an MPI_Abort, Hydra may kill a shim before it has copied the program's last words. They go
 * to the logs. With `shows_uncopied`, dlaunch also prints them in the launcher's place. */
static void drain_original(struct stream_reader *reader, bool shows_uncopied)
{
    loop_close(reader->collector->reading, &reader->watch);
    read_from(reader, take_fd(&reader->original));
    reader->missed_launcher = shows_uncopied;
    drain(reader);
}

char *collector_end_rank(struct collector *collector, int rank, bool stopped, double *silence)
{
    struct stream_reader *out = reader_of(collector, rank, STREAM_OUT);
    struct stream_reader *err = reader_of(collector, rank, STREAM_ERR);
    *silence = 0;
    if (!out || !err)
        return xstrdup("");
    drain(out);
    drain(err);
    if (collector->briefing->launcher_has_output) {
        /* The message about the failure shows the end of stderr. */
        drain_original(err, false);
        drain_original(out, mpi_has_abort_notice(buffer_text(&err->tail.text)));
    }
    double written_at;
    char *text = tail_choose(&out->tail, &err->tail, stopped, &written_at);
    if (*text)
        *silence = clock_now() - written_at;
    reader_destroy(out);
    reader_destroy(err);
    frame_pack_header(&(struct frame){.rank = rank, .stream = STREAM_END}, &collector->pending);
    flush(collector);
    return text;
}

double collector_tick(struct collector *collector)
{
    /* While reading is paused, the end of a line may be waiting in its pipe. */
    if (!collector->reading_watch.events)
        return NEVER;
    double now = clock_now();
    if (now < collector->next_tick)
        return collector->next_tick;
    loop_turn(collector->reading, 0);
    collector->next_tick = NEVER;
    for (struct stream_reader *reader = LIST_FIRST(&collector->readers); reader;
         reader = LIST_NEXT(reader, link)) {
        if (reader->show_at <= now)
            queue_unfinished(reader);
        collector->next_tick = fmin(collector->next_tick, reader->show_at);
    }
    flush(collector);
    return collector->next_tick;
}
