/* What to ask a batch system for: first in numbers, and then in the system's own words, with the
 * user's text kept as text. */
#pragma once

#include "schedulers/batch.h"

/* The request points to `job`. */
int batch_request_derive(struct batch_request *request, const struct job *job, struct error *error);

/* Adds every directive, without the prefix. `output` is in the system's own notation. */
int batch_directives_list(const struct batch_request *request, const struct batch_system *system,
                          const char *output, struct strlist *directives, struct error *error);

/* Whether every system takes `text` as it is, in a directive and in the name of an output file. */
bool batch_text_is_plain(const char *text);

/* The job's name, cut down to what suits a file and every queue. The caller frees it. */
char *batch_plain_name(const struct job *job);
