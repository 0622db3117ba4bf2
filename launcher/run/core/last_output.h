/* Quotations in a failure's message. */
#pragma once

#include "run/core/outcome.h"

/* Quotes the first `count` lines that have words in them; the last ones if `count` is negative. */
void quote_lines(const char *heading, const char *text, int count, struct error *error);

/* Quotes the last output of the rank to blame, and of up to two other groups of ranks that wrote
 * something else at about that time: the rank that is first to exit is often only the first to
 * notice. */
void quote_last_outputs(const struct history *history, const struct cause *cause,
                        struct error *error);
