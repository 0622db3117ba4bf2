/* What the commands that look into a job share: their flags, and the forms of their answers. */
#pragma once

#include <jansson.h>

#include "util/buffer.h"
#include "util/error.h"
#include "util/strlist.h"

/* `cells` are the rows one after another, the headings first. */
void format_table(struct buffer *out, const struct strlist *cells, int column_count);

/* "213 MiB" or "1.5 GiB". The caller frees it. */
char *format_size(double bytes);

/* Text that is not UTF-8 is mended, and NULL is null. */
json_t *format_json_text(const char *text);

/* Releases `value`. */
void format_json(struct buffer *out, json_t *value, size_t flags);

/* Reads the argument of --format, which may be NULL. */
int format_choose(const char *name, bool *json, struct error *error);
