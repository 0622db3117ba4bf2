#include "inspect/reply.h"

#include <signal.h>
#include <unistd.h>

#include "inspect/request.h"

enum { TEXT_PIECE = 1 << 20 };

void reply_done(struct channel *caller, const struct error *refusal)
{
    SCOPED(buffer) message = {0};
    wire_put_int(&message, refusal ? refusal->exit_code : 0);
    buffer_add_text(&message, refusal ? refusal->text : "");
    channel_send(caller, REPLY_DONE, &message);
}

void reply_with_text(struct channel *caller, const struct buffer *text)
{
    for (size_t done = 0; done < text->length; done += TEXT_PIECE) {
        size_t left = text->length - done;
        channel_pass_on(caller, REPLY_TEXT,
                        &(struct wire){.data = text->data + done,
                                       .length = left < TEXT_PIECE ? left : TEXT_PIECE});
    }
    reply_done(caller, NULL);
}

bool reply_to_signal(struct channel *caller, struct wire *request, atomic_bool *told_to_end)
{
    int signal = wire_get_int(request, 0, NSIG);
    reply_done(caller, NULL);
    if (ends_run(signal))
        *told_to_end = true;
    return may_be_asked_for(signal) && kill(getpid(), signal) == 0;
}
