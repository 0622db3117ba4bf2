#include "inspect/overview.h"

#include <string.h>

#include "inspect/format.h"
#include "run/launch/launch.h"
#include "util/clock.h"
#include "util/duration.h"

enum { HOST_NEWS_SHOWN = 10 };

static bool is_between_tries(const struct run *run)
{
    return run->recovery.stage == TRY_OVER || run->recovery.stage == TRY_RESTARTING;
}

/* The event that says what the job is waiting for, or NULL. */
static const struct event *wait_for_room(const struct run *run)
{
    return events_last(&run->events, EVENT_TRY_PLACED) ? NULL
                                                       : events_last(&run->events, EVENT_WAITING);
}

static const char *phase_of(const struct run *run)
{
    if (wait_for_room(run) && (!run->launch || !run->launch->limits.starts_programs))
        return "waiting for room";
    if (!run->launch && is_between_tries(run))
        return run->recovery.stage == TRY_RESTARTING ? "waiting to restart" : "ending";
    if (!run->launch || !run->launch->limits.starts_programs)
        return "checking the hosts";
    return run->progress.ending                ? "ending"
           : run->progress.seen[EVENT_STARTED] ? "running"
                                               : "starting";
}

static double seconds_since(const struct run *run, enum event_kind kind)
{
    const struct event *event = events_last(&run->events, kind);
    return event ? round(clock_now() - event->time) : 0;
}

/* What has become of a host, to be followed by the event's text; NULL for other events. */
static const char *host_news(const struct event *event)
{
    static const char *const phrases[EVENT_KIND_COUNT] = {
        [EVENT_HOST_RETIRED] = "was retired",
        [EVENT_HOST_SUSPECTED] = "is suspected of causing the failures",
        [EVENT_HOST_REPLACED] = "was replaced by",
        [EVENT_HOST_DROPPED] = "was dropped",
        [EVENT_HOST_RESTORED] = "is back in use"};
    return event->host ? phrases[event->kind] : NULL;
}

static void write_host_news(struct buffer *out, const struct events *events)
{
    int left = 0;
    for (int i = 0; i < events->count; i++)
        left += host_news(&events->items[i]) != NULL;
    for (const struct event *event = events->items; left > 0; event++) {
        if (!host_news(event) || left-- > HOST_NEWS_SHOWN)
            continue;
        const char *text = event->text ? event->text : "";
        buffer_printf(out, "  %s %s%s%.*s\n", event->host, host_news(event),
                      !*text                               ? ""
                      : event->kind == EVENT_HOST_REPLACED ? " "
                                                           : ": ",
                      (int)strcspn(text, "\n"), text);
    }
}

void overview_write_text(struct buffer *out, const struct run *run)
{
    const struct event *wait = run->launch ? NULL : wait_for_room(run);
    if (wait) {
        buffer_printf(out, "%s (%s): %s\n", run->job->name, run->context->job_id, wait->text);
        return;
    }
    bool between = is_between_tries(run);
    AUTO_FREE char *age =
        duration_describe(seconds_since(run, between ? EVENT_TRY_ENDED : EVENT_TRY_BEGAN));
    buffer_printf(out, "%s (%s): %s, %s %s try %d\n", run->job->name, run->context->job_id,
                  phase_of(run), age, between ? "after" : "into", run->try);
    const struct event *ended = events_last(&run->events, EVENT_TRY_ENDED);
    if (ended && ended->text && *ended->text)
        buffer_printf(out, "  try %d ended: %s\n", ended->try, ended->text);
    write_host_news(out, &run->events);
}

void overview_write_json(struct buffer *out, const struct run *run)
{
    json_t *hosts = json_array();
    FOR_EACH (event, run->events.items, run->events.count) {
        if (host_news(event))
            json_array_append_new(hosts,
                                  json_pack("{ss so so}", "event", event_rows[event->kind].name,
                                            "host", format_json_text(event->host), "text",
                                            format_json_text(event->text)));
    }
    format_json(out,
                json_pack("{ss so ss ss si so}", "id", run->context->job_id, "name",
                          format_json_text(run->job->name), "state", "running", "phase",
                          phase_of(run), "restarts", run->try, "host_events", hosts),
                JSON_EMBED);
}
