/* YAML to a tree, built from libyaml's events so that limits apply before memory is spent. */
#include "spec/node.h"

#include <string.h>
#include <yaml.h>

struct reader {
    const struct source *source;
    struct error *error;
    yaml_parser_t parser;
    yaml_event_t event;   /* the current one */
    struct node *anchors; /* a mapping of copies */
    size_t nodes, bytes;
};

static void reader_clear(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    node_destroy(reader->anchors);
}

static struct location location_of(const struct reader *reader, yaml_mark_t mark)
{
    return (struct location){reader->source, (int)mark.line, (int)mark.column};
}

static struct location here(const struct reader *reader)
{
    return location_of(reader, reader->event.start_mark);
}

static int refuse_syntax(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_READER_ERROR)
        return fail_at(reader->error, source_locate(reader->source, parser->problem_offset),
                       "this is a control character, or text that is not UTF-8\n"
                       "  save the file as plain text in UTF-8");

    /* An unclosed quote or bracket is noticed far from where it was opened. */
    bool unclosed = parser->context && (strstr(parser->context, "quoted scalar") ||
                                        strstr(parser->context, "simple key") ||
                                        (strstr(parser->context, "a flow") &&
                                         parser->context_mark.line != parser->problem_mark.line));
    struct location location =
        location_of(reader, unclosed ? parser->context_mark : parser->problem_mark);
    const char *line = source_line(location);
    if (strncmp(line, "```", 3) == 0)
        return fail_at(reader->error, location, "this is a Markdown code fence\n  remove the line");
    if (memchr(line, '\t', strspn(line, " \t")))
        return fail_at(reader->error, location,
                       "this line is indented with a tab, which YAML forbids\n  use spaces");
    return fail_at(reader->error, location,
                   "this is not valid YAML: %s%s%s\n"
                   "  check the indentation, and quote values that hold any of : # [ ] { } * & ,",
                   parser->problem, parser->context ? " " : "",
                   parser->context ? parser->context : "");
}

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : refuse_syntax(reader);
}

/* Counts one more node against the limits. */
static int admit(struct reader *reader, size_t bytes, int depth)
{
    if (depth > NESTING_LIMIT)
        return fail_at(reader->error, here(reader), "this is nested deeper than the limit of %d",
                       NESTING_LIMIT);
    if (++reader->nodes > NODE_LIMIT || (reader->bytes += bytes) > EXPANDED_LIMIT)
        return fail_at(reader->error, here(reader),
                       "with aliases expanded, the file passes the limit of %d values or %d MiB",
                       NODE_LIMIT, EXPANDED_LIMIT >> 20);
    return 0;
}

static struct node *copy_node(struct reader *reader, const struct node *original, int depth)
{
    size_t bytes =
        (original->text ? strlen(original->text) : 0) + (original->key ? strlen(original->key) : 0);
    if (admit(reader, bytes, depth) < 0)
        return NULL;
    AUTO(node) *copy = original->text ? node_of_text(original->text) : node_create(original->kind);
    copy->unquoted = original->unquoted;
    copy->location = original->location;
    copy->key_location = original->key_location;
    for (int i = 0; i < original->count; i++) {
        struct node *child = copy_node(reader, original->children[i], depth + 1);
        if (!child)
            return NULL;
        node_add(copy, original->children[i]->key, child);
    }
    return TAKE(copy);
}

static struct node *read_alias(struct reader *reader, int depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct node *original = node_find(reader->anchors, name);
    if (original)
        return copy_node(reader, original, depth);
    fail_at(reader->error, here(reader),
            "no anchor &%.80s comes before this alias\n  quote a value that starts with *", name);
    return NULL;
}

static int define_anchor(struct reader *reader, const char *name, const struct node *node)
{
    if (reader->anchors->count == ANCHOR_LIMIT)
        return fail_at(reader->error, node->location, "there are more anchors than the limit of %d",
                       ANCHOR_LIMIT);
    struct node *copy = copy_node(reader, node, 0);
    if (!copy)
        return -1;
    node_put(reader->anchors, name, copy);
    return 0;
}

static struct node *read_node(struct reader *reader, int depth);

static int read_scalar(struct reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return fail_at(reader->error, here(reader), "a value cannot hold a NUL character");
    node->text = xstrdup(text);
    node->unquoted = reader->event.data.scalar.plain_implicit;
    return 0;
}

static int read_list(struct reader *reader, struct node *list, int depth)
{
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        struct node *item = read_node(reader, depth + 1);
        if (!item)
            break;
        node_add(list, NULL, item);
    }
    return -1;
}

static int check_room(struct reader *reader, const struct node *mapping)
{
    if (mapping->count < MAPPING_LIMIT)
        return 0;
    return fail_at(reader->error, here(reader), "a mapping has more keys than the limit of %d",
                   MAPPING_LIMIT);
}

/* `<<: *anchor` moves in the keys that the mapping does not have itself. */
static int merge(struct reader *reader, struct node *mapping, struct node *from)
{
    if (from->kind == NODE_TEXT)
        return fail_at(reader->error, from->location, "only a mapping can be merged with <<");
    for (int i = 0; i < from->count; i++) {
        if (from->kind == NODE_LIST) {
            if (merge(reader, mapping, from->children[i]) < 0)
                return -1;
        } else if (!node_find(mapping, from->children[i]->key)) {
            if (check_room(reader, mapping) < 0)
                return -1;
            AUTO_FREE char *key = TAKE(from->children[i]->key);
            node_add(mapping, key, TAKE(from->children[i]));
        }
    }
    return 0;
}

static int read_entry(struct reader *reader, struct node *mapping, struct node *merged, int depth)
{
    AUTO(node) *key = read_node(reader, depth + 1);
    if (!key || check_room(reader, mapping) < 0)
        return -1;
    if (key->kind != NODE_TEXT)
        return fail_at(reader->error, key->location, "a key must be a word");
    const struct node *first = node_find(mapping, key->text);
    if (first)
        return fail_at(reader->error, key->location, "the key \"%.80s\" is already on line %d",
                       key->text, first->key_location.line + 1);
    struct node *value = advance(reader) == 0 ? read_node(reader, depth + 1) : NULL;
    if (!value)
        return -1;
    value->key_location = key->location;
    if (strcmp(key->text, "<<") == 0)
        node_add(merged, NULL, value);
    else
        node_add(mapping, key->text, value);
    return 0;
}

static int read_mapping(struct reader *reader, struct node *mapping, int depth)
{
    AUTO(node) *merged = node_create(NODE_LIST);
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge(reader, mapping, merged);
        if (read_entry(reader, mapping, merged, depth) < 0)
            break;
    }
    return -1;
}

/* What the event that opens a node says about it. */
struct opening {
    enum node_kind kind;
    const yaml_char_t *anchor, *tag;
    size_t bytes;
};

static struct opening opening_of(const yaml_event_t *event)
{
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (struct opening){NODE_LIST, event->data.sequence_start.anchor,
                                event->data.sequence_start.tag, 0};
    if (event->type == YAML_MAPPING_START_EVENT)
        return (struct opening){NODE_MAPPING, event->data.mapping_start.anchor,
                                event->data.mapping_start.tag, 0};
    return (struct opening){NODE_TEXT, event->data.scalar.anchor, event->data.scalar.tag,
                            event->data.scalar.length};
}

/* Reads the node that the current event opens. */
static struct node *read_node(struct reader *reader, int depth)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    struct opening opening = opening_of(&reader->event);
    if (opening.tag && strcmp((const char *)opening.tag, YAML_STR_TAG) != 0) {
        fail_at(reader->error, here(reader),
                "YAML takes this for a tag\n  quote a value that starts with !");
        return NULL;
    }
    if (admit(reader, opening.bytes, depth) < 0)
        return NULL;

    AUTO_FREE char *anchor = xstrdup_or_null((const char *)opening.anchor);
    AUTO(node) *node = node_create(opening.kind);
    node->location = here(reader);
    int result = opening.kind == NODE_TEXT   ? read_scalar(reader, node)
                 : opening.kind == NODE_LIST ? read_list(reader, node, depth)
                                             : read_mapping(reader, node, depth);
    if (result < 0 || (anchor && define_anchor(reader, anchor, node) < 0))
        return NULL;
    return TAKE(node);
}

/* Moves to the first event of the next document that is not empty, or to the end of the stream. */
static int find_document(struct reader *reader)
{
    while (advance(reader) == 0) {
        const yaml_event_t *event = &reader->event;
        if (event->type != YAML_STREAM_START_EVENT && event->type != YAML_DOCUMENT_START_EVENT &&
            event->type != YAML_DOCUMENT_END_EVENT &&
            (event->type != YAML_SCALAR_EVENT || event->data.scalar.length > 0))
            return 0;
    }
    return -1;
}

struct node *node_from_yaml(const struct source *source, struct error *error)
{
    SCOPED(reader) reader = {source, error, .anchors = node_create(NODE_MAPPING)};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)source->text,
                                 strlen(source->text));
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    if (find_document(&reader) < 0)
        return NULL;
    if (reader.event.type == YAML_STREAM_END_EVENT)
        return node_create(NODE_MAPPING);

    AUTO(node) *root = read_node(&reader, 0);
    if (!root || find_document(&reader) < 0)
        return NULL;
    if (reader.event.type != YAML_STREAM_END_EVENT) {
        fail_at(error, here(&reader), "a second YAML document starts here\n  remove the --- line");
        return NULL;
    }
    return TAKE(root);
}
