/* The answers that a running dlaunch gives to a command such as `dlaunch status`. */
#pragma once

#include <stdatomic.h>

#include "protocol/channel.h"
#include "util/error.h"

/* `refusal` may be NULL. */
void reply_done(struct channel *caller, const struct error *refusal);

/* Sends text for the command's stdout, and is done. */
void reply_with_text(struct channel *caller, const struct buffer *text);

/* Sends this process the signal that ASK_SIGNAL names. Returns false if it may not be asked for. */
bool reply_to_signal(struct channel *caller, struct wire *request, atomic_bool *told_to_end);
