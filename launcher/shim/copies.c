/* Each stream has a thread. The launcher may have given the shim a file, which no loop can watch.
 */
#include "shim/copies.h"

#include <errno.h>
#include <fcntl.h>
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

/* After a failure the program's stream is closed, so that the program does not write on unheard. */
static void *copy_to_end(void *owner)
{
    struct copy *copy = owner;
    SCOPED(buffer) data = {0};
    while (!copy->failure && read_into(copy->from_program, &data) > 0) {
        if (write_fully(copy->to_launcher, data.data, data.length) < 0)
            copy->failure = errno;
        write_fully(copy->to_relay, data.data, data.length);
        buffer_consume(&data, data.length);
    }
    close_on_return(&copy->from_program);
    close_on_return(&copy->to_relay);
    return NULL;
}

void copies_start(struct copies *copies)
{
    for (int i = 0; copies && i < 2; i++) {
        struct copy *copy = &copies->streams[i];
        int failure = pthread_create(&copy->thread, NULL, copy_to_end, copy);
        copy->is_running = failure == 0;
        if (failure) {
            copy->failure = failure;
            copy_to_end(copy);
        }
    }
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
    if (failure)
        return fail(error, EXIT_INTERNAL, "cannot pass the output to the launcher: %s",
                    strerror(failure));
    return 0;
}
