#include "relay/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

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

/* One stream of one rank. */
struct tap {
    struct collector *collector;
    struct watch watch;
    int rank;
    enum stream stream;
    struct buffer unfinished;
    double show_at; /* when to send that as it is */
    struct tail tail;
    bool widened;
    double started_at, typed_at;
    struct buffer typed; /* what its terminal has had no room for */
    LIST_ENTRY(tap) link;
};

struct collector {
    struct loop *loop;
    struct loop *reading; /* the taps: one watch in `loop`, to pause them all at once */
    struct watch reading_watch;
    struct watch uplink;
    LIST_HEAD(, tap) taps;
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

static void queue_unfinished(struct tap *tap)
{
    struct buffer *pending = &tap->collector->pending;
    tap->show_at = NEVER;
    if (tap->unfinished.length == 0)
        return;
    frame_pack_header(&(struct frame){tap->rank, tap->stream, NULL, tap->unfinished.length},
                      pending);
    buffer_add(pending, tap->unfinished.data, tap->unfinished.length);
    buffer_consume(&tap->unfinished, tap->unfinished.length);
}

/* Makes a frame of the unfinished line and the `length` bytes that have been read in after its
 * place, so that the bulk of the output is never copied. */
static void queue_in_place(struct tap *tap, size_t length)
{
    struct buffer *pending = &tap->collector->pending;
    struct buffer *begun = &tap->unfinished;
    char *rest = pending->data + pending->length + FRAME_HEADER_SIZE + begun->length;
    char first = *rest; /* a buffer puts a NUL after what it is given */
    frame_pack_header(&(struct frame){tap->rank, tap->stream, NULL, begun->length + length},
                      pending);
    buffer_add(pending, begun->data, begun->length);
    *rest = first;
    buffer_consume(begun, begun->length);
    first = rest[length];
    buffer_commit(pending, length);
    rest[length] = first;
    tap->show_at = NEVER;
}

/* A progress bar is shown as it goes, and so is a prompt, where someone could answer or watch it.
 * Any other line waits for its end, or another rank's output could cut it. */
static void schedule(struct tap *tap, size_t read_size)
{
    struct collector *collector = tap->collector;
    const struct buffer *line = &tap->unfinished;
    bool watched = collector->briefing->terminal[tap->stream] || collector->briefing->attach;
    bool prompt = (watched || tap->rank == 0) && line->length < PROMPT_LIMIT;
    bool shown = line->length > 0 && read_size % STDIO_BLOCK != 0 &&
                 (prompt || memchr(line->data, '\r', line->length));
    if (!shown && collector->briefing->rank_count > 1)
        tap->show_at = NEVER;
    else if (isinf(tap->show_at) && line->length > 0)
        tap->show_at = clock_now() + (watched ? TERMINAL_PATIENCE : PIPE_PATIENCE);
    if (shown && clock_now() < tap->typed_at + TERMINAL_PATIENCE)
        tap->show_at = 0; /* the echo of a key */
    collector->next_tick = fmin(collector->next_tick, tap->show_at);
}

/* Returns whether there was anything to read. */
static bool read_tap(struct tap *tap)
{
    struct collector *collector = tap->collector;
    size_t lead_in = FRAME_HEADER_SIZE + tap->unfinished.length;
    char *chunk = buffer_reserve(&collector->pending, lead_in + READ_SIZE) + lead_in;
    ssize_t result = read(tap->watch.fd, chunk, READ_SIZE);
    if (result <= 0) {
        if (result == 0 || errno != EAGAIN) {
            queue_unfinished(tap);
            loop_close(tap->collector->reading, &tap->watch);
        }
        return false;
    }
    size_t length = (size_t)result;
    tail_add(&tap->tail, chunk, length, clock_now());
    const char *line_end = memrchr(chunk, '\n', length);
    size_t whole = line_end ? (size_t)(line_end + 1 - chunk) : 0;
    if (whole > 0 || tap->unfinished.length >= LINE_LIMIT)
        queue_in_place(tap, whole);
    buffer_add(&tap->unfinished, chunk + whole, length - whole);
    schedule(tap, length);
    if (length >= USUAL_PIPE_SIZE && !tap->widened && collector->wide_pipes < WIDE_PIPES) {
        fcntl(tap->watch.fd, F_SETPIPE_SZ, READ_SIZE);
        tap->widened = true;
        collector->wide_pipes++;
    }
    return true;
}

static void pass_on_typed(struct tap *tap)
{
    ssize_t length = write(tap->watch.fd, tap->typed.data, tap->typed.length);
    if (length >= 0 || errno != EAGAIN)
        buffer_consume(&tap->typed, length < 0 ? tap->typed.length : (size_t)length);
    loop_watch(tap->collector->reading, &tap->watch,
               tap->typed.length > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static void on_tap_ready(void *owner)
{
    struct tap *tap = owner;
    if (tap->typed.length > 0)
        pass_on_typed(tap);
    /* While the front-end is behind, the rest stays in the pipes. */
    if (!tap->collector->reading_watch.events && tap->collector->pending.length > LINE_LIMIT)
        return;
    read_tap(tap);
    if (tap->collector->pending.length >= USUAL_PIPE_SIZE)
        flush(tap->collector); /* while it is still in the cache */
}

static void on_any_tap_ready(void *owner)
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
    struct collector *collector = xcalloc(1, sizeof(*collector));
    collector->loop = loop;
    collector->reading = loop_create();
    collector->reading_watch = (struct watch){
        .fd = loop_fd(collector->reading), .ready = on_any_tap_ready, .owner = collector};
    collector->uplink = (struct watch){.fd = fd, .ready = on_uplink_ready, .owner = collector};
    collector->next_tick = NEVER;
    collector->briefing = briefing;
    collector->handlers = handlers;
    collector->owner = owner;
    flush(collector);
    return collector;
}

static void tap_destroy(struct tap *tap)
{
    loop_close(tap->collector->reading, &tap->watch);
    LIST_REMOVE(tap, link);
    buffer_clear(&tap->unfinished);
    buffer_clear(&tap->typed);
    buffer_clear(&tap->tail.text);
    free(tap);
}

void collector_disconnect(struct collector *collector)
{
    loop_close(collector->loop, &collector->uplink);
    flush(collector);
}

void collector_add(struct collector *collector, int rank, const int streams[2])
{
    for (int stream = STREAM_ERR; stream >= STREAM_OUT; stream--) {
        struct tap *tap = xcalloc(1, sizeof(*tap));
        *tap = (struct tap){.collector = collector,
                            .watch = {.fd = streams[stream], .ready = on_tap_ready, .owner = tap},
                            .rank = rank,
                            .stream = stream,
                            .show_at = NEVER};
        fcntl(tap->watch.fd, F_SETFL, O_NONBLOCK);
        loop_watch(collector->reading, &tap->watch, EPOLLIN);
        LIST_INSERT_HEAD(&collector->taps, tap, link);
    }
}

static struct tap *tap_of(const struct collector *collector, int rank, enum stream stream)
{
    struct tap *tap = LIST_FIRST(&collector->taps);
    while (tap && (tap->rank != rank || tap->stream != stream))
        tap = LIST_NEXT(tap, link);
    return tap;
}

void collector_note_start(struct collector *collector, int rank)
{
    struct tap *out = tap_of(collector, rank, STREAM_OUT);
    if (out)
        out->started_at = clock_now();
}

double collector_silence(const struct collector *collector, int rank)
{
    double latest = 0;
    for (int stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        const struct tap *tap = tap_of(collector, rank, stream);
        int unread = 0;
        /* A rank that waits for a slow reader has something to say. */
        if (!tap || (ioctl(tap->watch.fd, FIONREAD, &unread) == 0 && unread > 0))
            return 0;
        latest = fmax(latest, fmax(tap->started_at, tap->tail.written_at));
    }
    return clock_now() - latest;
}

void collector_type(struct collector *collector, struct wire *message)
{
    struct typing typing = {0};
    typing_transfer(message, &typing);
    struct tap *tap = tap_of(collector, typing.rank, STREAM_OUT);
    struct winsize window = {.ws_row = (unsigned short)typing.rows,
                             .ws_col = (unsigned short)typing.columns};
    if (!tap || !collector->briefing->attach || message->failed)
        return;
    if (window.ws_col > 0)
        ioctl(tap->watch.fd, TIOCSWINSZ, &window);
    tap->typed_at = clock_now();
    if (tap->typed.length < LINE_LIMIT)
        buffer_add(&tap->typed, typing.keys, typing.key_count);
    pass_on_typed(tap);
}

static void drain(struct tap *tap)
{
    for (int reads = 0; reads < FINAL_READS && read_tap(tap);)
        reads++;
    queue_unfinished(tap);
}

char *collector_end_rank(struct collector *collector, int rank, bool stopped, double *silence)
{
    struct tap *out = tap_of(collector, rank, STREAM_OUT);
    struct tap *err = tap_of(collector, rank, STREAM_ERR);
    *silence = 0;
    if (!out || !err)
        return xstrdup("");
    drain(out);
    drain(err);
    double written_at;
    char *text = tail_choose(&out->tail, &err->tail, stopped, &written_at);
    if (*text)
        *silence = clock_now() - written_at;
    tap_destroy(out);
    tap_destroy(err);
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
    for (struct tap *tap = LIST_FIRST(&collector->taps); tap; tap = LIST_NEXT(tap, link)) {
        if (tap->show_at <= now)
            queue_unfinished(tap);
        collector->next_tick = fmin(collector->next_tick, tap->show_at);
    }
    flush(collector);
    return collector->next_tick;
}
