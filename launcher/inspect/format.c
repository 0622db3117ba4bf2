#include "inspect/format.h"

#include <string.h>

#include "util/text.h"

void format_table(struct buffer *out, const struct strlist *cells, int column_count)
{
    AUTO_FREE int *widths = xcalloc((size_t)column_count, sizeof(*widths));
    for (int i = 0; i < cells->count; i++)
        if ((int)strlen(cells->items[i]) > widths[i % column_count])
            widths[i % column_count] = (int)strlen(cells->items[i]);
    for (int i = 0; i < cells->count; i++) {
        if ((i + 1) % column_count == 0)
            buffer_printf(out, "%s\n", cells->items[i]);
        else
            buffer_printf(out, "%-*s  ", widths[i % column_count], cells->items[i]);
    }
}

char *format_size(double bytes)
{
    return bytes < 1 << 30 ? xasprintf("%.0f MiB", bytes / (1 << 20))
                           : xasprintf("%.1f GiB", bytes / (1 << 30));
}

json_t *format_json_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_as_utf8(text) : NULL;
    return valid ? json_string(valid) : json_null();
}

void format_json(struct buffer *out, json_t *value, size_t flags)
{
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_PRESERVE_ORDER | flags);
    buffer_add_text(out, text ? text : "");
    json_decref(value);
}

int format_choose(const char *name, bool *json, struct error *error)
{
    *json = name && strcasecmp(name, "json") == 0;
    if (name && !*json && strcasecmp(name, "text") != 0)
        return fail(error, EXIT_USAGE, "--format is text or json, not \"%.40s\"", name);
    return 0;
}
