#include "inspect/snapshot.h"

#include <stdlib.h>
#include <string.h>

struct snapshot *snapshot_create(int rank_count)
{
    struct snapshot *snapshot = NEW(snapshot, .rank_count = rank_count);
    snapshot->ranks = xcalloc((size_t)rank_count, sizeof(*snapshot->ranks));
    snapshot->hosts = xcalloc((size_t)rank_count, sizeof(*snapshot->hosts));
    for (int rank = 0; rank < rank_count; rank++) {
        snapshot->ranks[rank] = (struct sample){.rank = rank, .frames = "", .obstacle = ""};
        snapshot->hosts[rank] = "";
    }
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    free(snapshot->ranks);
    free(snapshot->hosts);
    strlist_clear(&snapshot->texts);
    free(snapshot);
}

/* Neighbours mostly have the same text, so one copy does. A program chooses its functions' names,
 * and must not steer the reader's terminal by them. */
static const char *keep(struct snapshot *snapshot, const char *text, const char *neighbours)
{
    if (!*text)
        return "";
    if (strcmp(text, neighbours) == 0)
        return neighbours;
    char *copy = xstrdup(text);
    for (char *letter = copy; *letter; letter++)
        if ((unsigned char)*letter < ' ' && *letter != '\n')
            *letter = '?';
    strlist_add_owned(&snapshot->texts, copy);
    return copy;
}

void snapshot_place(struct snapshot *snapshot, int rank, const char *host)
{
    snapshot->hosts[rank] = keep(snapshot, host, rank > 0 ? snapshot->hosts[rank - 1] : "");
}

void snapshot_add(struct snapshot *snapshot, struct wire *samples)
{
    struct sample previous = {.frames = "", .obstacle = ""};
    while (samples->length > 0) {
        struct sample sample;
        sample_transfer(samples, &sample, snapshot->rank_count);
        if (samples->failed)
            return;
        sample.frames = keep(snapshot, sample.frames, previous.frames);
        sample.obstacle = keep(snapshot, sample.obstacle, previous.obstacle);
        snapshot->ranks[sample.rank] = previous = sample;
    }
}

bool sample_is_live(const struct sample *sample)
{
    enum rank_state state = sample->state;
    return state != STATE_UNKNOWN && state != STATE_STARTING && state != STATE_EXITED;
}

const char *rank_state_name(enum rank_state state)
{
    static const char *const names[] = {
        [STATE_UNKNOWN] = "no answer",   [STATE_STARTING] = "starting",
        [STATE_RUNNING] = "running",     [STATE_SLEEPING] = "sleeping",
        [STATE_IN_KERNEL] = "in kernel", [STATE_STOPPED] = "stopped",
        [STATE_TRACED] = "in debugger",  [STATE_EXITED] = "exited"};
    return names[state];
}
