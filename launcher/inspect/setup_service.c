#include "inspect/setup_service.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "inspect/request.h"
#include "protocol/channel.h"
#include "protocol/listener.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/siphash.h"

struct caller {
    struct setup_service *service;
    struct channel *channel;
    LIST_ENTRY(caller) link;
};

struct setup_service {
    pthread_t thread;
    bool has_thread, ending;
    struct loop *loop;
    struct watch end_request;
    struct secret secret;
    struct listener *listener;
    atomic_bool *told_to_end;
    LIST_HEAD(, caller) callers;
};

static bool on_request(void *owner, int type, struct wire *body)
{
    struct caller *caller = owner;
    int signal = type == ASK_SIGNAL ? wire_get_int(body, 0, NSIG) : 0;
    if (!ends_run(signal))
        return false;
    *caller->service->told_to_end = true;
    channel_send_int(caller->channel, REPLY_DONE, 0);
    return kill(getpid(), signal) == 0;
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
    struct setup_service *service = owner;
    if (fd < 0)
        return;
    struct caller *caller = NEW(caller, .service = service);
    caller->channel = channel_create(service->loop, fd, &handlers, caller);
    LIST_INSERT_HEAD(&service->callers, caller, link);
}

static void on_end_request(void *owner)
{
    ((struct setup_service *)owner)->ending = true;
}

static void *serve(void *owner)
{
    struct setup_service *service = owner;
    while (!service->ending)
        loop_turn(service->loop, NEVER);
    return NULL;
}

/* With every signal blocked, so that each still goes to the main thread. */
static bool start_thread(struct setup_service *service)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    service->has_thread = pthread_create(&service->thread, NULL, serve, service) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return service->has_thread;
}

void entry_open_to_network(struct listener *listener, const struct job *job,
                           struct job_entry *entry)
{
    const char *chosen = job->network.interface;
    SCOPED(interfaces) interfaces = interfaces_list(chosen);
    if (interfaces.addresses.count == 0)
        return;
    const char *address = chosen ? interfaces.addresses.items[0] : NULL;
    int port =
        listener_open_to_network(listener, address, job->network.port_range, &(struct error){0});
    if (port <= 0)
        return;
    entry->port = port;
    if (address)
        strlist_add(&entry->addresses, address);
    else
        strlist_extend(&entry->addresses, interfaces.addresses.items);
}

struct setup_service *setup_service_create(struct job_entry *entry, const struct job *job,
                                           atomic_bool *told_to_end)
{
    struct setup_service *service =
        NEW(setup_service, .loop = loop_create(), .secret = {{random_u64(), random_u64()}},
            .told_to_end = told_to_end);
    loop_add(service->loop, &service->end_request, eventfd(0, EFD_CLOEXEC), on_end_request,
             service);
    entry->secret = service->secret;
    service->listener =
        listener_create(service->loop, &service->secret, 0, admit, service, &(struct error){0});
    /* Otherwise this phase is over before another host could ask. */
    if (service->listener && job->setup.count > 0)
        entry_open_to_network(service->listener, job, entry);
    if (service->listener && start_thread(service))
        return service;
    setup_service_destroy(service);
    return NULL;
}

void setup_service_destroy(struct setup_service *service)
{
    if (!service)
        return;
    if (service->has_thread) {
        eventfd_write(service->end_request.fd, 1);
        pthread_join(service->thread, NULL);
    }
    listener_destroy(service->listener);
    for (struct caller *next, *caller = LIST_FIRST(&service->callers); caller; caller = next) {
        next = LIST_NEXT(caller, link);
        on_caller_left(caller, 0);
    }
    loop_close(service->loop, &service->end_request);
    loop_destroy(service->loop);
    free(service);
}
