#include "util/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/buffer.h"
#include "util/clock.h"
#include "util/file.h"

/* Nothing tells a process in the background that it has been brought to the foreground. */
static const double FOREGROUND_CHECK_INTERVAL = 0.25;

struct outlet {
    struct pump *pump;
    struct watch watch;
    size_t written; /* of what is pending */
};

struct pump {
    struct loop *loop;
    struct watch from;
    struct outlet **outlets;
    int outlet_count;
    int open_count;
    int behind_count; /* open ones that have yet to take all that is pending */
    struct buffer pending;
    double retry_at;
    bool has_read;
    int failure;
};

enum wish { FOR_NOTHING, FOR_INPUT, FOR_ROOM };

static void wait_for(struct pump *pump, enum wish wish)
{
    loop_watch(pump->loop, &pump->from, wish == FOR_INPUT ? EPOLLIN : 0);
    pump->behind_count = wish == FOR_ROOM ? pump->open_count : 0;
    for (int i = 0; i < pump->outlet_count; i++) {
        pump->outlets[i]->written = 0;
        loop_watch(pump->loop, &pump->outlets[i]->watch, wish == FOR_ROOM ? EPOLLOUT : 0);
    }
}

static void finish(struct pump *pump)
{
    loop_close(pump->loop, &pump->from);
    for (int i = 0; i < pump->outlet_count; i++)
        loop_close(pump->loop, &pump->outlets[i]->watch);
    buffer_clear(&pump->pending);
}

static bool is_device(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode);
}

static void take_in(void *owner)
{
    struct pump *pump = owner;
    /* epoll does not take a regular file; poll says that one is always ready. */
    if (poll(&(struct pollfd){.fd = pump->from.fd, .events = POLLIN}, 1, 0) == 0) {
        wait_for(pump, FOR_INPUT);
        return;
    }
    ssize_t length = read_into(pump->from.fd, &pump->pending);
    int failure = length < 0 ? errno : 0;
    if (length > 0) {
        pump->has_read = true;
        wait_for(pump, FOR_ROOM);
    } else if (failure == EAGAIN || (failure == EIO && is_device(pump->from.fd))) {
        wait_for(pump, FOR_NOTHING);
        pump->retry_at = clock_now() + FOREGROUND_CHECK_INTERVAL;
    } else if (!failure || (failure == EBADF && is_device(pump->from.fd))) {
        finish(pump); /* nohup says "no input" by a /dev/null that cannot be read */
    } else {
        pump->failure = failure; /* `to` stays open: closing it would pass for the data's end */
        wait_for(pump, FOR_NOTHING);
    }
}

static void on_room(void *owner)
{
    struct outlet *outlet = owner;
    struct pump *pump = outlet->pump;
    size_t left = pump->pending.length - outlet->written;
    ssize_t length = left ? write(outlet->watch.fd, pump->pending.data + outlet->written, left) : 0;
    if (length < 0 && errno != EAGAIN) {
        loop_close(pump->loop, &outlet->watch);
        pump->open_count--;
    } else if (length != (ssize_t)left) {
        outlet->written += length > 0 ? (size_t)length : 0;
        return;
    }
    if (--pump->behind_count > 0) {
        loop_watch(pump->loop, &outlet->watch, 0);
    } else if (pump->open_count == 0) {
        finish(pump);
    } else {
        buffer_consume(&pump->pending, pump->pending.length);
        take_in(pump);
    }
}

struct pump *pump_create(struct loop *loop, int from, int to)
{
    struct pump *pump = NEW(pump, .loop = loop, .retry_at = NEVER);
    pump->from = (struct watch){.fd = from, .ready = take_in, .owner = pump};
    if (to >= 0)
        pump_add(pump, to);
    return pump;
}

void pump_add(struct pump *pump, int to)
{
    struct outlet *outlet = xcalloc(1, sizeof(*outlet));
    *outlet = (struct outlet){pump, {.fd = to, .ready = on_room, .owner = outlet}, 0};
    *ARRAY_ADD(pump->outlets, pump->outlet_count) = outlet;
    pump->open_count++;
    pump->behind_count++;
    fcntl(to, F_SETFL, O_NONBLOCK);
    loop_watch(pump->loop, &outlet->watch, EPOLLOUT);
}

void pump_destroy(struct pump *pump)
{
    if (!pump)
        return;
    finish(pump);
    for (int i = 0; i < pump->outlet_count; i++)
        free(pump->outlets[i]);
    free(pump->outlets);
    free(pump);
}

bool pump_has_read(const struct pump *pump)
{
    return pump->has_read;
}

int pump_failure(const struct pump *pump)
{
    return pump->failure;
}

double pump_tick(struct pump *pump)
{
    if (!pump)
        return NEVER;
    if (clock_now() >= pump->retry_at) {
        pump->retry_at = NEVER;
        wait_for(pump, FOR_ROOM);
    }
    return pump->retry_at;
}
