#include "run/launch/printout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/messages.h"
#include "util/file.h"

enum { OWN_LIMIT = 64 * 1024, READ_SIZE = 64 * 1024 };

static void keep(struct buffer *kept, const char *text)
{
    if (kept->length < OWN_LIMIT)
        buffer_add_text(kept, text);
}

static void end_notice(struct printout_stream *stream)
{
    struct printout *printout = stream->printout;
    AUTO_FREE char *text = buffer_take(&stream->notice);
    enum notice_kind kind = text_starts_with(text, SHIM_COMPLAINT)
                                ? NOTICE_OF_END
                                : flavour_classify_notice(printout->flavour, text);
    /* What is noise under dlaunch's own srun options may be news under the user's. */
    bool is_news = printout->shows_start && !printout->ranks_run && printout->flavour->scheduler;
    if (kind == NOTICE_NOISE && !is_news)
        return;
    bool is_shown = printout->has_ranks_output || (printout->shows_start && !printout->ranks_run);
    if (printout->echo && !is_shown)
        fputs(text, stderr);
    if (printout->terminated)
        return;
    if (is_shown && !printout->has_ranks_output)
        buffer_add_text(&stream->pending, text);
    /* Until the ranks run, any notice may be the one that explains why they never do. */
    if (kind == NOTICE_OF_END || !printout->ranks_run || (is_shown && mpi_has_abort_notice(text)))
        keep(&printout->printed, text);
    if (kind == NOTICE_FOR_USER && !is_shown)
        buffer_add_text(&printout->for_user, text);
}

/* Open MPI 5 ends its notices with a NUL. Returns the new length. */
static size_t remove_nuls(char *text, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length; i++)
        if (text[i])
            text[kept++] = text[i];
    return kept;
}

static void sort_line(struct printout_stream *stream, const char *text, size_t length)
{
    struct printout *printout = stream->printout;
    AUTO_FREE char *copy = xstrndup(text, length);
    struct launcher_line line = {copy, text + length, stream->user.fd == STDERR_FILENO,
                                 printout->has_children, &stream->in_notice};
    if (printout->has_ranks_output && !printout->terminated)
        buffer_add_text(&stream->pending, copy);
    bool spawned = printout->flavour && printout->flavour->read_line &&
                   printout->flavour->read_line(&line) && !printout->has_ranks_output &&
                   printout->ranks_run && !printout->terminated &&
                   !text_starts_with(line.text, SHIM_COMPLAINT);
    printout->has_children |= spawned;
    buffer_add_text(spawned ? &stream->pending : &stream->notice, line.text);
    bool goes_on = stream->in_notice && stream->notice.length < OWN_LIMIT;
    if (!spawned && !goes_on)
        end_notice(stream);
}

static void sort_lines(struct printout_stream *stream, bool ended)
{
    struct buffer *partial = &stream->partial;
    size_t done = 0;
    while (done < partial->length) {
        char *start = partial->data + done;
        size_t left = partial->length - done;
        const char *newline = memchr(start, '\n', left);
        if (!newline && !ended && left < READ_SIZE)
            break;
        size_t length = newline ? (size_t)(newline + 1 - start) : left;
        sort_line(stream, start, length);
        done += length;
    }
    if (done > 0)
        buffer_consume(partial, done);
}

/* A slow reader slows the launcher, and not the loop. */
static void pass_on(void *owner)
{
    struct printout_stream *stream = owner;
    struct buffer *pending = &stream->pending;
    write_what_fits(stream->user.fd, pending);
    loop_watch(stream->printout->loop, &stream->user, pending->length ? EPOLLOUT : 0);
    if (stream->source.fd >= 0)
        loop_watch(stream->printout->loop, &stream->source, pending->length ? 0 : EPOLLIN);
}

static void take_in(struct printout_stream *stream)
{
    char *arrived = buffer_reserve(&stream->partial, READ_SIZE);
    ssize_t length = read(stream->source.fd, arrived, READ_SIZE);
    buffer_commit(&stream->partial, length > 0 ? remove_nuls(arrived, (size_t)length) : 0);
    if (length == 0)
        loop_close(stream->printout->loop, &stream->source);
    sort_lines(stream, length == 0);
}

static void on_output(void *owner)
{
    take_in(owner);
    pass_on(owner);
}

void printout_open(struct printout *printout, struct loop *loop, const struct flavour *flavour,
                   int out, int err)
{
    printout->loop = loop;
    printout->flavour = flavour;
    for (int i = 0; i < 2; i++) {
        struct printout_stream *stream = &printout->streams[i];
        *stream = (struct printout_stream){
            .printout = printout,
            .source = {.fd = i ? err : out, .ready = on_output, .owner = stream},
            .user = {.fd = i ? STDERR_FILENO : STDOUT_FILENO, .ready = pass_on, .owner = stream},
        };
        fcntl(stream->source.fd, F_SETFL, O_NONBLOCK);
        loop_watch(printout->loop, &stream->source, EPOLLIN);
    }
}

void printout_drain(struct printout *printout)
{
    for (int i = 0; printout->loop && i < 2; i++) {
        struct printout_stream *stream = &printout->streams[i];
        if (stream->source.fd >= 0)
            take_in(stream); /* one read holds all that a pipe can */
        sort_lines(stream, true);
        end_notice(stream);
        if (!stream->printout->terminated && stream->pending.length > 0) {
            write_fully(stream->user.fd, stream->pending.data, stream->pending.length);
            buffer_clear(&stream->pending);
        }
        pass_on(stream);
    }
}

void printout_close(struct printout *printout)
{
    for (int i = 0; printout->loop && i < 2; i++) {
        struct printout_stream *stream = &printout->streams[i];
        loop_watch(stream->printout->loop, &stream->user, 0);
        loop_close(stream->printout->loop, &stream->source);
        buffer_clear(&stream->partial);
        buffer_clear(&stream->notice);
        buffer_clear(&stream->pending);
    }
    buffer_clear(&printout->printed);
    buffer_clear(&printout->for_user);
}

bool printout_has_line_with(const struct printout *printout, const char *const *phrases)
{
    for (; phrases && *phrases; phrases++) {
        const char *found = strstr(buffer_text(&printout->printed), *phrases);
        if (found && strchr(found, '\n'))
            return true;
    }
    return false;
}
