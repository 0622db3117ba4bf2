/* A job back to a job file, which states only what differs from the built-in defaults. */
#include "spec/job.h"

#include <string.h>

#include "spec/draft.h"
#include "spec/load.h"
#include "util/text.h"

static bool same_value(const struct node *a, const struct node *b)
{
    if (!a || !b || a->count != b->count || (a->text && strcmp(a->text, b->text) != 0))
        return false;
    for (int i = 0; i < a->count; i++)
        if (!same_value(a->children[i], b->children[i]))
            return false;
    return true;
}

static bool differs_from_default(struct field field, struct draft *blank)
{
    const struct value_type *type = field.key->type;
    struct field fallback = draft_field(blank, &blank->program, field.key);
    if (!type->write)
        return memcmp(field.data, fallback.data, type->size) != 0;
    AUTO(node) *value = type->write(field);
    AUTO(node) *usual = type->write(fallback);
    return value && !same_value(value, usual);
}

static void put_key(struct node *mapping, struct field field, struct draft *blank)
{
    const struct key *key = field.key;
    if (key->type->write && differs_from_default(field, blank))
        node_put(mapping, key->name, key->type->write(field));
}

static struct node *describe_role(struct role role, struct draft *blank)
{
    struct node *mapping = node_create(NODE_MAPPING);
    for (const struct key *key = keys; key->name; key++)
        if (key_applies(key, true))
            put_key(mapping, draft_field(NULL, &role, key), blank);
    return mapping;
}

void job_list_stated_keys(const struct job *job, struct strlist *names)
{
    SCOPED(draft) blank = draft_start();
    struct draft view = {
        .job = *job, .map_by.policy = job->placement.map_by, .use_defaults = blank.use_defaults};
    for (const struct key *key = keys; key->name; key++)
        if (key->scope == SCOPE_JOB && differs_from_default(draft_field(&view, NULL, key), &blank))
            strlist_add(names, key->name);
}

static char *describe_job(const struct job *job, bool with_batch, struct error *error)
{
    SCOPED(draft) blank = draft_start();
    if (job_is_line(job)) {
        blank.job.stall_timeout = job->stall_timeout;
        draft_default_for_line(&blank);
        draft_forget(&blank, "stall_timeout");
    }
    bool has_roles = job->roles[0].ranks > 0;
    /* This draft only borrows from the job. */
    struct draft view = {.job = *job, .map_by.policy = job->placement.map_by};
    if (!has_roles) {
        view.program = job->roles[0];
        view.program.ranks = job->ranks;
    }

    AUTO(node) *root = node_create(NODE_MAPPING);
    for (const struct key *key = keys; key->name; key++)
        if (key_applies(key, false) && (with_batch || !text_starts_with(key->name, "batch.")))
            put_key(root, draft_field(&view, &view.program, key), &blank);
    if (job_is_line(job) && job->stdin_stated && job->stdin_rank == 0)
        node_put(root, "stdin", node_of_text("0"));
    if (job->frameworks_stated)
        node_put(root, "frameworks", node_of_words(&job->frameworks));
    for (int i = 0; has_roles && i < job->role_count; i++) {
        AUTO_FREE char *path = xasprintf("roles.%s", job->roles[i].name);
        node_put(root, path, describe_role(job->roles[i], &blank));
    }
    return node_to_yaml(root, error);
}

char *job_to_yaml(const struct job *job, struct error *error)
{
    return describe_job(job, false, error);
}

char *job_to_yaml_with_batch(const struct job *job, struct error *error)
{
    /* The defaults may have these for sweeps, but the file of a single job may not. */
    struct job single = *job;
    single.at_once = single.batch.nodes = 0;
    return describe_job(&single, true, error);
}
