#include "util/wire.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

void wire_put_int(struct buffer *out, int value)
{
    uint32_t bytes = htole32((uint32_t)value);
    buffer_add(out, &bytes, sizeof(bytes));
}

void wire_put_u64(struct buffer *out, uint64_t value)
{
    uint64_t bytes = htole64(value);
    buffer_add(out, &bytes, sizeof(bytes));
}

static const char *advance(struct wire *in, size_t size)
{
    if (in->failed || size > in->length) {
        in->failed = true;
        return NULL;
    }
    const char *start = in->data;
    in->data += size;
    in->length -= size;
    return start;
}

int wire_get_int(struct wire *in, int least, int most)
{
    uint32_t bytes = 0;
    const char *start = advance(in, sizeof(bytes));
    if (start)
        memcpy(&bytes, start, sizeof(bytes));
    int value = (int)le32toh(bytes);
    in->failed |= value < least || value > most;
    return in->failed ? least : value;
}

uint64_t wire_get_u64(struct wire *in)
{
    uint64_t bytes = 0;
    const char *start = advance(in, sizeof(bytes));
    if (start)
        memcpy(&bytes, start, sizeof(bytes));
    return le64toh(bytes);
}

void wire_int(struct wire *wire, int *value, int least, int most)
{
    if (wire->out)
        wire_put_int(wire->out, *value);
    else
        *value = wire_get_int(wire, least, most);
}

void wire_bool(struct wire *wire, bool *value)
{
    if (wire->out)
        wire_put_int(wire->out, *value);
    else
        *value = wire_get_int(wire, 0, 1);
}

void wire_u64(struct wire *wire, uint64_t *value)
{
    if (wire->out)
        wire_put_u64(wire->out, *value);
    else
        *value = wire_get_u64(wire);
}

void wire_double(struct wire *wire, double *value)
{
    union {
        double number;
        uint64_t bits;
    } both = {*value};
    wire_u64(wire, &both.bits);
    *value = both.number;
}

void wire_borrowed_text(struct wire *wire, const char **text)
{
    int size = wire->out && *text ? (int)strlen(*text) + 1 : 0;
    wire_int(wire, &size, 0, INT_MAX);
    if (wire->out) {
        buffer_add(wire->out, *text, (size_t)size);
        return;
    }
    const char *start = size > 0 ? advance(wire, (size_t)size) : NULL;
    wire->failed |= start && strnlen(start, (size_t)size) != (size_t)size - 1;
    *text = wire->failed ? NULL : start;
}

void wire_optional_text(struct wire *wire, char **text)
{
    const char *borrowed = wire->out ? *text : NULL;
    wire_borrowed_text(wire, &borrowed);
    if (!wire->out)
        *text = xstrdup_or_null(borrowed);
}

void wire_text(struct wire *wire, char **text)
{
    wire_optional_text(wire, text);
    wire->failed |= !*text;
    if (!wire->out && !*text)
        *text = xstrdup("");
}

void wire_strlist(struct wire *wire, struct strlist *list)
{
    int count = list->count;
    wire_int(wire, &count, 0, INT_MAX);
    for (int i = 0; i < count && !wire->failed; i++) {
        char *item = wire->out ? list->items[i] : NULL;
        wire_text(wire, &item);
        if (!wire->out)
            strlist_add_owned(list, item);
    }
}

void wire_rest(struct wire *wire, const char **bytes, size_t *length)
{
    if (wire->out) {
        buffer_add(wire->out, *bytes, *length);
        return;
    }
    *bytes = wire->data;
    *length = wire->length;
    wire->length = 0;
}

void *wire_array(struct wire *wire, void *array, int *count, int most, size_t item_size)
{
    /* Each item takes a byte at least, so a short message cannot ask for much memory. */
    wire_int(wire, count, 0, wire->length < (size_t)most ? (int)wire->length : most);
    return wire->out || *count == 0 ? array : xcalloc((size_t)*count, item_size);
}
