/* A sweep in one file, for a batch script, for other hosts and for the record. A saved job has its
 * layers merged, but a variant's values can change how they merge. So this file keeps them apart:
 *
 *   saved_sweep: 1
 *   folder: where dlaunch was started
 *   arguments: those after --
 *   layers: [{kind: site, user, file or flag; name; folder; keys}]
 *   table: {name; folder; text}, of a CSV file
 *   hosts: the job's */
#include <stdlib.h>
#include <string.h>

#include "spec/sweep.h"
#include "util/text.h"

#define FORMAT_VERSION "1"

static struct node *describe_source(const struct source *source)
{
    struct node *mapping = node_create(NODE_MAPPING);
    node_add(mapping, "name", node_of_text(source->name));
    node_add(mapping, "folder", node_of_text(source->folder));
    return mapping;
}

static void add_layer(struct node *layers, const char *kind, const struct document *document)
{
    if (!document->root)
        return;
    struct node *layer = node_add(layers, NULL, describe_source(document->source));
    node_add(layer, "kind", node_of_text(kind));
    node_add(layer, "keys", node_copy(document->root));
}

char *sweep_to_text(const struct sweep *sweep, struct error *error)
{
    const struct job_request *request = &sweep->request;
    AUTO(node) *root = node_create(NODE_MAPPING);
    node_add(root, SAVED_SWEEP_KEY, node_of_text(FORMAT_VERSION));
    node_add(root, "folder", node_of_text(request->folder));
    node_add(root, "arguments", node_of_words(&request->args));
    if (sweep->hosts)
        node_add(root, "hosts", node_of_text(sweep->hosts));
    struct node *layers = node_add(root, "layers", node_create(NODE_LIST));
    add_layer(layers, "site", &request->site);
    add_layer(layers, "user", &request->user);
    add_layer(layers, "file", &request->file);
    FOR_EACH (setting, request->settings, request->setting_count)
        add_layer(layers, "flag", setting);
    if (sweep->table.source)
        node_add(node_add(root, "table", describe_source(sweep->table.source)), "text",
                 node_of_text(sweep->table.source->text));
    return node_to_yaml(root, error);
}

static const char *text_at(const struct node *mapping, const char *key)
{
    const struct node *value = mapping ? node_find(mapping, key) : NULL;
    return value ? value->text : NULL;
}

/* Returns NULL if the description is incomplete. */
static struct source *read_source(const struct node *description)
{
    const char *name = text_at(description, "name"), *folder = text_at(description, "folder");
    if (!name || !folder)
        return NULL;
    return NEW(source, xstrdup(name), xstrdup_or_null(text_at(description, "text")),
               xstrdup(folder));
}

static bool read_layer(struct job_request *request, const struct node *layer)
{
    const char *kind = text_at(layer, "kind");
    const struct node *keys = node_find(layer, "keys");
    if (!kind || !keys)
        return false;
    struct document *document = strcmp(kind, "site") == 0   ? &request->site
                                : strcmp(kind, "user") == 0 ? &request->user
                                : strcmp(kind, "file") == 0
                                    ? &request->file
                                    : ARRAY_ADD(request->settings, request->setting_count);
    if (document->source || !(document->source = read_source(layer)))
        return false;
    document->root = node_copy(keys);
    node_attribute(document->root, document->source);
    return true;
}

static bool read_saved(struct sweep *sweep, struct job_request *request, const struct node *root)
{
    const struct node *layers = node_find(root, "layers"), *table = node_find(root, "table");
    const struct node *arguments = node_find(root, "arguments");
    request->has_defaults = true;
    request->folder = xstrdup_or_null(text_at(root, "folder"));
    sweep->hosts = xstrdup_or_null(text_at(root, "hosts"));
    sweep->table.source = table ? read_source(table) : NULL;
    if (!layers || !arguments || !request->folder || (table && !text_at(table, "text")))
        return false;
    for (int i = 0; i < arguments->count; i++)
        STRLIST_ADD(&request->args, arguments->children[i]->text);
    for (int i = 0; i < layers->count; i++)
        if (!read_layer(request, layers->children[i]))
            return false;
    return true;
}

int sweep_unpack_file(struct sweep *sweep, struct error *error)
{
    struct job_request *given = &sweep->request;
    const struct node *root = given->file.root;
    if (!root || !node_find(root, SAVED_SWEEP_KEY))
        return 0;
    SCOPED(job_request) saved = {0};
    if (!text_is_one_of(FORMAT_VERSION, NAMES(text_at(root, SAVED_SWEEP_KEY))) ||
        !read_saved(sweep, &saved, root))
        return fail(error, EXIT_USAGE,
                    "%s is a saved sweep that is damaged, or that a later dlaunch has written",
                    given->file.source->name);
    /* What is given beside the saved sweep lies above it, and may name other hosts. */
    if (given->setting_count > 0)
        free(TAKE(sweep->hosts));
    FOR_EACH (setting, given->settings, given->setting_count)
        *ARRAY_ADD(saved.settings, saved.setting_count) = *setting;
    given->setting_count = 0;
    strlist_extend(&saved.args, given->args.items);
    job_request_clear(given);
    *given = saved;
    saved = (struct job_request){0};
    return 0;
}
