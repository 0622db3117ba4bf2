/* When other hosts stop answering, looks whether the network link of dlaunch's own host is down.
 * The hosts are then not to blame, and EVENT_OWN_LINK_DOWN says so. */
#include "run/launch/launch.h"

struct own_link {
    struct strlist addresses; /* of this host, by which the relays have reached it */
    bool was_down;
};

static void look(struct own_link *link, struct run *run)
{
    bool is_down = false;
    for (int i = 0; i < link->addresses.count; i++)
        is_down |= !address_has_link(link->addresses.items[i]);
    if (is_down && !link->was_down)
        ADD_EVENT(run, EVENT_OWN_LINK_DOWN);
    link->was_down = is_down;
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    struct own_link *link = self;
    if (event->kind == EVENT_RELAY_JOINED && event->number) {
        const struct host_links *hosts = &run->launch->links;
        strlist_add_once(&link->addresses, hosts->hosts[hosts->host_count - 1]->front_end_address);
    }
    /* A launch fails to start if the link is down at its beginning, even for a moment. */
    if (event->kind == EVENT_HOST_LOST || event->kind == EVENT_LAUNCH_BEGAN ||
        (event->kind == EVENT_LAUNCH_ENDED && !run->progress.seen[EVENT_FINISHED]))
        look(link, run);
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)run, (void)result;
    strlist_clear(&((struct own_link *)self)->addresses);
}

const struct observer own_link_observer = {sizeof(struct own_link), .on_event = on_event,
                                           .end = end};
