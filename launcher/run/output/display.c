#include "run/output/display.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "run/output/line_merger.h"
#include "run/output/whole_lines.h"
#include "util/clock.h"
#include "util/file.h"

enum { NO_RANK = -1, PREFIX_SIZE = 48 };
enum { USUAL_PIPE_SIZE = 64 * 1024, WIDE_PIPE_SIZE = 512 * 1024 };

struct outlet {
    int fd; /* a copy, so that it can be led elsewhere */
    atomic_bool abandoned;
    bool terminal;
    bool broken;
    bool widened;
    int *open_line;          /* shared, if both outlets lead to one place */
    struct notices *notices; /* if they go there too */
};

struct display {
    struct outlet outlets[2];
    int open_lines[2]; /* the rank whose unfinished line was written last */
    hwloc_bitmap_t shown;
    bool tag, timestamps;
    const char *labels[2]; /* for each stream that other variants of a sweep write to; else NULL */
    struct whole_lines lines; /* of those streams */
    atomic_bool has_dropped;
    struct line_merger *merger; /* or NULL */
    int failure;                /* an errno value that is still to be reported */
    struct buffer text;
};

static bool outputs_are_one(void)
{
    struct stat out, err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           file_is_same(&out, &err);
}

struct display *display_create(const struct output_spec *spec, int rank_count,
                               struct notices *notices)
{
    struct display *display = xcalloc(1, sizeof(*display));
    bool one_place = outputs_are_one();
    for (int stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        int fd = stream == STREAM_OUT ? STDOUT_FILENO : STDERR_FILENO;
        display->open_lines[stream] = NO_RANK;
        display->outlets[stream] =
            (struct outlet){.fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                            .terminal = isatty(fd),
                            .open_line = &display->open_lines[one_place ? 0 : stream],
                            .notices = stream == STREAM_ERR || one_place ? notices : NULL};
    }
    display->shown = hwloc_bitmap_alloc_full();
    if (spec->ranks)
        hwloc_bitmap_list_sscanf(display->shown, spec->ranks);
    hwloc_bitmap_clr_range(display->shown, (unsigned)rank_count, -1);
    display->tag = spec->tag || spec->merge;
    display->timestamps = spec->timestamps;
    display->labels[STREAM_OUT] = spec->file ? NULL : spec->label;
    display->labels[STREAM_ERR] = spec->label;
    if (spec->merge)
        display->merger = line_merger_create(rank_count, hwloc_bitmap_weight(display->shown));
    return display;
}

void display_destroy(struct display *display)
{
    if (!display)
        return;
    for (int stream = STREAM_OUT; stream <= STREAM_ERR; stream++)
        close_on_return(&display->outlets[stream].fd);
    hwloc_bitmap_free(display->shown);
    line_merger_destroy(display->merger);
    whole_lines_clear(&display->lines);
    buffer_clear(&display->text);
    free(display);
}

/* The length of the first line, its end included. A bare \r ends one too: a progress bar goes back
 * over the tag. */
static size_t line_length(const char *data, size_t length)
{
    const char *newline = memchr(data, '\n', length);
    size_t line = newline ? (size_t)(newline + 1 - data) : length;
    const char *back = memchr(data, '\r', line);
    return back && back + 1 != newline ? (size_t)(back + 1 - data) : line;
}

/* Writes up to PREFIX_SIZE bytes, and returns how many. */
static size_t format_time(char *prefix, const struct timespec *time)
{
    size_t length =
        strftime(prefix, PREFIX_SIZE, "%F %T", localtime_r(&time->tv_sec, &(struct tm){0}));
    return length + (size_t)sprintf(prefix + length, ".%03d ", (int)(time->tv_nsec / 1000000));
}

static void add_prefixed(struct display *display, const struct frame *frame, bool at_line_start)
{
    char prefix[2 * PREFIX_SIZE];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t prefix_length = display->timestamps ? format_time(prefix, &now) : 0;
    if (display->tag)
        prefix_length += (size_t)sprintf(prefix + prefix_length, "[%d] ", frame->rank);
    for (size_t done = 0; done < frame->length; at_line_start = true) {
        size_t length = line_length(frame->data + done, frame->length - done);
        if (at_line_start && display->labels[frame->stream])
            buffer_add_text(&display->text, display->labels[frame->stream]);
        buffer_add(&display->text, prefix, at_line_start ? prefix_length : 0);
        buffer_add(&display->text, frame->data + done, length);
        done += length;
    }
}

/* Other processes write to the same place. A pipe keeps only small writes apart. */
static int write_unmixed(int fd, const char *data, size_t length)
{
    while (length > PIPE_BUF) {
        const char *end = memrchr(data, '\n', PIPE_BUF);
        size_t piece = end ? (size_t)(end + 1 - data) : line_length(data, length);
        if (write_fully(fd, data, piece) < 0)
            return -1;
        data += piece;
        length -= piece;
    }
    return write_fully(fd, data, length);
}

static void put(struct display *display, struct outlet *outlet, const char *data, size_t length)
{
    /* With a wider pipe, a flood changes hands with its reader less often. */
    if (length > USUAL_PIPE_SIZE && !outlet->widened) {
        outlet->widened = true;
        if (fcntl(outlet->fd, F_GETPIPE_SZ) == USUAL_PIPE_SIZE)
            fcntl(outlet->fd, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
    }
    if (outlet->broken || length == 0)
        return;
    while (outlet->notices && !outlet->abandoned && !notices_lend_stream(outlet->notices))
        poll(&(struct pollfd){outlet->fd, POLLOUT, 0}, 1, -1);
    bool is_shared = display->labels[outlet - display->outlets];
    if ((is_shared ? write_unmixed(outlet->fd, data, length)
                   : write_fully(outlet->fd, data, length)) < 0) {
        outlet->broken = true;
        display->failure = errno;
    }
    /* A thread that was left behind in that write has outlived the notices. */
    pthread_testcancel();
    if (outlet->abandoned)
        display->has_dropped = true;
    if (outlet->notices)
        notices_reclaim_stream(outlet->notices);
}

static void show_alone(struct display *display, const struct frame *frame)
{
    /* Where people read, one rank's text does not run on in another's line. Elsewhere the bytes are
     * left alone, since they may not be text. */
    struct outlet *outlet = &display->outlets[frame->stream];
    bool prefixed = display->tag || display->timestamps || display->labels[frame->stream];
    bool continues = *outlet->open_line == frame->rank && !display->labels[frame->stream];
    bool interrupts = *outlet->open_line != NO_RANK && *outlet->open_line != frame->rank &&
                      frame->data[0] != '\r';
    struct buffer *text = &display->text;
    buffer_consume(text, text->length);
    if (interrupts && (outlet->terminal || prefixed))
        buffer_add_text(text, "\n");
    if (prefixed)
        add_prefixed(display, frame, !continues);
    *outlet->open_line = frame->data[frame->length - 1] == '\n' ? NO_RANK : frame->rank;
    put(display, outlet, text->data, text->length);
    if (!prefixed)
        put(display, outlet, frame->data, frame->length);
}

static void show_merged(struct display *display, double due_by)
{
    struct buffer *text = &display->text;
    while (line_merger_due(display->merger) < due_by) {
        const struct merged_line *line = line_merger_take(display->merger);
        if (line->is_piece) {
            show_alone(display, &(struct frame){hwloc_bitmap_first(line->ranks), line->stream,
                                                line->text.data, .length = line->text.length});
            continue;
        }
        struct outlet *outlet = &display->outlets[line->stream];
        buffer_consume(text, text->length);
        if (*outlet->open_line != NO_RANK)
            buffer_add_text(text, "\n");
        *outlet->open_line = NO_RANK;
        if (display->labels[line->stream])
            buffer_add_text(text, display->labels[line->stream]);
        if (display->timestamps)
            buffer_commit(text, format_time(buffer_reserve(text, PREFIX_SIZE), &line->time));
        char *ranks = bitmap_text(line->ranks);
        buffer_printf(text, "[%s] ", ranks);
        free(ranks);
        buffer_add(text, line->text.data, line->text.length);
        put(display, outlet, text->data, text->length);
    }
}

static void merge(struct display *display, const struct frame *frame)
{
    double now = clock_now();
    for (struct frame line = *frame; line.data < frame->data + frame->length;
         line.data += line.length) {
        line.length = line_length(line.data, (size_t)(frame->data + frame->length - line.data));
        line_merger_add(display->merger, &line);
        show_merged(display, now);
    }
}

static int take_failure(struct display *display)
{
    int failure = display->failure;
    display->failure = 0;
    return failure;
}

static void show(void *owner, const struct frame *frame)
{
    struct display *display = owner;
    (display->merger ? merge : show_alone)(display, frame);
}

int display_show(struct display *display, const struct frame *frame)
{
    bool is_shown =
        frame->missed_launcher || hwloc_bitmap_isset(display->shown, (unsigned)frame->rank);
    if (is_shown && display->labels[frame->stream == STREAM_END ? STREAM_ERR : frame->stream])
        whole_lines_add(&display->lines, frame, show, display);
    else if (is_shown && frame->length > 0 && frame->stream != STREAM_END)
        show(display, frame);
    return take_failure(display);
}

double display_due(const struct display *display)
{
    return line_merger_due(display->merger);
}

int display_catch_up(struct display *display, double due_by)
{
    show_merged(display, due_by);
    return take_failure(display);
}

void display_abandon_reader(struct display *display)
{
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (int stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        struct outlet *outlet = &display->outlets[stream];
        struct stat status;
        if (fstat(outlet->fd, &status) == 0 && S_ISREG(status.st_mode))
            continue;
        outlet->abandoned = true;
        dup3(nowhere, outlet->fd, O_CLOEXEC);
    }
}

bool display_has_dropped(const struct display *display)
{
    return display->has_dropped;
}

void display_end_line(struct display *display)
{
    struct outlet *outlet = &display->outlets[STREAM_ERR];
    if (*outlet->open_line != NO_RANK && !outlet->broken)
        fputc('\n', stderr);
}
