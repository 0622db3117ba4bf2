#include "protocol/channel.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { HEADER_SIZE = 8, READ_SIZE = 16 * 1024 };

struct channel {
    struct loop *loop;
    struct watch watch;
    const struct channel_handlers *handlers;
    void *owner;
    struct buffer in;
    struct buffer out;
    size_t sent;
    bool finishing;
};

/* A failure to send shows when reading, after what the other end still had to say. */
static void flush(struct channel *channel)
{
    if (channel->sent < channel->out.length) {
        ssize_t length = send(channel->watch.fd, channel->out.data + channel->sent,
                              channel->out.length - channel->sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (length >= 0)
            channel->sent += (size_t)length;
        if (length >= 0 ? channel->sent < channel->out.length : errno == EAGAIN)
            return;
    }
    buffer_clear(&channel->out);
    channel->sent = 0;
    loop_watch(channel->loop, &channel->watch, EPOLLIN);
    if (channel->finishing)
        shutdown(channel->watch.fd, SHUT_WR);
}

static bool deliver(struct channel *channel)
{
    struct wire rest = WIRE_FROM(&channel->in);
    while (rest.length >= HEADER_SIZE) {
        struct wire message = rest;
        int type = wire_get_int(&message, 0, INT_MAX);
        size_t length = (size_t)wire_get_int(&message, 0, MESSAGE_LIMIT);
        if (message.failed)
            return false;
        if (length > message.length)
            break;
        rest = (struct wire){.data = message.data + length, .length = message.length - length};
        message.length = length;
        if (!channel->handlers->received(channel->owner, type, &message) || message.failed)
            return false;
    }
    if (rest.length == 0)
        buffer_clear(&channel->in);
    else
        buffer_consume(&channel->in, channel->in.length - rest.length);
    return true;
}

static void on_ready(void *owner)
{
    struct channel *channel = owner;
    ssize_t length =
        recv(channel->watch.fd, buffer_reserve(&channel->in, READ_SIZE), READ_SIZE, MSG_DONTWAIT);
    int reason = length < 0 ? errno : 0;
    if (length > 0) {
        buffer_commit(&channel->in, (size_t)length);
        reason = deliver(channel) ? EAGAIN : EPROTO;
    }
    if (reason == EAGAIN) {
        flush(channel);
        return;
    }
    loop_close(channel->loop, &channel->watch);
    channel->handlers->closed(channel->owner, reason);
}

struct channel *channel_create(struct loop *loop, int fd, const struct channel_handlers *handlers,
                               void *owner)
{
    struct channel *channel = NEW(channel, .loop = loop, .handlers = handlers, .owner = owner);
    loop_add(loop, &channel->watch, fd, on_ready, channel);
    return channel;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    loop_close(channel->loop, &channel->watch);
    buffer_clear(&channel->in);
    buffer_clear(&channel->out);
    free(channel);
}

int channel_fd(const struct channel *channel)
{
    return channel->watch.fd;
}

void channel_pass_on(struct channel *channel, int type, const struct wire *body)
{
    if (!channel)
        return;
    wire_put_int(&channel->out, type);
    wire_put_int(&channel->out, (int)body->length);
    buffer_add(&channel->out, body->data, body->length);
    loop_watch(channel->loop, &channel->watch, EPOLLIN | EPOLLOUT);
}

void channel_send(struct channel *channel, int type, const struct buffer *body)
{
    channel_pass_on(channel, type, body ? &WIRE_FROM(body) : &(struct wire){0});
}

void channel_send_int(struct channel *channel, int type, int value)
{
    SCOPED(buffer) body = {0};
    wire_put_int(&body, value);
    channel_send(channel, type, &body);
}

void channel_send_text(struct channel *channel, int type, const char *text)
{
    SCOPED(buffer) body = {0};
    wire_borrowed_text(WIRE_TO(&body), &text);
    channel_send(channel, type, &body);
}

void channel_finish(struct channel *channel)
{
    channel->finishing = true;
    flush(channel);
}
