#include "spec/csv.h"

#include <string.h>

#include "util/buffer.h"

struct cursor {
    const char *at;
    struct location location;
};

static void advance(struct cursor *cursor, size_t length)
{
    for (; length > 0; length--, cursor->at++) {
        bool ends_line = *cursor->at == '\n';
        cursor->location.line += ends_line;
        cursor->location.column = ends_line ? 0 : cursor->location.column + 1;
    }
}

static int read_quoted(struct cursor *cursor, struct buffer *text, struct error *error)
{
    struct location start = cursor->location;
    do {
        advance(cursor, 1);
        size_t length = strcspn(cursor->at, "\"");
        if (!cursor->at[length])
            return fail_at(error, start, "this quote is never closed");
        buffer_add(text, cursor->at, length);
        advance(cursor, length + 1);
        /* Two quotes in a row stand for one. */
        buffer_add(text, "\"", *cursor->at == '"');
    } while (*cursor->at == '"');
    advance(cursor, strspn(cursor->at, " \t"));
    if (*cursor->at && !strchr(",\n", *cursor->at))
        return fail_at(
            error, cursor->location,
            "a comma must follow the closing quote\n  within quotes, write a quote twice");
    return 0;
}

static int read_cell(struct cursor *cursor, struct node *row, struct error *error)
{
    advance(cursor, strspn(cursor->at, " \t"));
    struct node *cell = node_add(row, NULL, node_create(NODE_TEXT));
    cell->location = cell->key_location = cursor->location;
    if (*cursor->at == '"') {
        SCOPED(buffer) text = {0};
        int result = read_quoted(cursor, &text, error);
        cell->text = xstrdup(buffer_text(&text));
        return result;
    }
    size_t width = strcspn(cursor->at, ",\n"), length = width;
    while (length > 0 && strchr(" \t", cursor->at[length - 1]))
        length--;
    cell->text = xstrndup(cursor->at, length);
    advance(cursor, width);
    return 0;
}

static bool is_blank(const struct node *row)
{
    for (int i = 0; i < row->count; i++)
        if (*row->children[i]->text)
            return false;
    return true;
}

static int read_row(struct cursor *cursor, struct node *rows, struct error *error)
{
    AUTO(node) *row = node_create(NODE_LIST);
    row->location = cursor->location;
    for (bool goes_on = true; goes_on; advance(cursor, *cursor->at != '\0')) {
        if (read_cell(cursor, row, error) < 0)
            return -1;
        goes_on = *cursor->at == ',';
    }
    if (is_blank(row))
        return 0;
    if (rows->count == 0 && row->count == 1 && strpbrk(row->children[0]->text, ";\t"))
        return fail_at(
            error, row->location,
            "the cells are separated by semicolons or tabs\n  save the file with commas");
    int width = rows->count > 0 ? rows->children[0]->count : row->count;
    if (row->count != width)
        return fail_at(error, row->location,
                       "this row has %d cell%s, but the first has %d\n"
                       "  put a value that holds a comma in double quotes",
                       row->count, plural(row->count), width);
    node_add(rows, NULL, TAKE(row));
    return 0;
}

struct node *node_from_csv(const struct source *source, struct error *error)
{
    AUTO(node) *rows = node_create(NODE_LIST);
    struct cursor cursor = {source->text, {.source = source}};
    rows->location = cursor.location;
    while (*cursor.at)
        if (read_row(&cursor, rows, error) < 0)
            return NULL;
    return TAKE(rows);
}
