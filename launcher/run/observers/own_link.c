/* When other hosts stop answering, looks whether the network link of dlaunch's own host is down.
 * The hosts are then not to blame, and EVENT_OWN_LINK_DOWN says so. */
#include "run/launch/launch.h"

/* The observer's state is the list of this host's addresses by which relays have reached it. */
static void look(const struct strlist *addresses, struct run *run)
{
    bool is_down = addresses->count > 0;
    for (int i = 0; is_down && i < addresses->count; i++)
        is_down = !address_has_link(addresses->items[i]);
    if (is_down && !run->progress.seen[EVENT_OWN_LINK_DOWN])
        ADD_EVENT(run, EVENT_OWN_LINK_DOWN);
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    if (event->kind == EVENT_RELAY_JOINED && event->number) {
        const struct host_links *hosts = &run->launch->links;
        const char *address = hosts->hosts[hosts->host_count - 1]->front_end_address;
        /* An address that works without a carrier is reached through some other link. */
        if (strlist_find(self, address) < 0 && address_has_link(address))
            strlist_add(self, address);
    }
    /* A launch fails to start if the link is down at its beginning, even for a moment. */
    if (event->kind == EVENT_HOST_LOST || event->kind == EVENT_LAUNCH_BEGAN ||
        (event->kind == EVENT_LAUNCH_ENDED && !run->progress.seen[EVENT_FINISHED]))
        look(self, run);
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)run, (void)result;
    strlist_clear(self);
}

const struct observer own_link_observer = {sizeof(struct strlist), .on_event = on_event,
                                           .end = end};
