#include "util/svg.h"

#include <stdbool.h>
#include <string.h>

/* The bytes of the UTF-8 character that `text` starts with; 0 if XML allows none there. */
static size_t character_length(const unsigned char *text)
{
    static const unsigned least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*text < 0xc0 || *text >= 0xf8)
        return *text < 0x80;
    size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    unsigned code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool barred = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
    return code < least[length] || code > 0x10ffff || barred ? 0 : length;
}

void svg_escape(struct buffer *out, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        size_t length = character_length(c);
        if (length == 0)
            buffer_add_text(out, "&#xfffd;");
        else if (strchr("&<>\"'", *c))
            buffer_printf(out, "&#%d;", *c);
        else
            buffer_add(out, *c < ' ' ? (const void *)" " : c, length);
        c += length ? length : 1;
    }
}

void svg_text(struct buffer *out, const char *class, int x, int y, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, x, y);
    svg_escape(out, text);
    buffer_add_text(out, "</text>\n");
}

void svg_box(struct buffer *out, const char *class, struct box box, int radius)
{
    buffer_printf(out,
                  "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\"/>\n",
                  class, box.x, box.y, box.width, box.height, radius);
}

int svg_frame(struct buffer *out, const char *class, struct box box, const struct buffer *content)
{
    svg_box(out, class, box, 9);
    buffer_add(out, content->data, content->length);
    return box.y + box.height;
}

void svg_write(FILE *out, int width, int height, const char *style, const struct buffer *body)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
            "%d\">\n"
            "<style>text{font:12px 'Helvetica Neue',Helvetica,Arial,sans-serif;fill:#64748b}"
            ".title{font-size:19px;font-weight:700;fill:#0f172a}"
            ".caption{font-size:11px}"
            ".page{fill:#f1f5f9}%s</style>\n"
            "<rect class=\"page\" width=\"100%%\" height=\"100%%\" rx=\"14\"/>\n"
            "%s</svg>\n",
            width, height, width, height, style, buffer_text(body));
}
