#include "spec/draft.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "spec/spelling.h"

struct field draft_field(struct draft *draft, struct role *role, const struct key *key)
{
    char *owner = key->scope == SCOPE_JOB ? (char *)draft : (char *)role;
    return (struct field){key, owner + key->offset};
}

static void reset_key(struct draft *draft, const struct key *key)
{
    struct field field = draft_field(draft, &draft->program, key);
    field_clear(field);
    draft->origins[key - keys] = (struct origin){0};
    if (key->fallback) {
        struct error impossible;
        AUTO(node) *value = node_of_text(key->fallback);
        field_read(field, value, &impossible);
    }
}

struct draft draft_start(void)
{
    struct draft draft = {0};
    for (const struct key *key = keys; key->name; key++)
        reset_key(&draft, key);
    return draft;
}

void draft_clear(struct draft *draft)
{
    for (const struct key *key = keys; key->name; key++)
        field_clear(draft_field(draft, &draft->program, key));
    struct job *job = &draft->job;
    for (int i = 0; i < job->role_count; i++)
        role_clear(&job->roles[i]);
    free(job->roles);
    strlist_clear(&job->source_files);
    strlist_clear(&job->setup_exports);
}

/* The table of keys finds a job's fields within a draft. */
void job_destroy(struct job *job)
{
    if (job)
        draft_clear(&(struct draft){.job = *job});
    free(job);
}

void draft_forget(struct draft *draft, const char *name)
{
    reset_key(draft, key_find(name));
}

const struct origin *draft_origin(const struct draft *draft, const char *name)
{
    const struct key *key = key_find(name);
    assert(key);
    return &draft->origins[key - keys];
}

/* What a document is being laid over. */
struct target {
    struct draft *draft; /* NULL in a role */
    struct role *role;
    int layer;
};

/* Refuses a key that is repeated in another spelling. The YAML reader refuses an exact repeat. */
static int check_repeat(const struct node *mapping, int index, struct error *error)
{
    const struct node *entry = mapping->children[index];
    for (int i = 0; i < index; i++)
        if (spelled_alike(mapping->children[i]->key, entry->key))
            return fail_at(error, entry->key_location, "the key \"%s\" is already on line %d",
                           entry->key, mapping->children[i]->key_location.line + 1);
    return 0;
}

static int apply_section(const struct target *target, const char *section,
                         const struct node *mapping, struct error *error);

static int apply_entry(const struct target *target, const char *section, const struct node *entry,
                       struct error *error)
{
    bool in_role = !target->draft;
    AUTO_FREE char *name = xasprintf("%s%s%s", section, *section ? "." : "", entry->key);
    const struct key *key = key_find_in(name, in_role),
                     *first = key_first_in_section(name, in_role);
    if (strchr(entry->key, '.') || (!first && !key)) {
        key_refuse_unknown(section, entry->key, in_role, error);
        return error_locate(error, entry->key_location);
    }
    if (!key && entry->kind == NODE_MAPPING)
        return apply_section(target, name, entry, error);
    if (!key && !first->stands_for_section)
        return fail_at(
            error, entry->key_location,
            "%s must have keys, such as %s\n  indent them on the lines below it, or leave it out",
            name, first->name + strlen(name) + 1);
    key = key ? key : first;
    if (!in_role)
        target->draft->origins[key - keys] =
            (struct origin){target->layer, entry->key_location, entry};
    return field_read(draft_field(target->draft, target->role, key), entry, error);
}

static int apply_section(const struct target *target, const char *section,
                         const struct node *mapping, struct error *error)
{
    for (int i = 0; i < mapping->count; i++)
        if (check_repeat(mapping, i, error) < 0 ||
            apply_entry(target, section, mapping->children[i], error) < 0)
            return -1;
    return 0;
}

int draft_apply(struct draft *draft, const struct node *document, int layer, struct error *error)
{
    if (document->kind != NODE_MAPPING)
        return fail_at(error, document->location,
                       "a job file is lines of the form \"key: value\"\n"
                       "  to run a program without a job file, put -- before it");
    return apply_section(&(struct target){draft, &draft->program, layer}, "", document, error);
}

int draft_apply_role(struct role *role, const struct node *entry, struct error *error)
{
    if (entry->kind != NODE_MAPPING)
        return fail_at(error, entry->key_location, "the role \"%s\" must have keys, such as ranks",
                       role->name);
    return apply_section(&(struct target){.role = role}, "", entry, error);
}
