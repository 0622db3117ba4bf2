#include "util/loop.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"

struct loop {
    int fd;
    struct epoll_event batch[256];
    int batch_size;
};

static int or_die(int result)
{
    if (result >= 0)
        return result;
    fprintf(stderr, "%s: cannot watch its descriptors: %s\n", program_invocation_short_name,
            strerror(errno));
    _exit(EXIT_INTERNAL);
}

struct loop *loop_create(void)
{
    return NEW(loop, .fd = or_die(epoll_create1(EPOLL_CLOEXEC)));
}

void loop_destroy(struct loop *loop)
{
    if (loop)
        close(loop->fd);
    free(loop);
}

int loop_fd(const struct loop *loop)
{
    return loop->fd;
}

void loop_watch(struct loop *loop, struct watch *watch, uint32_t events)
{
    if (events == watch->events || watch->fd < 0)
        return;
    int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    or_die(epoll_ctl(loop->fd, change, watch->fd,
                     &(struct epoll_event){.events = events, .data.ptr = watch}));
    watch->events = events;
    /* Its owner may be freed before the rest of this turn's batch is served. */
    for (int i = 0; !events && i < loop->batch_size; i++)
        if (loop->batch[i].data.ptr == watch)
            loop->batch[i].data.ptr = NULL;
}

void loop_add(struct loop *loop, struct watch *watch, int fd, void (*ready)(void *owner),
              void *owner)
{
    *watch = (struct watch){.fd = fd, .ready = ready, .owner = owner};
    loop_watch(loop, watch, EPOLLIN);
}

void loop_close(struct loop *loop, struct watch *watch)
{
    loop_watch(loop, watch, 0);
    close_on_return(&watch->fd);
}

bool loop_turn(struct loop *loop, double deadline)
{
    int ready =
        epoll_wait(loop->fd, loop->batch, LENGTH_OF(loop->batch), clock_poll_timeout(deadline));
    /* It is interrupted when the process has been stopped, and then says nothing. */
    loop->batch_size = ready < 0 && errno == EINTR ? 0 : or_die(ready);
    for (int i = 0; i < loop->batch_size; i++) {
        const struct watch *watch = loop->batch[i].data.ptr;
        if (watch)
            watch->ready(watch->owner);
    }
    loop->batch_size = 0;
    return ready != 0;
}
