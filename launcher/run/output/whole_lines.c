#include "run/output/whole_lines.h"

#include <stdlib.h>

enum { LONGEST_LINE = 1 << 20 };

static size_t length_of_whole_lines(const struct buffer *text, size_t fresh)
{
    for (size_t end = text->length; end > text->length - fresh; end--)
        if (text->data[end - 1] == '\n' || text->data[end - 1] == '\r')
            return end;
    return 0;
}

void whole_lines_add(struct whole_lines *lines, const struct frame *frame,
                     void (*take)(void *owner, const struct frame *frame), void *owner)
{
    while (lines->count < 2 * (frame->rank + 1))
        ARRAY_ADD(lines->open, lines->count)->length = 0;
    bool is_end = frame->stream == STREAM_END;
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        struct buffer *text = &lines->open[2 * frame->rank + stream];
        size_t fresh = stream == frame->stream ? frame->length : 0;
        if (fresh > 0)
            buffer_add(text, frame->data, fresh);
        if (text->length > 0 && (is_end || text->length > LONGEST_LINE) &&
            text->data[text->length - 1] != '\n') {
            buffer_add_text(text, "\n");
            fresh++;
        }
        size_t length = length_of_whole_lines(text, fresh);
        if (length == 0)
            continue;
        take(owner, &(struct frame){frame->rank, stream, text->data, length, false});
        buffer_consume(text, length);
    }
}

void whole_lines_clear(struct whole_lines *lines)
{
    FOR_EACH (text, lines->open, lines->count)
        buffer_clear(text);
    free(lines->open);
    *lines = (struct whole_lines){0};
}
