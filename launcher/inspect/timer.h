/* A timer that is a watch in a loop, and costs nothing while it is not set. */
#pragma once

#include <sys/timerfd.h>

#include "util/clock.h"
#include "util/loop.h"

/* loop_close() ends it. */
static inline void timer_open(struct loop *loop, struct watch *timer, void (*ring)(void *owner),
                              void *owner)
{
    *timer = (struct watch){timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), ring, owner, 0};
    loop_watch(loop, timer, EPOLLIN);
}

/* It rings from `due` on, which may be NEVER, until it is set again. */
static inline void timer_set(const struct watch *timer, double due)
{
    double wait = isinf(due) ? 0 : fmin(fmax(due - clock_now(), 1e-6), INT32_MAX);
    struct timespec value = {(time_t)wait, (long)(fmod(wait, 1) * 1e9)};
    timerfd_settime(timer->fd, 0, &(struct itimerspec){.it_value = value}, NULL);
}
