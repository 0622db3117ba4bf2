/* Stands in for a launcher and for all the relays of a large job, against the real front-end. Its
 * ranks check in, get ready and exit at once; if the command is `sleep`, they hang until stopped.
 * The hosts must be sim0, sim1 and so on, with RANKS_PER_HOST slots each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hardware/discovery.h"
#include "protocol/briefing.h"
#include "protocol/figures.h"
#include "protocol/messages.h"
#include "protocol/samples.h"
#include "util/clock.h"
#include "util/file.h"

enum { RANKS_PER_HOST = 128 };

struct simulation {
    struct briefing briefing;
    struct loop *loop;
    struct buffer hardware;
    int hosts_left;
};

struct simulated_host {
    struct simulation *simulation;
    struct channel *control;
    int output;
    int first_rank;
};

static void report_all(const struct simulated_host *host, enum report_kind kind, const char *text)
{
    for (int rank = host->first_rank; rank < host->first_rank + RANKS_PER_HOST; rank++)
        report_send(host->control, (struct report){.kind = kind, .rank = rank, .text = text});
}

/* The ranks differ a little in every figure, and one in a thousand holds up the others. */
static void send_figures(const struct simulated_host *host)
{
    struct host_figures figures = {.installed_memory = UINT64_C(256) << 30, .threads_per_core = 1};
    timeline_note(&figures.timeline, 0, 5, (struct timeline_slot){600, 100, 1e11});
    SCOPED(buffer) out = {0};
    host_figures_transfer(WIRE_TO(&out), &figures);
    for (int rank = host->first_rank; rank < host->first_rank + RANKS_PER_HOST; rank++) {
        float noise = (float)(rank * 7919L % 10007) / 10007;
        struct reading reading = {
            .figures = {[FIGURE_SECONDS] = 5,
                        [FIGURE_WATCHED_SECONDS] = 5,
                        [FIGURE_CPU_SECONDS] = 4.8F + noise / 5,
                        [FIGURE_BUSY_THREADS] = 1,
                        [FIGURE_CPU_WAIT] = noise / 10,
                        [FIGURE_IO_WAIT] = noise / 10,
                        [FIGURE_PEAK_MEMORY] = 1e9F + noise * 1e8F,
                        [FIGURE_READ_BYTES] = noise * 1e8F,
                        [FIGURE_PEER_WAIT] = rank % 1000 == 7 ? 0 : 1.5F + noise / 5,
                        [FIGURE_PEER_SAMPLES] = 500},
            .traits = TRAIT_USES_MPI};
        wire_put_int(&out, rank);
        reading_transfer(WIRE_TO(&out), &reading);
    }
    channel_send(host->control, MESSAGE_FIGURES, &out);
}

static void run_ranks(const struct simulated_host *host)
{
    if (host->simulation->briefing.watch)
        send_figures(host);
    report_all(host, REPORT_EXITED, NULL);
    report_all(host, REPORT_GONE, NULL);
    SCOPED(buffer) frames = {0};
    for (int rank = host->first_rank; rank < host->first_rank + RANKS_PER_HOST; rank++)
        frame_pack_header(&(struct frame){.rank = rank, .stream = STREAM_END}, &frames);
    write_fully(host->output, frames.data, frames.length);
}

/* One rank in a thousand is in a place of its own. */
static void send_samples(const struct simulated_host *host, struct wire *body)
{
    struct sample_request request;
    sample_request_transfer(body, &request);
    SCOPED(buffer) out = {0};
    samples_header_transfer(WIRE_TO(&out), &(struct samples_header){.id = request.id});
    if (request.depth == SAMPLE_FIGURES)
        send_figures(host);
    int end = host->first_rank + (request.depth == SAMPLE_FIGURES ? 0 : RANKS_PER_HOST);
    for (int rank = host->first_rank; rank < end; rank++) {
        AUTO_FREE char *frames =
            xasprintf("step (train.py:%d)\ntrain (train.py:1)", rank % 1000 == 7 ? rank : 2);
        sample_transfer(WIRE_TO(&out),
                        &(struct sample){.rank = rank,
                                         .pid = 1000 + rank,
                                         .state = STATE_RUNNING,
                                         .cpu = 90 + rank % 11,
                                         .memory = (uint64_t)(1000 + rank % 97) << 20,
                                         .silence = rank % 3,
                                         .frames = request.depth == SAMPLE_STACKS ? frames : NULL},
                        RANK_LIMIT);
    }
    channel_send(host->control, MESSAGE_SAMPLES, &out);
}

static bool on_message(void *owner, int type, struct wire *body)
{
    struct simulated_host *host = owner;
    const struct strlist *command = &host->simulation->briefing.roles->args;
    bool hangs = strlist_find(command, "sleep") == 0;
    if (type == MESSAGE_SEND_HARDWARE)
        channel_send(host->control, MESSAGE_HARDWARE, &host->simulation->hardware);
    else if (type == MESSAGE_SEAT)
        report_send(host->control, (struct report){.kind = REPORT_READY,
                                                   .rank = wire_get_int(body, 0, RANK_LIMIT)});
    else if (type == MESSAGE_SAMPLE)
        send_samples(host, body);
    else if (type == (hangs ? MESSAGE_STOP : MESSAGE_START))
        run_ranks(host);
    else if (type == MESSAGE_RELEASE)
        channel_finish(host->control);
    return true;
}

static void on_closed(void *owner, int reason)
{
    (void)reason;
    struct simulated_host *host = owner;
    channel_destroy(TAKE(host->control));
    host->simulation->hosts_left--;
}

static int check_in(struct simulation *simulation, struct simulated_host *host, int number,
                    struct error *error)
{
    static const struct channel_handlers handlers = {on_message, on_closed};
    int control = dial_front_end(&simulation->briefing.front_end, PURPOSE_CONTROL, error);
    int output = dial_front_end(&simulation->briefing.front_end, PURPOSE_OUTPUT, error);
    if (control < 0 || output < 0)
        return -1;
    *host = (struct simulated_host){simulation,
                                    channel_create(simulation->loop, control, &handlers, host),
                                    output, number * RANKS_PER_HOST};
    SCOPED(host_report) report = {.name = xasprintf("sim%d", number), .hardware_hash = 1};
    SCOPED(buffer) body = {0};
    host_report_transfer(WIRE_TO(&body), &report);
    channel_send(host->control, MESSAGE_HOST, &body);
    report_all(host, REPORT_CHECKED_IN, "0-127");
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--version") == 0)
        return puts("HYDRA build details:\n    Version: 5.0.0") < 0;
    static struct simulation simulation;
    struct error error;
    SCOPED(discovery) found = {0};
    if (briefing_import(&simulation.briefing, &error) < 0 ||
        discover_description(&found, "package:2 core:64 pu:1", &(struct strlist){0}, &error) < 0)
        return error_print(&error);
    hardware_pack(found.hardware, &simulation.hardware);
    simulation.loop = loop_create();

    int count = simulation.hosts_left = simulation.briefing.rank_count / RANKS_PER_HOST;
    AUTO_FREE struct simulated_host *hosts = xcalloc((size_t)count, sizeof(*hosts));
    for (int i = 0; i < count; i++)
        if (check_in(&simulation, &hosts[i], i, &error) < 0)
            return error_print(&error);
    while (simulation.hosts_left > 0)
        loop_turn(simulation.loop, NEVER);
    return 0;
}
