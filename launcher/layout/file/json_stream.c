#include "layout/file/json_stream.h"

#include <errno.h>
#include <string.h>

enum { VALUE_LIMIT = 16 << 20 };

struct json_stream json_stream_open(FILE *in, const char *name, struct error *error)
{
    for (const char *mark = "\xEF\xBB\xBF"; *mark; mark++) {
        int c = getc(in);
        if (c != (unsigned char)*mark) {
            ungetc(c, in);
            break;
        }
    }
    return (struct json_stream){.in = in, .name = name, .error = error, .line = 1};
}

void json_stream_clear(struct json_stream *stream)
{
    buffer_clear(&stream->text);
}

int json_stream_fail(struct json_stream *stream, const char *format, ...)
{
    if (ferror(stream->in))
        return fail(stream->error, EXIT_USAGE, "cannot read %s: %s", stream->name, strerror(errno));
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    fail(stream->error, EXIT_USAGE, "%s:%d: %s", stream->name, stream->line, reason);
    stream->error->located = true;
    return -1;
}

static int peek(struct json_stream *stream)
{
    int c;
    while ((c = getc_unlocked(stream->in)) == ' ' || c == '\t' || c == '\r' || c == '\n')
        stream->line += c == '\n';
    return ungetc(c, stream->in);
}

bool json_stream_accept(struct json_stream *stream, int mark)
{
    return peek(stream) == mark && getc_unlocked(stream->in) == mark;
}

int json_stream_expect(struct json_stream *stream, int mark)
{
    if (json_stream_accept(stream, mark))
        return 0;
    if (peek(stream) == EOF)
        return json_stream_fail(stream, "the file ends too early");
    return json_stream_fail(stream, "'%c' should come here", mark);
}

static bool ends_value(int c)
{
    return c == ',' || c == ':' || c == ']' || c == '}';
}

/* Copies the text up to the punctuation that follows a value, and counts its line breaks. Returns
 * false if there is none. */
static bool cut_value(struct json_stream *stream)
{
    enum { STRIDE = 256 };
    static const bool marks[256] = {
        ['['] = 1, [']'] = 1, ['{'] = 1, ['}'] = 1, ['"'] = 1, ['\\'] = 1, ['\n'] = 1};
    bool quoted = false;
    bool escaped = false;
    int depth = 0;
    for (stream->text.length = 0; stream->text.length < VALUE_LIMIT;) {
        char *room = buffer_reserve(&stream->text, STRIDE);
        for (size_t length = 0; length < STRIDE; length++) {
            int c = getc_unlocked(stream->in);
            if (c == EOF || (depth == 0 && !quoted && ends_value(c))) {
                buffer_commit(&stream->text, length);
                return ungetc(c, stream->in) != EOF;
            }
            if (marks[c] || escaped) {
                depth += quoted ? 0 : (c == '[' || c == '{') - (c == ']' || c == '}');
                quoted ^= c == '"' && !escaped;
                escaped = quoted && !escaped && c == '\\';
                stream->breaks += c == '\n';
            }
            room[length] = (char)c;
        }
        buffer_commit(&stream->text, STRIDE);
    }
    return false;
}

int json_stream_cut(struct json_stream *stream)
{
    peek(stream);
    stream->breaks = 0;
    if (cut_value(stream)) {
        stream->line += stream->breaks;
        return 0;
    }
    if (stream->text.length < VALUE_LIMIT)
        return json_stream_fail(stream, "the file ends too early");
    return json_stream_fail(stream, "a value is longer than the limit of %d MiB",
                            VALUE_LIMIT >> 20);
}

json_t *json_stream_parse(struct json_stream *stream)
{
    json_error_t problem;
    const char *text = buffer_text(&stream->text);
    json_t *value =
        json_loadb(text, stream->text.length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value) {
        stream->line += (problem.line > 1 ? problem.line - 1 : 0) - stream->breaks;
        json_stream_fail(stream, "not valid JSON: %s", problem.text);
    }
    return value;
}

json_t *json_stream_value(struct json_stream *stream)
{
    return json_stream_cut(stream) < 0 ? NULL : json_stream_parse(stream);
}
