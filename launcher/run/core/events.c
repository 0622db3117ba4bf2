#include "run/core/events.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

enum { TRIM_ABOVE = 1 << 16 };

#define RUN false
#define RANK true
#define NOTED CAUSE_NONE, NO_RESTART, false
#define ROUTINE CAUSE_NONE, NO_RESTART, true
#define ENDS(cause, restart_on) CAUSE_##cause, restart_on, false
#define ROUTINE_OR_ENDS(cause, restart_on) CAUSE_##cause, restart_on, true
#define AS_ROW(kind, name, subject, number, amount, effect)                                        \
    [EVENT_##kind] = {name, subject, number, amount, effect},
const struct event_row event_rows[EVENT_KIND_COUNT] = {EVENT_KINDS(AS_ROW)};

void events_clear(struct events *events)
{
    for (int i = 0; i < events->count; i++)
        free((char *)events->items[i].text);
    free(events->items);
    tdestroy(events->hosts, free);
    *events = (struct events){0};
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const char *keep_host(struct events *events, const char *name)
{
    char **kept = tfind(name, &events->hosts, compare_names);
    if (kept)
        return *kept;
    char *copy = xstrdup(name);
    tsearch(copy, &events->hosts, compare_names);
    return copy;
}

const struct event *events_add(struct events *events, struct event event)
{
    if (!event_rows[event.kind].has_rank)
        event.rank = -1;
    event.host = event.host ? keep_host(events, event.host) : NULL;
    event.text = event.text && *event.text ? xstrdup(event.text) : NULL;
    struct event *added = ARRAY_ADD(events->items, events->count);
    *added = event;
    return added;
}

const struct event *events_last(const struct events *events, enum event_kind kind)
{
    for (int i = events->count - 1; i >= 0; i--)
        if (events->items[i].kind == kind)
            return &events->items[i];
    return NULL;
}

void events_trim(struct events *events)
{
    if (events->count <= TRIM_ABOVE)
        return;
    int kept = 0;
    for (int i = 0; i < events->count; i++) {
        if (event_rows[events->items[i].kind].is_routine)
            free((char *)events->items[i].text);
        else
            events->items[kept++] = events->items[i];
    }
    events->count = kept;
}
