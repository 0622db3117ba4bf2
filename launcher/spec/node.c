#include "spec/node.h"

#include <stdlib.h>
#include <string.h>

struct node *node_create(enum node_kind kind)
{
    return NEW(node, .kind = kind);
}

struct node *node_printf(const char *format, ...)
{
    struct node *node = node_create(NODE_TEXT);
    va_list arguments;
    va_start(arguments, format);
    node->text = xvasprintf(format, arguments);
    va_end(arguments);
    return node;
}

struct node *node_of_text(const char *text)
{
    return node_printf("%s", text);
}

struct node *node_of_words(const struct strlist *words)
{
    struct node *list = node_create(NODE_LIST);
    for (int i = 0; i < words->count; i++)
        node_add(list, NULL, node_of_text(words->items[i]));
    return list;
}

struct node *node_copy(const struct node *node)
{
    struct node *copy = NEW(node, .kind = node->kind, .text = xstrdup_or_null(node->text),
                            .unquoted = node->unquoted, .location = node->location,
                            .key_location = node->key_location);
    for (int i = 0; i < node->count; i++)
        node_add(copy, node->children[i]->key, node_copy(node->children[i]));
    return copy;
}

void node_destroy(struct node *node)
{
    if (!node)
        return;
    for (int i = 0; i < node->count; i++)
        node_destroy(node->children[i]);
    free(node->children);
    free(node->key);
    free(node->text);
    free(node);
}

struct node *node_add(struct node *parent, const char *key, struct node *child)
{
    child->key = xstrdup_or_null(key);
    *ARRAY_ADD(parent->children, parent->count) = child;
    return child;
}

static struct node **find_child(const struct node *mapping, const char *key)
{
    for (int i = 0; mapping->kind == NODE_MAPPING && i < mapping->count; i++)
        if (strcmp(mapping->children[i]->key, key) == 0)
            return &mapping->children[i];
    return NULL;
}

struct node *node_find(const struct node *mapping, const char *key)
{
    struct node **child = find_child(mapping, key);
    return child ? *child : NULL;
}

static struct node *set_child(struct node *mapping, const char *key, struct node *value)
{
    struct node **child = find_child(mapping, key);
    if (!child)
        return node_add(mapping, key, value);
    value->key = TAKE((*child)->key);
    node_destroy(*child);
    return *child = value;
}

void node_put(struct node *mapping, const char *path, struct node *value)
{
    const char *dot = strchr(path, '.');
    if (!dot) {
        set_child(mapping, path, value);
        return;
    }
    AUTO_FREE char *key = xstrndup(path, (size_t)(dot - path));
    struct node *section = node_find(mapping, key);
    if (!section || section->kind != NODE_MAPPING)
        section = set_child(mapping, key, node_create(NODE_MAPPING));
    node_put(section, dot + 1, value);
}

void node_attribute(struct node *node, const struct source *source)
{
    node->location = node->key_location = (struct location){.source = source};
    for (int i = 0; i < node->count; i++)
        node_attribute(node->children[i], source);
}
