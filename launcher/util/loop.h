/* An event loop over descriptors. Where the kernel refuses it, the process ends with a message. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

#include "util/alloc.h"

/* Lives in its owner, and must stay where it is while it is in a loop. */
struct watch {
    int fd;
    void (*ready)(void *owner);
    void *owner;
    uint32_t events; /* those being watched for; the loop keeps this */
};

struct loop *loop_create(void);
void loop_destroy(struct loop *loop);
DEFINE_AUTO(loop)

/* Watches for EPOLLIN, EPOLLOUT or both; 0 takes the watch out of the loop. */
void loop_watch(struct loop *loop, struct watch *watch, uint32_t events);

/* Fills in `watch`, and watches its descriptor for EPOLLIN. */
void loop_add(struct loop *loop, struct watch *watch, int fd, void (*ready)(void *owner),
              void *owner);

/* Takes the watch out, closes its descriptor and sets that to -1. Safe inside any callback. */
void loop_close(struct loop *loop, struct watch *watch);

/* Readable while any watch is ready, so one loop can be a watch in another. */
int loop_fd(const struct loop *loop);

/* Waits until something is ready or the deadline comes, and calls the owners. Returns whether
 * anything was ready. */
bool loop_turn(struct loop *loop, double deadline);
