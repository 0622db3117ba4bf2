/* Each stream has a thread. The launcher may have given the shim a file, which no loop can watch.
 */
#include "shim/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"

struct copies {
    struct copy {
        int from_program, to_launcher, to_relay;
        pthread_t thread;
        bool is_running;
        int failure; /* an errno value */
    } streams[2];
};

struct copies *copies_create(int readers[2])
{
    AUTO_FREE struct copies *copies = xcalloc(1, sizeof(*copies));
    for (int i = 0; i < 2; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return NULL;
        copies->streams[i] = (struct copy){readers[i], STDOUT_FILENO + i, .to_relay = ends[1]};
        readers[i] = ends[0];
    }
    return TAKE(copies);
}

/* Between pipes, the data never lies in this process, where a KILL would destroy it. This returns
 * at once if the program or the launcher has anything but a pipe. */
static void copy_in_kernel(struct copy *copy)
{
    ssize_t left;
    while ((left = tee(copy->from_program, copy->to_launcher, INT_MAX, 0)) > 0)
        while (left > 0) {
            ssize_t moved = splice(copy->from_program, NULL, copy->to_relay, NULL, (size_t)left, 0);
            if (moved <= 0) {
                copy->failure = errno;
                return;
            }
            left -= moved;
        }
}

/* A thread that is killed while it waits in read() still takes the data that has woken it. By
 * waiting in poll(), it leaves that data for the relay. */
static ssize_t read_when_ready(int fd, struct buffer *data)
{
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    return read_into(fd, data);
}

/* The relay goes on getting its copy if the launcher can take no more. */
static void *copy_to_end(void *owner)
{
    struct copy *copy = owner;
    copy_in_kernel(copy);
    SCOPED(buffer) data = {0};
    while (read_when_ready(copy->from_program, &data) > 0) {
        write_fully(copy->to_relay, data.data, data.length);
        if (!copy->failure && write_fully(copy->to_launcher, data.data, data.length) < 0)
            copy->failure = errno;
        buffer_consume(&data, data.length);
    }
    close_on_return(&copy->from_program);
    close_on_return(&copy->to_relay);
    return NULL;
}

static int fail_to_copy(struct error *error, int failure)
{
    return fail(error, EXIT_INTERNAL, "cannot pass the output to the launcher: %s",
                strerror(failure));
}

int copies_start(struct copies *copies, struct error *error)
{
    for (int i = 0; copies && i < 2; i++) {
        struct copy *copy = &copies->streams[i];
        int failure = pthread_create(&copy->thread, NULL, copy_to_end, copy);
        if (failure)
            return fail_to_copy(error, failure);
        copy->is_running = true;
    }
    return 0;
}

int copies_finish(struct copies *copies, struct error *error)
{
    int failure = 0;
    for (int i = 0; copies && i < 2; i++) {
        if (copies->streams[i].is_running)
            pthread_join(copies->streams[i].thread, NULL);
        failure = failure ? failure : copies->streams[i].failure;
    }
    free(copies);
    return failure ? fail_to_copy(error, failure) : 0;
}
