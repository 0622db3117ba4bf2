/* The three ways to write `sweep`, each turned into columns: a mapping gives every combination of
 * its lists, and a list of mappings or a CSV file gives one variant for each row. */
#include <stdlib.h>
#include <string.h>

#include "spec/csv.h"
#include "spec/spelling.h"
#include "spec/sweep.h"
#include "util/text.h"

static const struct node *sweep_in(const struct document *document)
{
    const struct node *root = document->root;
    for (int i = 0; root && root->kind == NODE_MAPPING && i < root->count; i++)
        if (spelled_alike(root->children[i]->key, "sweep"))
            return root->children[i];
    return NULL;
}

/* Layer 0 is the job file, and each flag is one more. */
static const struct node *sweep_of_layer(const struct job_request *request, int layer)
{
    return sweep_in(layer == 0 ? &request->file : &request->settings[layer - 1]);
}

static int last_layer_with_sweep(const struct job_request *request)
{
    int layer = request->setting_count;
    while (layer >= 0 && !sweep_of_layer(request, layer))
        layer--;
    return layer;
}

bool job_request_has_sweep(const struct job_request *request)
{
    int layer = last_layer_with_sweep(request);
    if (layer < 0)
        return request->file.root && node_find(request->file.root, SAVED_SWEEP_KEY);
    const char *text = sweep_of_layer(request, layer)->text;
    return !text || !spelled_alike(text, "none");
}

/* The name of a variable or a role is the one part of a key in which letter case counts. */
static bool names_same_key(const char *a, const char *b)
{
    const char *variable = strcasestr(a, "env.");
    size_t start = variable ? (size_t)(variable - a) + strlen("env.") : strlen(a);
    return spelled_alike(a, b) && strcmp(a + start, b + start) == 0;
}

static struct column *find_column(const struct sweep *sweep, const char *name)
{
    FOR_EACH (column, sweep->columns, sweep->column_count)
        if (names_same_key(column->name, name))
            return column;
    return NULL;
}

static struct column *add_column(struct sweep *sweep, const char *name, int count,
                                 struct location location, struct error *error)
{
    if (sweep->column_count == COLUMN_LIMIT) {
        fail_at(error, location, "a sweep can vary %d keys at most", COLUMN_LIMIT);
        return NULL;
    }
    struct column *column = ARRAY_ADD(sweep->columns, sweep->column_count);
    *column = (struct column){xstrdup(name), xcalloc((size_t)count, sizeof(void *)), count, 1};
    return column;
}

static char *name_below(const char *section, const struct node *entry)
{
    return xasprintf("%s%s%s", section, *section ? "." : "", entry->key);
}

/* A later layer replaces the values of a key that an earlier one has varied. */
static int read_axes(struct sweep *sweep, const char *section, const struct node *mapping,
                     struct error *error)
{
    for (int i = 0; i < mapping->count; i++) {
        const struct node *entry = mapping->children[i];
        AUTO_FREE char *name = name_below(section, entry);
        if (entry->kind == NODE_MAPPING) {
            if (read_axes(sweep, name, entry, error) < 0)
                return -1;
            continue;
        }
        int count = entry->kind == NODE_LIST ? entry->count : 1;
        if (count == 0)
            return fail_at(error, entry->location, "the sweep has no value for %s", name);
        if (entry->text && strchr(entry->text, ','))
            return fail_at(error, entry->location,
                           "%s has one value with a comma in it\n"
                           "  write [A, B] for two values, or ['A, B'] for one",
                           name);
        struct column *column = find_column(sweep, name);
        if (column && column->values[0]->location.source == entry->location.source)
            return fail_at(error, entry->key_location, "the sweep varies %s twice", name);
        if (!column && !(column = add_column(sweep, name, count, entry->key_location, error)))
            return -1;
        column->values = xreallocarray(column->values, (size_t)count, sizeof(void *));
        column->count = count;
        for (int k = 0; k < count; k++)
            column->values[k] = entry->kind == NODE_LIST ? entry->children[k] : entry;
    }
    return 0;
}

static int refuse_count(double count, const struct node *where, struct error *error)
{
    return fail_at(error, where->location,
                   "the sweep has %.15g variants, and the limit is %d\n"
                   "  split it, or let each variant do more of the work",
                   count, VARIANT_LIMIT);
}

/* The last key varies fastest, as in nested loops. */
static int read_combinations(struct sweep *sweep, int last_layer, struct error *error)
{
    int first_layer = 0;
    for (int layer = 0; layer < last_layer; layer++) {
        const struct node *value = sweep_of_layer(&sweep->request, layer);
        first_layer = value && value->kind != NODE_MAPPING ? layer + 1 : first_layer;
    }
    const struct node *replaced =
        first_layer > 0 ? sweep_of_layer(&sweep->request, first_layer - 1) : NULL;
    if (replaced && !(replaced->text && spelled_alike(replaced->text, "none")))
        return fail(error, EXIT_USAGE,
                    "--set sweep... would drop all the variants that the job lists one by one\n"
                    "  change that list; or to replace it, give --set sweep=none first");
    for (int layer = first_layer; layer <= last_layer; layer++) {
        const struct node *value = sweep_of_layer(&sweep->request, layer);
        if (value && read_axes(sweep, "", value, error) < 0)
            return -1;
    }
    double count = sweep->column_count > 0;
    FOR_EACH (column, sweep->columns, sweep->column_count)
        count *= column->count;
    if (count > VARIANT_LIMIT)
        return refuse_count(count, sweep_of_layer(&sweep->request, last_layer), error);
    int stride = sweep->count = (int)count;
    FOR_EACH (column, sweep->columns, sweep->column_count)
        column->stride = stride /= column->count;
    return 0;
}

static int read_row(struct sweep *sweep, int variant, const char *section, const struct node *row,
                    struct error *error)
{
    for (int i = 0; i < row->count; i++) {
        const struct node *entry = row->children[i];
        AUTO_FREE char *name = name_below(section, entry);
        if (entry->kind == NODE_MAPPING) {
            if (read_row(sweep, variant, name, entry, error) < 0)
                return -1;
            continue;
        }
        struct column *column = find_column(sweep, name);
        if (!column &&
            !(column = add_column(sweep, name, sweep->count, entry->key_location, error)))
            return -1;
        if (column->values[variant])
            return fail_at(error, entry->key_location, "this variant has %s twice", name);
        column->values[variant] = entry;
    }
    return 0;
}

static int read_rows(struct sweep *sweep, const struct node *list, struct error *error)
{
    sweep->count = list->count;
    for (int variant = 0; variant < list->count; variant++) {
        const struct node *row = list->children[variant];
        if (row->kind != NODE_MAPPING)
            return fail_at(error, row->location,
                           "each variant in the list must be a mapping, as in {env.LR: 0.1}");
        if (read_row(sweep, variant, "", row, error) < 0)
            return -1;
    }
    return 0;
}

/* As with --set, brackets make a list of any value but a variable's. */
static int read_list_in_cell(struct node **cell, const struct column *column, struct error *error)
{
    const struct node *text = *cell;
    if (*text->text != '[' || column_matches(column, NAMES("env.*", "*.env.*")))
        return 0;
    AUTO(source) *source = source_decode("a cell", text->text, strlen(text->text), error);
    struct node *list = source ? node_from_yaml(source, error) : NULL;
    if (!list)
        return fail_at(error, text->location, "this cell starts with [, but is not a YAML list");
    node_attribute(list, text->location.source);
    list->location = list->key_location = text->location;
    node_destroy(*cell);
    *cell = list;
    return 0;
}

static int read_table_column(struct sweep *sweep, int index, struct error *error)
{
    const struct node *rows = sweep->table.root, *heading = rows->children[0]->children[index];
    bool is_empty = true; /* as after a comma at the end of each line */
    for (int row = 0; row < rows->count; row++)
        is_empty &= !*rows->children[row]->children[index]->text;
    if (is_empty)
        return 0;
    if (!*heading->text || find_column(sweep, heading->text))
        return fail_at(error, heading->location,
                       "each column needs a key of its own in the first row, such as env.LR");
    struct column *column =
        add_column(sweep, heading->text, sweep->count, heading->location, error);
    for (int variant = 0; column && variant < sweep->count; variant++) {
        struct node **cell = &rows->children[variant + 1]->children[index];
        if (!*(*cell)->text)
            continue;
        if (read_list_in_cell(cell, column, error) < 0)
            return -1;
        column->values[variant] = *cell;
    }
    return column ? 0 : -1;
}

/* A saved sweep has brought its table along. */
static int read_table(struct sweep *sweep, const struct node *name, struct error *error)
{
    if (!sweep->table.source) {
        AUTO_FREE char *path = source_resolve_path(name->location.source, name->text, error);
        sweep->table.source = path ? source_read(path, JOB_FILE_SIZE_LIMIT, error) : NULL;
        if (!sweep->table.source || source_fix_folder(sweep->table.source, error) < 0)
            return error_locate(error, name->location);
    }
    const struct node *rows = sweep->table.root = node_from_csv(sweep->table.source, error);
    if (!rows)
        return -1;
    sweep->count = rows->count > 0 ? rows->count - 1 : 0;
    if (sweep->count > VARIANT_LIMIT)
        return refuse_count(sweep->count, name, error);
    for (int i = 0; sweep->count > 0 && i < rows->children[0]->count; i++)
        if (read_table_column(sweep, i, error) < 0)
            return -1;
    return 0;
}

int sweep_read_columns(struct sweep *sweep, struct error *error)
{
    int layer = last_layer_with_sweep(&sweep->request);
    const struct node *value = layer < 0 ? NULL : sweep_of_layer(&sweep->request, layer);
    if (!value)
        return fail(error, EXIT_USAGE, "the saved sweep has no key sweep");
    if (value->kind == NODE_TEXT && !*value->text)
        return fail_at(error, value->key_location,
                       "sweep has no value\n  give it keys with lists of values, or leave it out");
    sweep->has_rows = value->kind != NODE_MAPPING;
    int result = value->kind == NODE_MAPPING ? read_combinations(sweep, layer, error)
                 : value->kind == NODE_LIST  ? read_rows(sweep, value, error)
                                             : read_table(sweep, value, error);
    if (result == 0 && sweep->count == 0)
        return fail_at(error, value->location, "the sweep has no variant");
    return result;
}
