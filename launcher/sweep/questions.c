#include "sweep/questions.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "inspect/client.h"
#include "inspect/format.h"
#include "inspect/reply.h"
#include "sweep/table.h"
#include "util/siphash.h"

struct caller {
    struct questions *questions;
    struct channel *channel;
    LIST_ENTRY(caller) link;
};

struct questions {
    struct conductor *conductor;
    struct listing *listing;
    struct secret secret;
    struct listener *listener;
    LIST_HEAD(, caller) callers;
};

void sweep_write_status(struct buffer *out, const struct sweep_record *record,
                        const struct job_entry *sweep, enum view view, int variant)
{
    if (view == VIEW_JSON) {
        buffer_add_text(out, "{");
        format_json(out,
                    json_pack("{ss so ss so? so}", "id", sweep->id, "name",
                              format_json_text(sweep->name), "state", job_state_name(sweep),
                              "exit_code",
                              sweep->state == JOB_ENDED ? json_integer(sweep->exit_code) : NULL,
                              "cause", format_json_text(sweep->cause)),
                    JSON_EMBED);
        buffer_add_text(out, ", \"variants\": ");
        table_write_json_list(out, record, variant);
        buffer_add_text(out, "}\n");
        return;
    }
    AUTO_FREE char *counts = table_describe_counts(record);
    buffer_printf(out, "%s (%s), %s: %s\n", sweep->name, sweep->id, job_state_name(sweep), counts);
    table_write_text(out, record, variant < 0 && view == VIEW_MERGED ? NOTABLE_VARIANTS : variant);
}

static void answer_status(const struct caller *caller, enum view view, int variant)
{
    SCOPED(buffer) text = {0};
    sweep_write_status(&text, caller->questions->conductor->record,
                       &caller->questions->listing->entry, view, variant);
    reply_with_text(caller->channel, &text);
}

static void answer_stop(const struct caller *caller, int variant)
{
    struct error refusal;
    fail(&refusal, EXIT_USAGE, "variant %d has ended already", variant);
    reply_done(caller->channel,
               conductor_stop_variant(caller->questions->conductor, variant) ? NULL : &refusal);
}

static bool on_request(void *owner, int type, struct wire *body)
{
    const struct caller *caller = owner;
    int last = caller->questions->conductor->record->sweep->count - 1;
    if (type == ASK_STATUS || type == ASK_VARIANT_STATUS) {
        enum view view = wire_get_int(body, VIEW_MERGED, VIEW_JSON);
        answer_status(caller, view,
                      type == ASK_STATUS ? ALL_VARIANTS : wire_get_int(body, 0, last));
    } else if (type == ASK_VARIANT_STOP) {
        int variant = wire_get_int(body, 0, last);
        if (!body->failed)
            answer_stop(caller, variant);
    } else if (type == ASK_SIGNAL) {
        return reply_to_signal(caller->channel, body, &caller->questions->listing->told_to_end);
    } else {
        struct error refusal;
        fail(&refusal, EXIT_USAGE, "that job is a sweep\n  name one of its variants, as in %s/0",
             caller->questions->listing->entry.name);
        reply_done(caller->channel, &refusal);
    }
    return true;
}

static void on_caller_left(void *owner, int reason)
{
    (void)reason;
    struct caller *caller = owner;
    channel_destroy(caller->channel);
    LIST_REMOVE(caller, link);
    free(caller);
}

static void admit(void *owner, int fd, enum purpose purpose)
{
    static const struct channel_handlers handlers = {on_request, on_caller_left};
    (void)purpose;
    struct questions *questions = owner;
    if (fd < 0)
        return;
    struct caller *caller = NEW(caller, .questions = questions);
    caller->channel = channel_create(questions->conductor->hosts.loop, fd, &handlers, caller);
    LIST_INSERT_HEAD(&questions->callers, caller, link);
}

struct questions *questions_create(struct conductor *conductor, struct listing *listing)
{
    struct questions *questions = NEW(questions, .conductor = conductor, .listing = listing,
                                      .secret = {{random_u64(), random_u64()}});
    questions->listener = listener_create(conductor->hosts.loop, &questions->secret, 0, admit,
                                          questions, &(struct error){0});
    struct job_entry *entry = &listing->entry;
    entry->secret = questions->secret;
    entry->port = 0;
    strlist_clear(&entry->addresses);
    if (questions->listener && listing->listed)
        entry_open_to_network(questions->listener, conductor->hosts.job, entry);
    listing_end_setup(listing);
    return questions;
}

void questions_destroy(struct questions *questions)
{
    if (!questions)
        return;
    listener_destroy(questions->listener);
    for (struct caller *next, *caller = LIST_FIRST(&questions->callers); caller; caller = next) {
        next = LIST_NEXT(caller, link);
        channel_finish(caller->channel);
        on_caller_left(caller, 0);
    }
    free(questions);
}
