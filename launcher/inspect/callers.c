#include "inspect/callers.h"

#include <stdlib.h>

#include "util/siphash.h"

struct caller {
    struct callers *all;
    struct channel *channel;
    LIST_ENTRY(caller) link;
};

static bool on_request(void *owner, int type, struct wire *body)
{
    struct caller *caller = owner;
    return caller->all->on_request(caller->all->owner, caller->channel, type, body);
}

static void on_caller_left(void *owner, int reason)
{
    (void)reason;
    struct caller *caller = owner;
    channel_destroy(caller->channel);
    LIST_REMOVE(caller, link);
    free(caller);
}

static void admit(void *owner, int fd, enum purpose purpose)
{
    static const struct channel_handlers handlers = {on_request, on_caller_left};
    (void)purpose;
    struct callers *callers = owner;
    if (fd < 0)
        return;
    struct caller *caller = NEW(caller, .all = callers);
    caller->channel = channel_create(callers->loop, fd, &handlers, caller);
    LIST_INSERT_HEAD(&callers->connected, caller, link);
}

void callers_listen(struct callers *callers)
{
    callers->secret = (struct secret){{random_u64(), random_u64()}};
    callers->listener =
        listener_create(callers->loop, &callers->secret, 0, admit, callers, &(struct error){0});
}

void callers_clear(struct callers *callers)
{
    listener_destroy(TAKE(callers->listener));
    for (struct caller *next, *caller = LIST_FIRST(&callers->connected); caller; caller = next) {
        next = LIST_NEXT(caller, link);
        channel_finish(caller->channel);
        on_caller_left(caller, 0);
    }
}
