#include "util/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/clock.h"

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static union endpoint endpoint_of(const char *address, int port)
{
    union endpoint endpoint = {.v6 = {.sin6_port = htons((uint16_t)port)}};
    bool v4 = inet_pton(AF_INET, address, &endpoint.v4.sin_addr) == 1;
    if (!v4)
        inet_pton(AF_INET6, address, &endpoint.v6.sin6_addr);
    endpoint.any.sa_family = v4 ? AF_INET : AF_INET6;
    return endpoint;
}

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof(value));
}

static int bind_to(const char *address, int *port, bool reuse)
{
    union endpoint endpoint = endpoint_of(address, *port);
    socklen_t size = sizeof(endpoint);
    AUTO_CLOSE int fd =
        socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, reuse);
    if (bind(fd, &endpoint.any, size) < 0 || getsockname(fd, &endpoint.any, &size) < 0)
        return -1;
    *port = ntohs(endpoint.v4.sin_port);
    return take_fd(&fd);
}

int net_bind(const char *address, int *port, bool despite_old_connections)
{
    int fd = bind_to(address ? address : "::", port, despite_old_connections);
    bool lacks_ipv6 = fd < 0 && !address && errno == EAFNOSUPPORT;
    return lacks_ipv6 ? bind_to("0.0.0.0", port, despite_old_connections) : fd;
}

int net_connect(const char *address, int port)
{
    union endpoint endpoint = endpoint_of(address, port);
    AUTO_CLOSE int fd =
        socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, &endpoint.any, sizeof(endpoint)) < 0 && errno != EINPROGRESS)
        return -1;
    return take_fd(&fd);
}

static socklen_t abstract_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int net_listen_locally(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = abstract_address(name, &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, INT_MAX) < 0))
        return -1;
    return take_fd(&fd);
}

int net_connect_locally(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = abstract_address(name, &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) < 0)
        return -1;
    return take_fd(&fd);
}

static bool read_peer(int fd, struct ucred *peer)
{
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0;
}

bool net_peer_is_us(int fd)
{
    struct ucred peer;
    return read_peer(fd, &peer) && peer.uid == geteuid();
}

pid_t net_peer_process(int fd)
{
    struct ucred peer;
    return read_peer(fd, &peer) ? peer.pid : 0;
}

void net_send_promptly(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

void net_acknowledge_now(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_QUICKACK, 1);
}

void net_keep_known(int fd)
{
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
}

void net_keep_alive(int fd, double seconds)
{
    enum { LONGEST = 24 * 3600 };
    net_keep_known(fd);
    if (seconds > LONGEST)
        return;
    /* It counts from the last answer, up to a probe before the cut; and the first probe after the
     * cut needs its turn too. */
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, ((int)ceil(seconds) + 2) * 1000);
}

bool net_await(int fd, short event, double deadline)
{
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){.fd = fd, .events = event}, 1, clock_poll_timeout(deadline)) > 0;
}

bool net_receive_exactly(int fd, struct buffer *into, size_t length, double deadline)
{
    while (into->length < length) {
        size_t missing = length - into->length;
        ssize_t received = net_await(fd, POLLIN, deadline)
                               ? recv(fd, buffer_reserve(into, missing), missing, 0)
                               : -1;
        if (received <= 0)
            return false;
        buffer_commit(into, (size_t)received);
    }
    return true;
}

/* One byte, with room for two descriptors beside it. */
struct parcel {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct msghdr message;
};

static struct cmsghdr *parcel_prepare(struct parcel *parcel)
{
    *parcel = (struct parcel){.data = {&parcel->byte, 1}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->data,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof(parcel->control)};
    return (struct cmsghdr *)parcel->control;
}

int net_send_descriptors(int fd, const int descriptors[2])
{
    struct parcel parcel;
    struct cmsghdr *header = parcel_prepare(&parcel);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(2 * sizeof(int));
    memcpy(CMSG_DATA(header), descriptors, 2 * sizeof(int));
    return sendmsg(fd, &parcel.message, MSG_NOSIGNAL) == 1 ? 0 : -1;
}

int net_receive_descriptors(int fd, int descriptors[2])
{
    struct parcel parcel;
    struct cmsghdr *header = parcel_prepare(&parcel);
    ssize_t length = recvmsg(fd, &parcel.message, MSG_CMSG_CLOEXEC);
    errno = parcel.message.msg_flags & MSG_CTRUNC ? EMFILE : ECONNRESET;
    if (length != 1 || header->cmsg_len != CMSG_LEN(2 * sizeof(int)))
        return -1;
    memcpy(descriptors, CMSG_DATA(header), 2 * sizeof(int));
    return 0;
}
