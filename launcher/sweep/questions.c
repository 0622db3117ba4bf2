#include "sweep/questions.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/callers.h"
#include "inspect/client.h"
#include "inspect/format.h"
#include "inspect/reply.h"
#include "sweep/table.h"

struct questions {
    struct questions_subject subject;
    struct callers callers;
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

static void answer_status(const struct questions *questions, struct channel *caller, enum view view,
                          int variant)
{
    SCOPED(buffer) text = {0};
    sweep_write_status(&text, questions->subject.record, &questions->subject.listing->entry, view,
                       variant);
    reply_with_text(caller, &text);
}

static void answer_stop(const struct questions *questions, struct channel *caller, int variant)
{
    struct error refusal;
    fail(&refusal, EXIT_USAGE, "variant %d has ended already", variant);
    bool has_stopped = questions->subject.stop_variant(questions->subject.owner, variant);
    reply_done(caller, has_stopped ? NULL : &refusal);
}

static bool on_request(void *owner, struct channel *caller, int type, struct wire *body)
{
    const struct questions *questions = owner;
    int last = questions->subject.record->sweep->count - 1;
    if (type == ASK_STATUS || type == ASK_VARIANT_STATUS) {
        enum view view = wire_get_int(body, VIEW_MERGED, VIEW_JSON);
        answer_status(questions, caller, view,
                      type == ASK_STATUS ? ALL_VARIANTS : wire_get_int(body, 0, last));
    } else if (type == ASK_VARIANT_STOP) {
        int variant = wire_get_int(body, 0, last);
        if (!body->failed)
            answer_stop(questions, caller, variant);
    } else if (type == ASK_SIGNAL) {
        return reply_to_signal(caller, body, &questions->subject.listing->told_to_end);
    } else {
        struct error refusal;
        fail(&refusal, EXIT_USAGE, "that job is a sweep\n  name one of its variants, as in %s/0",
             questions->subject.listing->entry.name);
        reply_done(caller, &refusal);
    }
    return true;
}

struct questions *questions_create(struct questions_subject subject)
{
    struct listing *listing = subject.listing;
    struct questions *questions = NEW(questions, .subject = subject);
    questions->callers =
        (struct callers){.loop = subject.loop, .on_request = on_request, .owner = questions};
    callers_listen(&questions->callers);
    struct job_entry *entry = &listing->entry;
    entry->secret = questions->callers.secret;
    entry->port = 0;
    strlist_clear(&entry->addresses);
    if (questions->callers.listener && listing->listed)
        entry_open_to_network(questions->callers.listener, subject.job, entry);
    listing_end_setup(listing);
    return questions;
}

void questions_destroy(struct questions *questions)
{
    if (!questions)
        return;
    callers_clear(&questions->callers);
    free(questions);
}
