#include "protocol/listener.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "protocol/ports.h"
#include "util/net.h"

/* Room for strangers, beyond three connections for each relay. The longest waiting makes way. */
enum { SPARE_PEERS = 256 };

struct peer {
    struct listener *listener;
    struct watch watch;
    struct handshake handshake;
    bool challenged;
    char said[ANSWER_SIZE];
    size_t length;
    TAILQ_ENTRY(peer) link;
};

struct listening_socket {
    struct listener *listener;
    struct watch watch;
};

struct listener {
    struct loop *loop;
    const struct secret *secret;
    struct listening_socket local;
    struct listening_socket network;
    TAILQ_HEAD(, peer) peers;
    int room;
    int shortage;
    listener_admit *admit;
    void *owner;
};

static void peer_destroy(struct peer *peer)
{
    struct listener *listener = peer->listener;
    loop_close(listener->loop, &peer->watch);
    TAILQ_REMOVE(&listener->peers, peer, link);
    listener->room++;
    free(peer);
}

static bool challenge(struct peer *peer, struct wire *hello)
{
    SCOPED(buffer) reply = {0};
    peer->challenged = true;
    peer->length = 0;
    return handshake_challenge(&peer->handshake, hello, &reply) &&
           send(peer->watch.fd, reply.data, reply.length, MSG_NOSIGNAL) == CHALLENGE_SIZE;
}

/* Returns whether the peer has more to say. */
static bool hear(struct peer *peer)
{
    size_t expected = peer->challenged ? ANSWER_SIZE : HELLO_SIZE;
    ssize_t length = recv(peer->watch.fd, peer->said + peer->length, expected - peer->length, 0);
    if (length <= 0)
        return length < 0 && errno == EAGAIN;
    peer->length += (size_t)length;
    if (peer->length < expected)
        return true;

    struct wire said = {.data = peer->said, .length = expected};
    if (!peer->challenged)
        return challenge(peer, &said);
    if (handshake_accept(&peer->handshake, &said) &&
        send(peer->watch.fd, "!", WELCOME_SIZE, MSG_NOSIGNAL) == WELCOME_SIZE) {
        struct listener *listener = peer->listener;
        loop_watch(listener->loop, &peer->watch, 0);
        listener->admit(listener->owner, take_fd(&peer->watch.fd),
                        (enum purpose)peer->handshake.purpose);
    }
    return false;
}

static void on_peer_ready(void *owner)
{
    if (!hear(owner))
        peer_destroy(owner);
}

static void on_connection(void *owner)
{
    struct listening_socket *listening = owner;
    struct listener *listener = listening->listener;
    AUTO_CLOSE int fd = accept4(listening->watch.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM);
    if (exhausted)
        listener->shortage = errno;
    if (exhausted && TAILQ_EMPTY(&listener->peers)) {
        listener->admit(listener->owner, -1, PURPOSE_CONTROL);
        loop_close(listener->loop, &listening->watch);
    } else if (exhausted || (fd >= 0 && listener->room == 0)) {
        peer_destroy(TAILQ_FIRST(&listener->peers));
    }
    if (fd < 0 || (listening == &listener->local && !net_peer_is_us(fd)))
        return;

    net_send_promptly(fd);
    struct peer *peer = NEW(peer, .listener = listener, .handshake.secret = listener->secret);
    loop_add(listener->loop, &peer->watch, take_fd(&fd), on_peer_ready, peer);
    TAILQ_INSERT_TAIL(&listener->peers, peer, link);
    listener->room--;
}

static void watch_socket(struct listener *listener, struct listening_socket *listening, int fd)
{
    listening->listener = listener;
    loop_add(listener->loop, &listening->watch, fd, on_connection, listening);
}

struct listener *listener_create(struct loop *loop, const struct secret *secret, int relay_count,
                                 listener_admit *admit, void *owner, struct error *error)
{
    AUTO_FREE char *name = front_end_socket_name(secret);
    int fd = net_listen_locally(name);
    if (fd < 0) {
        fail(error, EXIT_INTERNAL, "cannot open a local socket: %s", strerror(errno));
        return NULL;
    }
    struct listener *listener =
        NEW(listener, .loop = loop, .secret = secret, .network.watch.fd = -1,
            .room = 3 * relay_count + SPARE_PEERS, .admit = admit, .owner = owner);
    TAILQ_INIT(&listener->peers);
    watch_socket(listener, &listener->local, fd);
    return listener;
}

int listener_open_to_network(struct listener *listener, const char *address,
                             struct port_range range, struct error *error)
{
    int port = 0;
    AUTO_CLOSE int fd = port_bind(address, &port, range, error);
    if (fd < 0)
        return -1;
    if (listen(fd, INT_MAX) < 0)
        return fail(error, EXIT_INTERNAL, "cannot listen on port %d: %s", port, strerror(errno));
    watch_socket(listener, &listener->network, take_fd(&fd));
    return port;
}

int listener_shortage(const struct listener *listener)
{
    return listener ? listener->shortage : 0;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    for (struct peer *next, *peer = TAILQ_FIRST(&listener->peers); peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        peer_destroy(peer);
    }
    loop_close(listener->loop, &listener->local.watch);
    loop_close(listener->loop, &listener->network.watch);
    free(listener);
}
