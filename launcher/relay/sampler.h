/* Answers MESSAGE_SAMPLE. Each request gets a worker process, since /proc, a file server or a
 * debugger may block, and the relay must not. Between requests nothing runs. */
#pragma once

#include "protocol/messages.h"
#include "relay/collector.h"
#include "relay/tally.h"

/* Lasts as long as the relay. `*front_end` may become NULL. */
struct sampler *sampler_create(struct loop *loop, const struct briefing *briefing,
                               struct collector *collector, struct channel *const *front_end);

/* Learns from the shims' reports which programs run. */
void sampler_note(struct sampler *sampler, const struct report *report);
void sampler_answer(struct sampler *sampler, const struct tally *tally, struct wire *message);
