/* The commands that have connected to a dlaunch which answers each request at once. */
#pragma once

#include <sys/queue.h>

#include "protocol/channel.h"
#include "protocol/listener.h"

/* Starts as `{.loop, .on_request, .owner}`. */
struct callers {
    struct loop *loop;
    /* Returns false to hang up. */
    bool (*on_request)(void *owner, struct channel *caller, int type, struct wire *body);
    void *owner;

    struct secret secret;
    struct listener *listener; /* NULL if none could be made */
    LIST_HEAD(, caller) connected;
};

/* Makes a new secret, and admits those on this host who know it. */
void callers_listen(struct callers *callers);

void callers_clear(struct callers *callers);
