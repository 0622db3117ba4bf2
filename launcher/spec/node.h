/* A YAML document as a tree that remembers where each part was written. Scalars stay text. */
#pragma once

#include "spec/source.h"
#include "util/strlist.h"

enum {
    NESTING_LIMIT = 16,
    MAPPING_LIMIT = 1000, /* keys in one mapping */
    ANCHOR_LIMIT = 1000,
    NODE_LIMIT = 300000,      /* values in a document, with aliases expanded */
    EXPANDED_LIMIT = 8 << 20, /* bytes of text in them */
};

enum node_kind { NODE_TEXT, NODE_LIST, NODE_MAPPING };

struct node {
    enum node_kind kind;
    char *text;
    bool unquoted; /* so that nothing, ~ and null mean no value */
    struct location location;
    char *key; /* in a mapping */
    struct location key_location;
    struct node **children;
    int count;
};

struct node *node_create(enum node_kind kind);
struct node *node_of_text(const char *text);
struct node *node_printf(const char *format, ...) PRINTF_LIKE(1);
struct node *node_of_words(const struct strlist *words);
struct node *node_copy(const struct node *node);
void node_destroy(struct node *node);
DEFINE_AUTO(node)

/* The parent takes the child, which is returned. `key` is NULL in a list. */
struct node *node_add(struct node *parent, const char *key, struct node *child);

/* Sets or replaces the value at a path such as "placement.map_by", adding mappings on the way. */
void node_put(struct node *mapping, const char *path, struct node *value);

/* The value of exactly this key, or NULL. */
struct node *node_find(const struct node *mapping, const char *key);

/* Makes errors anywhere in the tree point at `source`, which must outlive it. */
void node_attribute(struct node *node, const struct source *source);

/* A source that holds no document gives an empty mapping. The source must outlive the tree. */
struct node *node_from_yaml(const struct source *source, struct error *error);

/* Fails on text that is not UTF-8. The caller frees the result. */
char *node_to_yaml(const struct node *root, struct error *error);
