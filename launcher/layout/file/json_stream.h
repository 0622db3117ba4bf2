/* Walks the outer levels of a JSON file, so that Jansson holds only one small value at a time. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "util/buffer.h"
#include "util/error.h"

struct json_stream {
    FILE *in;
    const char *name;
    struct error *error;
    int line;
    struct buffer text; /* of the last value */
    int breaks;         /* the line breaks in that */
};

/* Skips a byte order mark. */
struct json_stream json_stream_open(FILE *in, const char *name, struct error *error);
void json_stream_clear(struct json_stream *stream);

/* Takes the punctuation `mark`, or EOF, if that comes next. */
bool json_stream_accept(struct json_stream *stream, int mark);
int json_stream_expect(struct json_stream *stream, int mark);

/* The next value, which the caller releases; or NULL. */
json_t *json_stream_value(struct json_stream *stream);

/* The same in two steps, for a caller that may know the value by its `text` and need not parse. */
int json_stream_cut(struct json_stream *stream);
json_t *json_stream_parse(struct json_stream *stream);

/* Fails with the file's name and the current line. */
int json_stream_fail(struct json_stream *stream, const char *format, ...) PRINTF_LIKE(2);
