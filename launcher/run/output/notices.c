#include "run/output/notices.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/file.h"

struct notices {
    struct loop *loop;
    FILE *original;
    FILE *stream;      /* its lock guards what follows, since the output's thread warns too */
    struct watch room; /* a copy of the descriptor, which the loop may be watching already */
    struct buffer kept;
    bool lent;
};

/* Returns false if room must be waited for. Only the loop's own thread may end that watch. */
static bool flush(struct notices *notices)
{
    if (!notices->lent)
        write_what_fits(notices->room.fd, &notices->kept);
    bool needs_room = !notices->lent && notices->kept.length > 0;
    if (needs_room)
        loop_watch(notices->loop, &notices->room, EPOLLOUT);
    return !needs_room;
}

static void on_room(void *owner)
{
    struct notices *notices = owner;
    flockfile(notices->stream);
    if (flush(notices))
        loop_watch(notices->loop, &notices->room, 0);
    funlockfile(notices->stream);
}

static ssize_t on_print(void *owner, const char *text, size_t length)
{
    struct notices *notices = owner;
    buffer_add(&notices->kept, text, length);
    flush(notices);
    return (ssize_t)length;
}

struct notices *notices_create(struct loop *loop)
{
    struct notices *notices = NEW(notices, .loop = loop, .original = stderr);
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    notices->room = (struct watch){.fd = fd, .ready = on_room, .owner = notices};
    notices->stream = fopencookie(notices, "w", (cookie_io_functions_t){.write = on_print});
    setvbuf(notices->stream, NULL, _IONBF, 0);
    if (fd >= 0)
        stderr = notices->stream;
    return notices;
}

void notices_destroy(struct notices *notices)
{
    stderr = notices->original;
    fclose(notices->stream);
    loop_close(notices->loop, &notices->room);
    buffer_clear(&notices->kept);
    free(notices);
}

bool notices_are_waiting(struct notices *notices)
{
    flockfile(notices->stream);
    bool waiting = notices->kept.length > 0;
    funlockfile(notices->stream);
    return waiting;
}

/* The thread must not be cancelled while it holds the lock. */
static bool set_lent(struct notices *notices, bool wanted)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    flockfile(notices->stream);
    notices->lent = false;
    bool flushed = flush(notices);
    notices->lent = wanted && flushed;
    funlockfile(notices->stream);
    pthread_setcancelstate(cancel_state, NULL);
    return flushed;
}

bool notices_lend_stream(struct notices *notices)
{
    return set_lent(notices, true);
}

void notices_reclaim_stream(struct notices *notices)
{
    set_lent(notices, false);
}
