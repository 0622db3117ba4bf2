#include "inspect/sampling.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "run/launch/launch.h"
#include "util/clock.h"

/* Beyond a host's time limit, for its answer to arrive. */
static const double TRAVEL_TIME = 2;

struct round {
    int id;
    enum sample_depth depth;
    struct snapshot *snapshot;
    const struct host_link **awaited;
    int awaited_count;
    double due;
    snapshot_taken *taken;
    void *owner;
    LIST_ENTRY(round) link;
};

struct sampling {
    LIST_HEAD(, round) rounds;
    int next_id;
};

static void round_destroy(struct round *round)
{
    LIST_REMOVE(round, link);
    snapshot_destroy(round->snapshot);
    free(round->awaited);
    free(round);
}

/* With no owner, cancels all. */
static void cancel_rounds(struct sampling *sampling, const void *owner)
{
    for (struct round *next, *round = LIST_FIRST(&sampling->rounds); round; round = next) {
        next = LIST_NEXT(round, link);
        if (round->owner == owner || !owner)
            round_destroy(round);
    }
}

void sampling_cancel(struct run *run, const void *owner)
{
    cancel_rounds(run_find_observer(run, &sampling_observer), owner);
}

static void finish_round(struct round *round, const struct run *run)
{
    const struct progress *progress = &run->progress;
    AUTO(snapshot) *snapshot = TAKE(round->snapshot);
    for (int rank = 0; rank < snapshot->rank_count && rank < progress->rank_count; rank++)
        if (progress->ranks[rank].exited)
            snapshot->ranks[rank] =
                (struct sample){rank, .state = STATE_EXITED, .frames = "", .obstacle = ""};
    /* A host that has not answered counts with its last fingerprint, or the files would seem to
     * change. */
    for (int i = 0; run->launch && i < run->launch->links.host_count; i++)
        snapshot->files += run->launch->links.hosts[i]->files;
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

void sampling_begin(struct run *run, enum sample_depth depth, double time_limit,
                    snapshot_taken *taken, void *owner)
{
    struct sampling *sampling = run_find_observer(run, &sampling_observer);
    struct round *round =
        NEW(round, .id = sampling->next_id++, .depth = depth,
            .due = clock_now() + time_limit + TRAVEL_TIME, .taken = taken, .owner = owner);
    LIST_INSERT_HEAD(&sampling->rounds, round, link);
    /* Where the ranks of a launcher's own line are is unknown until all have checked in. */
    if (run->launch && run->launch->limits.starts_programs && launch_history(run->launch).layout)
        ask_hosts(round, run->launch, (struct sample_request){round->id, depth, time_limit});
    else
        round->snapshot = snapshot_create(0);
    run_wake_at(run, round->awaited_count > 0 ? round->due : clock_now());
}

static void stop_awaiting(struct round *round, int index)
{
    round->awaited[index] = round->awaited[--round->awaited_count];
}

static bool on_message(void *self, struct host_link *host, int type, struct wire *body)
{
    if (type != MESSAGE_SAMPLES)
        return false;
    struct samples_header header;
    samples_header_transfer(body, &header);
    struct round *round = LIST_FIRST(&((struct sampling *)self)->rounds);
    while (round && round->id != header.id)
        round = LIST_NEXT(round, link);
    for (int i = 0; round && i < round->awaited_count; i++) {
        if (round->awaited[i] != host)
            continue;
        /* The ranks that the host says nothing of have yet to report their start. */
        for (int j = 0; j < host->rank_count; j++)
            round->snapshot->ranks[host->ranks[j]].state = STATE_STARTING;
        snapshot_add(round->snapshot, body);
        if (round->depth == SAMPLE_ACTIVITY)
            host->files = header.files;
        stop_awaiting(round, i);
    }
    return true;
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    (void)run;
    struct sampling *sampling = self;
    if (event->kind != EVENT_RELAY_LEFT && event->kind != EVENT_LAUNCH_ENDED)
        return;
    for (struct round *round = LIST_FIRST(&sampling->rounds); round; round = LIST_NEXT(round, link))
        for (int i = round->awaited_count - 1; i >= 0; i--)
            if (event->kind == EVENT_LAUNCH_ENDED || !round->awaited[i]->channel)
                stop_awaiting(round, i);
}

static struct round *find_finished(const struct sampling *sampling, struct run *run)
{
    struct round *round = LIST_FIRST(&sampling->rounds);
    while (round && round->awaited_count > 0 && !run_is_due(run, round->due))
        round = LIST_NEXT(round, link);
    return round;
}

/* A round's owner may begin or cancel other rounds, so the search starts afresh each time. */
static void on_wake(void *self, struct run *run)
{
    for (struct round *round; (round = find_finished(self, run));)
        finish_round(round, run);
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)run, (void)result;
    cancel_rounds(self, NULL);
}

const struct observer sampling_observer = {sizeof(struct sampling), .on_event = on_event,
                                           .on_message = on_message, .on_wake = on_wake,
                                           .end = end};
