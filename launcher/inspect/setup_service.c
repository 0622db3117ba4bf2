#include "inspect/setup_service.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "inspect/callers.h"
#include "inspect/request.h"
#include "util/address.h"
#include "util/clock.h"

struct setup_service {
    pthread_t thread;
    bool has_thread, ending;
    struct loop *loop;
    struct watch end_request;
    atomic_bool *told_to_end;
    struct callers callers;
};

static bool on_request(void *owner, struct channel *caller, int type, struct wire *body)
{
    struct setup_service *service = owner;
    int signal = type == ASK_SIGNAL ? wire_get_int(body, 0, NSIG) : 0;
    if (!ends_run(signal))
        return false;
    *service->told_to_end = true;
    channel_send_int(caller, REPLY_DONE, 0);
    return kill(getpid(), signal) == 0;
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
        NEW(setup_service, .loop = loop_create(), .told_to_end = told_to_end);
    loop_add(service->loop, &service->end_request, eventfd(0, EFD_CLOEXEC), on_end_request,
             service);
    service->callers =
        (struct callers){.loop = service->loop, .on_request = on_request, .owner = service};
    callers_listen(&service->callers);
    entry->secret = service->callers.secret;
    /* Otherwise this phase is over before another host could ask. */
    if (service->callers.listener && job->setup.count > 0)
        entry_open_to_network(service->callers.listener, job, entry);
    if (service->callers.listener && start_thread(service))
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
    callers_clear(&service->callers);
    loop_close(service->loop, &service->end_request);
    loop_destroy(service->loop);
    free(service);
}
