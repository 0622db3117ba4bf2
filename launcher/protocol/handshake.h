/* How the two ends of a new connection prove the job's secret to each other without sending it.
 *
 *   relay:      hello      magic, its nonce
 *   front-end:  challenge  its nonce, a proof over both nonces
 *   relay:      answer     purpose, a proof over that and the nonces
 *   front-end:  welcome    one byte
 *
 * All are of fixed size, so a stranger can make the front-end allocate or parse nothing. */
#pragma once

#include "util/wire.h"

enum { HELLO_SIZE = 16, CHALLENGE_SIZE = 16, ANSWER_SIZE = 16, WELCOME_SIZE = 1 };

/* A keepalive connection stays idle, so that the kernel can tell how long a host has been
 * unreachable. On a busy one, it retries ever more rarely, and notices a repaired link late. */
enum purpose { PURPOSE_CONTROL, PURPOSE_OUTPUT, PURPOSE_INPUT, PURPOSE_KEEPALIVE };

struct secret {
    uint64_t key[2];
};

/* A name for a local socket that only holders of the secret can guess. The caller frees it. */
char *secret_socket_name(const struct secret *secret, const char *subject);
char *front_end_socket_name(const struct secret *secret);

struct handshake {
    const struct secret *secret;
    uint64_t relay_nonce;
    uint64_t front_end_nonce;
    uint64_t purpose;
};

/* Each step reads the other end's last message and writes its own; false means a stranger. */
void handshake_hello(struct handshake *handshake, struct buffer *hello);
bool handshake_challenge(struct handshake *handshake, struct wire *hello, struct buffer *challenge);
bool handshake_answer(struct handshake *handshake, struct wire *challenge, struct buffer *answer);
bool handshake_accept(struct handshake *handshake, struct wire *answer);
