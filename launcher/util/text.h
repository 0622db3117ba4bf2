/* Small questions about strings. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "util/strlist.h"

bool text_starts_with(const char *text, const char *prefix);

/* Each takes a list that ends in NULL, or NULL for an empty one. The patterns are the shell's. */
bool text_is_one_of(const char *text, const char *const *words);
bool text_contains_any(const char *text, const char *const *phrases);
bool text_matches_any(const char *text, const char *const *patterns);

/* The text after the first `phrase` and any spaces, or NULL. */
const char *text_after(const char *text, const char *phrase);

/* The number that follows the first `phrase` in `text`, or NO_NUMBER. */
enum { NO_NUMBER = INT_MIN };
int number_after(const char *text, const char *phrase);

/* Accepts a whole decimal number between the bounds, and nothing else; `text` may be NULL. */
bool text_to_int(const char *text, int least, int most, int *value);

/* One word for a POSIX shell, quoted only where needed. The caller frees these. */
char *shell_quote(const char *text);
char *shell_join(const struct strlist *words);

/* For tables: a list of strings that ends in NULL. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* For JSON and XML: `text` without the bytes that are not UTF-8. The caller frees it. */
char *text_as_utf8(const char *text);
