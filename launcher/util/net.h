/* Sockets. Addresses are numeric text; what returns a descriptor fails with -1 and errno. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "util/buffer.h"

/* A NULL `address` stands for all of them. `*port` may be 0, and is then filled in. */
int net_bind(const char *address, int *port, bool despite_old_connections);

/* Does not wait: the socket becomes writable when the attempt has ended. */
int net_connect(const char *address, int port);

/* Sockets that exist only on this host, under a name and in no folder. */
int net_listen_locally(const char *name);
int net_connect_locally(const char *name);

/* Whether the other end of a local socket belongs to this user. */
bool net_peer_is_us(int fd);

/* The process that made the other end of a local socket, or 0 if it cannot be seen from here. */
pid_t net_peer_process(int fd);

/* Has the kernel fail an idle connection whose peer is unreachable for about 2 s more than that. */
void net_keep_alive(int fd, double seconds);
/* Keeps a firewall from forgetting an idle connection, which may still stall for any time. */
void net_keep_known(int fd);
void net_send_promptly(int fd);
void net_acknowledge_now(int fd);

/* Both return false on failure, with ETIMEDOUT at the deadline. `into` must be empty. */
bool net_await(int fd, short event, double deadline);
bool net_receive_exactly(int fd, struct buffer *into, size_t length, double deadline);

/* Hands two descriptors over a local socket. Both return -1 on failure. */
int net_send_descriptors(int fd, const int descriptors[2]);
int net_receive_descriptors(int fd, int descriptors[2]);
