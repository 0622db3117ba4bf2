/* Looks for the job's `result` in the output of one launch. The last match counts. */
#pragma once

#include "protocol/messages.h"

/* Returns NULL if `pattern` is. The other functions accept that. */
struct result_finder *result_finder_create(const char *pattern);
void result_finder_destroy(struct result_finder *finder);

void result_finder_add(struct result_finder *finder, const struct frame *frame);

/* The number as the program wrote it, or NULL. */
const char *result_finder_number(const struct result_finder *finder);
