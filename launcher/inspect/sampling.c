#include "inspect/sampling.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "inspect/timer.h"
#include "run/launch/launch.h"

/* Beyond a host's time limit, for its answer to arrive. */
static const double TRAVEL_TIME = 2;

struct round {
    struct sampling *sampling;
    int id;
    struct snapshot *snapshot;
    const struct host_link **awaited;
    int awaited_count;
    struct watch timer;
    snapshot_taken *taken;
    void *owner;
    LIST_ENTRY(round) link;
};

struct sampling {
    struct run *run;
    LIST_HEAD(, round) rounds;
    int next_id;
};

struct sampling *sampling_create(struct run *run)
{
    struct sampling *sampling = xcalloc(1, sizeof(*sampling));
    sampling->run = run;
    return sampling;
}

static void round_destroy(struct round *round)
{
    loop_close(round->sampling->run->loop, &round->timer);
    LIST_REMOVE(round, link);
    snapshot_destroy(round->snapshot);
    free(round->awaited);
    free(round);
}

void sampling_cancel(struct sampling *sampling, const void *owner)
{
    for (struct round *next, *round = LIST_FIRST(&sampling->rounds); round; round = next) {
        next = LIST_NEXT(round, link);
        if (round->owner == owner || !owner)
            round_destroy(round);
    }
}

void sampling_destroy(struct sampling *sampling)
{
    sampling_cancel(sampling, NULL);
    free(sampling);
}

static void on_round_over(void *owner)
{
    struct round *round = owner;
    const struct progress *progress = &round->sampling->run->progress;
    AUTO(snapshot) *snapshot = TAKE(round->snapshot);
    for (int rank = 0; rank < snapshot->rank_count && rank < progress->rank_count; rank++)
        if (progress->ranks[rank].exited)
            snapshot->ranks[rank] =
                (struct sample){rank, .state = STATE_EXITED, .frames = "", .obstacle = ""};
    struct round over = *round;
    round_destroy(round);
    over.taken(over.owner, snapshot);
}

static void ask_hosts(struct round *round, const struct launch *launch,
                      struct sample_request request)
{
    const struct layout *layout = launch->final ? launch->final : launch->spec.layout;
    bool started = launch->run->progress.seen[EVENT_STARTED];
    round->snapshot = snapshot_create(layout->rank_count);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        snapshot_place(round->snapshot, rank, layout->nodes[layout->ranks[rank].node].host);
        if (!started && launch->run->progress.ranks[rank].checked_in)
            round->snapshot->ranks[rank].state = STATE_STARTING;
    }
    SCOPED(buffer) message = {0};
    sample_request_transfer(WIRE_TO(&message), &request);
    for (int i = 0; started && i < launch->links.host_count; i++) {
        const struct host_link *host = launch->links.hosts[i];
        channel_send(host->channel, MESSAGE_SAMPLE, &message);
        if (host->channel)
            *ARRAY_ADD(round->awaited, round->awaited_count) = host;
    }
}

void sampling_begin(struct sampling *sampling, enum sample_depth depth, double time_limit,
                    snapshot_taken *taken, void *owner)
{
    const struct launch *launch = sampling->run->launch;
    struct round *round = xcalloc(1, sizeof(*round));
    *round = (struct round){sampling, sampling->next_id++, .taken = taken, .owner = owner};
    LIST_INSERT_HEAD(&sampling->rounds, round, link);
    if (launch && launch->limits.starts_programs)
        ask_hosts(round, launch, (struct sample_request){round->id, depth, time_limit});
    else
        round->snapshot = snapshot_create(0);
    timer_open(sampling->run->loop, &round->timer, on_round_over, round);
    timer_set(&round->timer, round->awaited_count ? clock_now() + time_limit + TRAVEL_TIME : 0);
}

static void stop_awaiting(struct round *round, int index)
{
    round->awaited[index] = round->awaited[--round->awaited_count];
    if (round->awaited_count == 0)
        timer_set(&round->timer, 0);
}

void sampling_receive(struct sampling *sampling, const struct host_link *host, struct wire *body)
{
    struct samples_header header;
    samples_header_transfer(body, &header);
    struct round *round = LIST_FIRST(&sampling->rounds);
    while (round && round->id != header.id)
        round = LIST_NEXT(round, link);
    for (int i = 0; round && i < round->awaited_count; i++) {
        if (round->awaited[i] != host)
            continue;
        /* Any that it says nothing of have yet to report their start. */
        for (int j = 0; j < host->rank_count; j++)
            round->snapshot->ranks[host->ranks[j]].state = STATE_STARTING;
        snapshot_add(round->snapshot, body);
        round->snapshot->files += header.files;
        stop_awaiting(round, i);
    }
}

void sampling_notice(struct sampling *sampling, const struct event *event)
{
    if (event->kind != EVENT_RELAY_LEFT && event->kind != EVENT_LAUNCH_ENDED)
        return;
    for (struct round *round = LIST_FIRST(&sampling->rounds); round; round = LIST_NEXT(round, link))
        for (int i = round->awaited_count - 1; i >= 0; i--)
            if (event->kind == EVENT_LAUNCH_ENDED || !round->awaited[i]->channel)
                stop_awaiting(round, i);
}
