/* Any bytes as what a relay says to the front-end, and as each thing that a shim or the output
 * thread decodes. */
#include <sys/socket.h>
#include <unistd.h>

#include "environment/world.h"
#include "run/core/lifecycle.h"
#include "run/launch/host_links.h"
#include "util/clock.h"
#include "util/file.h"

enum { RANKS = 4, SOCKET_ROOM = 32 * 1024 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void feed_front_end(const uint8_t *data, size_t size)
{
    int ends[2];
    if (size > SOCKET_ROOM || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return;
    write_fully(ends[1], data, size);
    close(ends[1]);

    struct job job = {.roles = &(struct role){0}, .role_count = 1, .host_timeout = 30};
    AUTO(loop) *loop = loop_create();
    struct run run = {.job = &job, .progress.job = &job, .recovery.job = &job, .loop = loop};
    ADD_EVENT(&run, EVENT_LAUNCH_BEGAN, .number = RANKS);
    AUTO(inventory) *inventory = inventory_create(&(struct host_set){0});
    SCOPED(host_links) links;
    host_links_init(&links, &run, inventory);
    host_links_add(&links, ends[0]);
    while (run.progress.relays > 0) {
        loop_turn(loop, NEVER);
        lifecycle_next(&run.progress, &(struct launch_limits){0});
    }
    progress_clear(&run.progress);
    events_clear(&run.events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct wire bytes = {.data = (const char *)data, .length = size};
    feed_front_end(data, size);

    struct wire in = bytes;
    host_settings_transfer(&in, &(struct host_settings){0});
    world_destroy(world_unpack(&in));
    in = bytes;
    seat_transfer(&in, &(int){0}, &(struct seat){0});
    in = bytes;
    typing_transfer(&in, &(struct typing){0});
    in = bytes;
    hardware_destroy(hardware_unpack(&in));
    in = bytes;
    for (struct frame frame; frame_unpack(&frame, &in, RANKS);)
        continue;
    return 0;
}
