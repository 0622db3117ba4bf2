/* The key `result`: a regular expression that picks a number out of a line of output. */
#pragma once

#include <regex.h>

#include "util/error.h"

/* POSIX's extended syntax, with the \d and \s that most people learn first. On success, the caller
 * calls regfree(). */
int result_pattern_compile(regex_t *pattern, const char *text, struct error *error);

/* The number in the line's last match, as it is written there; or NULL. It is what the first
 * group has matched, or else the whole match. The caller frees it. */
char *result_pattern_find(const regex_t *pattern, const char *line);
