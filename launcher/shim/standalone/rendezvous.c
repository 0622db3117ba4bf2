#include "shim/standalone/rendezvous.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "util/address.h"
#include "util/clock.h"
#include "util/net.h"
#include "util/siphash.h"
#include "util/wire.h"

/* The ports lie below those that the system hands out by itself. */
enum { FIRST_PORT = 20000, PORT_SPAN = 12000, CANDIDATES = 4 };
static const char LOOPBACK[] = "127.0.0.1";
static const double COUNTERSIGN_PATIENCE = 10;

/* What follows from the job's name and secret. None of these tells anything about the others. */
enum purpose { GREETING, COUNTERSIGN, FIRST_CANDIDATE };

static uint64_t derive(const struct rendezvous *rendezvous, int purpose)
{
    AUTO_FREE char *seed =
        xasprintf("%s %s", rendezvous->job_id, rendezvous->secret ? rendezvous->secret : "");
    const uint64_t key[2] = {siphash((uint64_t[]){0, 0}, seed, strlen(seed)),
                             siphash((uint64_t[]){0, 1}, seed, strlen(seed))};
    return siphash(key, &(uint8_t){(uint8_t)purpose}, 1);
}

static int candidate_port(const struct rendezvous *rendezvous, int candidate)
{
    return FIRST_PORT + (int)(derive(rendezvous, FIRST_CANDIDATE + candidate) % PORT_SPAN);
}

static void name_ports(const struct rendezvous *rendezvous, struct error *error)
{
    for (int i = 0; i < CANDIDATES; i++)
        error_append(error, "%s %d", i ? "," : "", candidate_port(rendezvous, i));
}

bool rendezvous_send(int fd, const struct buffer *message, double deadline)
{
    SCOPED(buffer) frame = {0};
    wire_put_int(&frame, (int)message->length);
    buffer_add(&frame, message->data, message->length);
    for (size_t done = 0; done < frame.length;) {
        ssize_t sent = net_await(fd, POLLOUT, deadline)
                           ? send(fd, frame.data + done, frame.length - done, MSG_NOSIGNAL)
                           : -1;
        if (sent < 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

bool rendezvous_receive(int fd, struct buffer *message, size_t limit, double deadline)
{
    SCOPED(buffer) header = {0};
    if (!net_receive_exactly(fd, &header, sizeof(uint32_t), deadline))
        return false;
    struct wire in = WIRE_FROM(&header);
    int length = wire_get_int(&in, 1, (int)limit);
    return !in.failed && net_receive_exactly(fd, message, (size_t)length, deadline);
}

static bool say(const struct rendezvous *rendezvous, int fd, enum purpose word)
{
    SCOPED(buffer) message = {0};
    buffer_printf(&message, "%016" PRIx64, derive(rendezvous, (int)word));
    return rendezvous_send(fd, &message, rendezvous->deadline);
}

static bool hear(const struct rendezvous *rendezvous, int fd, enum purpose word, double patience)
{
    AUTO_FREE char *expected = xasprintf("%016" PRIx64, derive(rendezvous, (int)word));
    SCOPED(buffer) message = {0};
    double deadline = fmin(clock_now() + patience, rendezvous->deadline);
    return rendezvous_receive(fd, &message, strlen(expected), deadline) &&
           strcmp(buffer_text(&message), expected) == 0;
}

int rendezvous_listen(const struct rendezvous *rendezvous, struct error *error)
{
    for (int i = 0; i < CANDIDATES; i++) {
        int port = candidate_port(rendezvous, i);
        AUTO_CLOSE int fd = net_bind(rendezvous->is_local ? LOOPBACK : NULL, &port, true);
        if (fd >= 0 && listen(fd, INT_MAX) == 0)
            return take_fd(&fd);
    }
    fail(error, EXIT_INTERNAL, "cannot listen for the other ranks (%s) on any of the ports",
         strerror(errno));
    name_ports(rendezvous, error);
    return error_append(error, "\n  start the job again: it will get other ports");
}

int rendezvous_accept(const struct rendezvous *rendezvous, int listener)
{
    while (net_await(listener, POLLIN, rendezvous->deadline)) {
        AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE))
            return -1;
        if (fd >= 0 && say(rendezvous, fd, GREETING) &&
            hear(rendezvous, fd, COUNTERSIGN, COUNTERSIGN_PATIENCE))
            return take_fd(&fd);
    }
    return -1;
}

static int knock(const struct rendezvous *rendezvous, const char *address, double patience)
{
    for (int i = 0; i < CANDIDATES; i++) {
        AUTO_CLOSE int fd = net_connect(address, candidate_port(rendezvous, i));
        if (fd >= 0 && hear(rendezvous, fd, GREETING, patience) && say(rendezvous, fd, COUNTERSIGN))
            return take_fd(&fd);
    }
    return -1;
}

int rendezvous_connect(const struct rendezvous *rendezvous, char **address, struct error *error)
{
    bool is_here = rendezvous->is_local || host_names_match(rendezvous->host, this_host_name());
    SCOPED(strlist) addresses = address_resolve(is_here ? LOOPBACK : rendezvous->host);
    if (addresses.count == 0 && rendezvous->alias)
        addresses = address_resolve(rendezvous->alias);
    if (addresses.count == 0)
        return fail(error, EXIT_INTERNAL,
                    "%s cannot resolve %s, where the ranks meet\n"
                    "  add that name to DNS or /etc/hosts, or set MASTER_ADDR to its address",
                    this_host_name(), rendezvous->host);

    /* The longer it takes, the busier the listener may be, and the less it should be pestered. */
    for (double start = clock_now(), now = start; now < rendezvous->deadline; now = clock_now()) {
        for (int i = 0; i < addresses.count; i++) {
            int fd = knock(rendezvous, addresses.items[i], 1 + (now - start));
            if (fd >= 0) {
                *address = xstrdup(addresses.items[i]);
                return fd;
            }
        }
        poll(NULL, 0, 1 + (int)fmin(100 * (now - start), 500));
    }
    fail(error, EXIT_INTERNAL, "%s did not reach dlaunch-shim on %s in time, on any of the ports",
         this_host_name(), rendezvous->host);
    name_ports(rendezvous, error);
    return error_append(error,
                        "\n  start every rank through dlaunch-shim, and let the hosts reach "
                        "each other on ports %d-%d",
                        FIRST_PORT, FIRST_PORT + PORT_SPAN - 1);
}
