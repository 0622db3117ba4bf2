#include "protocol/dial.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "util/address.h"
#include "util/clock.h"
#include "util/net.h"

/* An address gets this long to itself before the next is tried beside it. */
static const double HEAD_START = 0.25;
static const double DIAL_TIME_LIMIT = 30;

/* Strangers at the front-end's listener can crowd a relay out in mid-handshake. */
enum { HANDSHAKE_TRIES = 8 };

void front_end_address_transfer(struct wire *wire, struct front_end_address *address)
{
    wire_u64(wire, &address->secret.key[0]);
    wire_u64(wire, &address->secret.key[1]);
    wire_strlist(wire, &address->addresses);
    wire_int(wire, &address->port, 0, UINT16_MAX);
}

static bool send_all(int fd, const struct buffer *bytes)
{
    return send(fd, bytes->data, bytes->length, MSG_NOSIGNAL) == (ssize_t)bytes->length;
}

/* Waits as long as the connection lives: the front-end may be suspended by Ctrl-Z. */
static bool prove(int fd, struct handshake *handshake)
{
    SCOPED(buffer) hello = {0};
    SCOPED(buffer) challenge = {0};
    SCOPED(buffer) answer = {0};
    SCOPED(buffer) welcome = {0};
    net_send_promptly(fd);
    handshake_hello(handshake, &hello);
    return send_all(fd, &hello) && net_receive_exactly(fd, &challenge, CHALLENGE_SIZE, NEVER) &&
           handshake_answer(handshake, &WIRE_FROM(&challenge), &answer) && send_all(fd, &answer) &&
           net_receive_exactly(fd, &welcome, WELCOME_SIZE, NEVER);
}

/* Closes the attempts that have failed, and takes the first that has connected, if any. */
static int take_winner(struct pollfd *attempts, int count, int *reason)
{
    for (int i = 0; i < count; i++) {
        if (!attempts[i].revents)
            continue;
        getsockopt(attempts[i].fd, SOL_SOCKET, SO_ERROR, reason, &(socklen_t){sizeof(*reason)});
        if (*reason == 0)
            return take_fd(&attempts[i].fd);
        close_on_return(&attempts[i].fd);
    }
    return -1;
}

static bool any_pending(const struct pollfd *attempts, int count)
{
    for (int i = 0; i < count; i++)
        if (attempts[i].fd >= 0)
            return true;
    return false;
}

/* Connects to the first of the addresses that answers. */
static int race(const struct strlist *addresses, int port)
{
    AUTO_FREE struct pollfd *attempts = xcalloc((size_t)addresses->count, sizeof(*attempts));
    double deadline = clock_now() + DIAL_TIME_LIMIT;
    int started = 0;
    int winner = -1;
    int reason = ENETUNREACH;
    while (winner < 0 && clock_now() < deadline) {
        if (started < addresses->count) {
            int fd = net_connect(addresses->items[started], port);
            attempts[started++] = (struct pollfd){.fd = fd, .events = POLLOUT};
        }
        bool more = started < addresses->count;
        if (any_pending(attempts, started))
            poll(attempts, (nfds_t)started,
                 clock_poll_timeout(more ? clock_now() + HEAD_START : deadline));
        else if (!more)
            break;
        winner = take_winner(attempts, started, &reason);
    }
    if (any_pending(attempts, started))
        reason = ETIMEDOUT;
    for (int i = 0; i < started; i++)
        close_on_return(&attempts[i].fd);
    errno = reason;
    return winner;
}

/* An address that this host has too, such as a container bridge's, would only lead back here. */
static int connect_over_network(const struct front_end_address *front_end)
{
    SCOPED(interfaces) own = interfaces_list(NULL);
    SCOPED(strlist) addresses = {0};
    for (int i = 0; i < front_end->addresses.count; i++)
        if (strlist_find(&own.addresses, front_end->addresses.items[i]) < 0)
            strlist_add(&addresses, front_end->addresses.items[i]);
    return race(&addresses, front_end->port);
}

static int connect_and_prove(const struct front_end_address *front_end, struct handshake *handshake)
{
    AUTO_FREE char *local_name = front_end_socket_name(&front_end->secret);
    for (int tries = 0; tries < HANDSHAKE_TRIES; tries++) {
        int fd = net_connect_locally(local_name);
        if (fd < 0)
            fd = connect_over_network(front_end);
        if (fd < 0)
            return -1;
        if (handshake->purpose == PURPOSE_KEEPALIVE)
            net_keep_alive(fd, front_end->host_timeout);
        else
            net_keep_known(fd);
        if (prove(fd, handshake))
            return fd;
        close(fd);
    }
    errno = ECONNRESET;
    return -1;
}

int dial_front_end(const struct front_end_address *front_end, enum purpose purpose,
                   struct error *error)
{
    struct handshake handshake = {.secret = &front_end->secret, .purpose = purpose};
    int fd = connect_and_prove(front_end, &handshake);
    if (fd >= 0)
        return fd;
    int reason = errno;
    AUTO_FREE char *addresses = strlist_join(&front_end->addresses, ", ");
    if (front_end->addresses.count == 0)
        return fail(error, EXIT_INTERNAL, "dlaunch is not running on this host");
    fail(error, EXIT_INTERNAL,
         "cannot reach dlaunch on port %d of %s: %s\n"
         "  let that port through the firewall (network.port_range), or set network.interface",
         front_end->port, addresses, strerror(reason));
    error->system_error = reason;
    return -1;
}
