#include "spec/values.h"

#include <stdlib.h>
#include <string.h>

#include "util/env.h"

static bool value_is_empty(const struct node *value)
{
    const char *text = value->text;
    return text && (!text[strspn(text, " \t\n")] ||
                    (value->unquoted && (strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)));
}

char *key_describe_values(const struct key *key)
{
    SCOPED(strlist) choices = strlist_copy((char *const *)key->choices);
    if (key->choices)
        return strlist_join(&choices, " or ");
    if (key->most > 0)
        return xasprintf("%s from %d to %d", key->type->name, key->least, key->most);
    return xstrdup(key->type->name);
}

int field_refuse(struct field field, const struct node *value, const char *expected,
                 struct error *error)
{
    if (value->kind == NODE_TEXT)
        return fail_at(error, value->location, "%s must be %s, not \"%.80s\"", field.key->name,
                       expected, value->text);
    return fail_at(error, value->location, "%s must be %s, not a %s", field.key->name, expected,
                   value->kind == NODE_LIST ? "list" : "mapping");
}

int field_refuse_value(struct field field, const struct node *value, struct error *error)
{
    AUTO_FREE char *expected = key_describe_values(field.key);
    return field_refuse(field, value, expected, error);
}

int value_check_length(const struct node *value, size_t length, struct error *error)
{
    if (length < ENV_ENTRY_LIMIT)
        return 0;
    return fail_at(error, value->location,
                   "this is longer than %d KiB, the limit on one argument or variable",
                   ENV_ENTRY_LIMIT >> 10);
}

void field_clear(struct field field)
{
    if (field.key->type->release)
        field.key->type->release(field.data);
    memset(field.data, 0, field.key->type->size);
}

int field_read(struct field field, const struct node *value, struct error *error)
{
    const struct value_type *type = field.key->type;
    if (value_is_empty(value))
        return fail_at(error, value->key_location, "%s has no value\n  give it %s, or leave it out",
                       field.key->name, type->name);
    if (!(type->kinds & 1U << value->kind))
        return field_refuse(field, value, type->name, error);
    if (!type->merges)
        field_clear(field);
    return type->read(field, value, error) < 0 ? error_locate(error, value->location) : 0;
}

void release_text(void *data)
{
    free(*(char **)data);
}

struct node *write_text(struct field field)
{
    const char *text = *(char **)field.data;
    return text ? node_of_text(text) : NULL;
}
