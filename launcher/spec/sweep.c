#include "spec/sweep.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "spec/draft.h"
#include "spec/expansion.h"
#include "spec/keys.h"
#include "spec/spelling.h"
#include "util/buffer.h"
#include "util/env.h"
#include "util/text.h"

/* These say something of the sweep as a whole. */
static const char *const *const fixed_keys =
    NAMES("sweep*", "at_once", "snapshot", "batch*", "output.dir", "defaults", "launcher.line",
          "spares", "min_nodes");

/* These decide which hosts, CPUs and GPUs a variant needs, and how it can be started. */
static const char *const *const shape_keys = NAMES("nodes", "ranks", "ranks_per_node", "hosts",
                                                   "hostfile", "placement*", "launcher*", "mpi");

void sweep_destroy(struct sweep *sweep)
{
    if (!sweep)
        return;
    FOR_EACH (column, sweep->columns, sweep->column_count) {
        free(column->name);
        free(column->values);
    }
    FOR_EACH (shape, sweep->shapes, sweep->shape_count)
        job_destroy(shape->job);
    free(sweep->columns);
    free(sweep->shapes);
    free(sweep->shape_of);
    free(sweep->hosts);
    document_clear(&sweep->table);
    job_request_clear(&sweep->request);
    free(sweep);
}

const struct node *sweep_value(const struct sweep *sweep, int variant, int column)
{
    const struct column *values = &sweep->columns[column];
    return values->values[variant / values->stride % values->count];
}

static void add_value_text(struct buffer *text, const struct node *value)
{
    if (value->kind == NODE_TEXT) {
        buffer_add_text(text, value->text);
        return;
    }
    buffer_add_text(text, value->kind == NODE_LIST ? "[" : "{");
    for (int i = 0; i < value->count; i++) {
        const struct node *item = value->children[i];
        buffer_printf(text, "%s%s%s", i ? ", " : "", item->key ? item->key : "",
                      item->key ? ": " : "");
        add_value_text(text, item);
    }
    buffer_add_text(text, value->kind == NODE_LIST ? "]" : "}");
}

char *sweep_value_text(const struct sweep *sweep, int variant, int column)
{
    const struct node *value = sweep_value(sweep, variant, column);
    if (!value || value->text)
        return xstrdup(value ? value->text : "");
    struct buffer text = {0};
    add_value_text(&text, value);
    return buffer_take(&text);
}

char *sweep_describe_variant(const struct sweep *sweep, int variant)
{
    SCOPED(strlist) values = {0};
    for (int column = 0; column < sweep->column_count; column++) {
        AUTO_FREE char *value = sweep_value_text(sweep, variant, column);
        if (sweep_value(sweep, variant, column))
            strlist_addf(&values, "%s=%s", sweep->columns[column].name, value);
    }
    return strlist_join(&values, " ");
}

bool column_matches(const struct column *column, const char *const *patterns)
{
    AUTO_FREE char *name = xstrdup(column->name);
    for (char *letter = name; *letter; letter++)
        *letter = *letter == '-' ? '_' : (char)tolower((unsigned char)*letter);
    return text_matches_any(name, patterns);
}

bool sweep_varies(const struct sweep *sweep, const char *const *patterns)
{
    FOR_EACH (column, sweep->columns, sweep->column_count)
        if (column_matches(column, patterns))
            return true;
    return false;
}

/* An error in the key's name is shown at the value. */
static void put_value(struct node *root, const char *name, const struct node *value)
{
    struct node *copy = node_copy(value);
    copy->key_location = copy->location;
    node_put(root, name, copy);
}

/* A variable in `env` can use only those above it. So the variant's get the first places, where the
 * job's own can use them, although their values come last. */
static struct node *reserve_variables(const struct node *values, int variant)
{
    struct node *root = node_create(NODE_MAPPING);
    struct node *env = node_add(root, "env", node_create(NODE_MAPPING));
    node_add(env, VARIANT_VARIABLE, node_printf("%d", variant));
    for (int i = 0; i < values->count; i++) {
        const struct node *section = values->children[i];
        if (!spelled_alike(section->key, "env") || section->kind != NODE_MAPPING)
            continue;
        for (int k = 0; k < section->count; k++) {
            const char *name = section->children[k]->key;
            if (*name && !name[variable_name_length(name)] && !node_find(env, name))
                node_add(env, name, node_printf("${%s}", name));
        }
    }
    return root;
}

struct job *sweep_load_variant(const struct sweep *sweep, int variant, struct error *error)
{
    AUTO(node) *values = node_create(NODE_MAPPING);
    if (sweep->hosts)
        node_put(values, "hosts", node_of_text(sweep->hosts));
    for (int column = 0; column < sweep->column_count; column++)
        if (sweep_value(sweep, variant, column))
            put_value(values, sweep->columns[column].name, sweep_value(sweep, variant, column));
    AUTO(node) *variables = reserve_variables(values, variant);
    struct job_request request = sweep->request; /* it only borrows */
    request.variant = (struct variant_layers){variables, values};
    struct job *job = job_load(&request, error);
    if (job)
        job->is_variant = true;
    return job;
}

static bool is_plain_variable(const struct node *value)
{
    return value->text && *value->text && strlen(value->text) < ENV_ENTRY_LIMIT / 2 &&
           expansion_is_valid(value->text);
}

static bool looks_like_variable(const char *name)
{
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] && !key_find(name);
}

/* Loading every variant would take too long. So each value is checked once, by itself. */
static int check_values(const struct column *column, struct error *error)
{
    SCOPED(draft) draft = draft_start();
    bool is_variable = column_matches(column, NAMES("env.*")), is_first = true;
    for (int i = 0; i < column->count; i++) {
        const struct node *value = column->values[i];
        if (!value || (is_variable && !is_first && is_plain_variable(value)))
            continue;
        if (column_matches(column, fixed_keys))
            return fail_at(error, value->location,
                           "%s cannot vary, since it applies to the whole sweep\n"
                           "  state it outside of sweep",
                           column->name);
        if (looks_like_variable(column->name))
            return fail_at(error, value->location,
                           "%s is not a key of a job\n  for a variable, write env.%s", column->name,
                           column->name);
        AUTO(node) *root = node_create(NODE_MAPPING);
        put_value(root, column->name, value);
        if (draft_apply(&draft, root, LAYER_VARIANT, error) < 0)
            return error_locate(error, value->location);
        strlist_clear(&draft.program.env);
        draft.roles.count = 0;
        is_first = false;
    }
    return 0;
}

static bool states_key(const struct node *mapping, const char *name)
{
    AUTO_FREE char *first = xstrndup(name, strcspn(name, "."));
    const char *rest = name + strlen(first);
    bool is_variable = mapping->key && spelled_alike(mapping->key, "env");
    for (int i = 0; mapping->kind == NODE_MAPPING && i < mapping->count; i++) {
        const struct node *entry = mapping->children[i];
        if (is_variable ? strcmp(entry->key, first) == 0 : spelled_alike(entry->key, first))
            return !*rest || states_key(entry, rest + 1);
    }
    return false;
}

/* One of the two would be ignored without a word. */
static int check_flags(const struct sweep *sweep, const struct column *column, struct error *error)
{
    bool is_in_every_variant = true;
    for (int i = 0; i < column->count; i++)
        is_in_every_variant &= column->values[i] != NULL;
    FOR_EACH (setting, sweep->request.settings, sweep->request.setting_count)
        if (is_in_every_variant && states_key(setting->root, column->name)) {
            fail(error, EXIT_USAGE, "%s sets %s, which the sweep varies", setting->source->name,
                 column->name);
            if (sweep->has_rows)
                return error_append(error, "\n  change it in the list of variants");
            return error_append(error, "\n  to give it other values, write --set 'sweep.%s=[A, B]'",
                                column->name);
        }
    return 0;
}

static bool decides_shape(const struct column *column)
{
    if (column_matches(column, NAMES("roles*")))
        return !column_matches(column, NAMES("roles.*.env*", "roles.*.command", "roles.*.workdir"));
    return column_matches(column, shape_keys);
}

static int add_shape(struct sweep *sweep, int variant, struct error *error)
{
    if (sweep->shape_count == SHAPE_LIMIT)
        return fail(error, EXIT_USAGE,
                    "the variants differ in their ranks, hosts or placement in more than %d ways\n"
                    "  split the sweep",
                    SHAPE_LIMIT);
    struct job *job = sweep_load_variant(sweep, variant, error);
    if (job && job_is_line(job)) {
        job_destroy(job);
        return fail(error, EXIT_USAGE,
                    "a sweep cannot run a launcher's own line, since dlaunch must place the ranks\n"
                    "  \"dlaunch import -- LINE\" makes a job of the line");
    }
    if (!job) {
        AUTO_FREE char *values = sweep_describe_variant(sweep, variant);
        return error_append(error, "\n  in variant %d: %.300s", variant, values);
    }
    *ARRAY_ADD(sweep->shapes, sweep->shape_count) = (struct shape){job, variant, 0};
    return 0;
}

static int sort_into_shapes(struct sweep *sweep, struct error *error)
{
    int deciding[COLUMN_LIMIT], count = 0;
    for (int column = 0; column < sweep->column_count; column++)
        if (decides_shape(&sweep->columns[column]))
            deciding[count++] = column;
    json_auto_t *known = json_object();
    SCOPED(buffer) key = {0};
    sweep->shape_of = xcalloc((size_t)sweep->count, sizeof(*sweep->shape_of));
    for (int variant = 0; variant < sweep->count; variant++) {
        buffer_consume(&key, key.length);
        for (int i = 0; i < count; i++) {
            const struct node *value = sweep_value(sweep, variant, deciding[i]);
            if (value)
                add_value_text(&key, value);
            buffer_add_text(&key, "\n");
        }
        const json_t *shape = json_object_get(known, buffer_text(&key));
        int index = shape ? (int)json_integer_value(shape) : sweep->shape_count;
        if (!shape && add_shape(sweep, variant, error) < 0)
            return -1;
        if (!shape)
            json_object_set_new_nocheck(known, buffer_text(&key), json_integer(index));
        sweep->shape_of[variant] = index;
        sweep->shapes[index].count++;
    }
    return 0;
}

static void note_hosts(struct sweep *sweep)
{
    FOR_EACH (shape, sweep->shapes, sweep->shape_count)
        if (job_confines_ranks(shape->job))
            return;
    const struct host_set *hosts = &sweep->shapes->job->hosts;
    if (!sweep->hosts && hosts->count > 0 && !sweep_varies(sweep, NAMES("hosts", "hostfile")))
        sweep->hosts = host_set_format(hosts);
}

static struct sweep *read_sweep(struct job_request *request, struct error *error)
{
    AUTO(sweep) *sweep = NEW(sweep, .request = *request);
    *request = (struct job_request){0};
    if (sweep_unpack_file(sweep, error) < 0 || job_request_settle(&sweep->request, error) < 0 ||
        sweep_read_columns(sweep, error) < 0)
        return NULL;
    return TAKE(sweep);
}

struct sweep *sweep_load(struct job_request *request, struct error *error)
{
    AUTO(sweep) *sweep = read_sweep(request, error);
    if (!sweep)
        return NULL;
    FOR_EACH (column, sweep->columns, sweep->column_count)
        if (check_values(column, error) < 0 || check_flags(sweep, column, error) < 0)
            return NULL;
    if (sort_into_shapes(sweep, error) < 0)
        return NULL;
    note_hosts(sweep);
    return TAKE(sweep);
}

struct sweep *sweep_from_text(const char *text, struct error *error)
{
    SCOPED(job_request) request = {0};
    if (job_request_set_file(&request, "sweep.yaml", text, strlen(text), error) < 0)
        return NULL;
    return read_sweep(&request, error);
}
