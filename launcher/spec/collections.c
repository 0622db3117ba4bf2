/* Values that are lists or mappings. Most lists may also be written as one piece of text. */
#include "spec/values.h"

#include <stdlib.h>
#include <string.h>

#include "spec/draft_fields.h"
#include "spec/expansion.h"
#include "spec/host_reader.h"
#include "spec/spelling.h"
#include "util/env.h"
#include "util/text.h"

#define TEXT_OR_LIST(description) .name = (description), .kinds = TAKES_TEXT | TAKES_LIST
#define STRLIST_FIELD .size = sizeof(struct strlist), .release = release_list, .write = write_list
#define JOINED_FIELD .size = sizeof(char *), .release = release_text

/* Where an item was written, so that an error can point there. */
static const struct node *item_node(const struct node *value, int index)
{
    return value->text ? value : value->children[index];
}

static int read_item(struct field field, const struct node *item, struct strlist *list,
                     struct error *error)
{
    if (item->kind != NODE_TEXT)
        return fail_at(error, item->location,
                       "each item of %s must be text\n  quote one that holds any of : [ ] { }",
                       field.key->name);
    if (item->unquoted && !*item->text)
        return fail_at(error, item->location, "an item of %s is empty", field.key->name);
    strlist_add(list, item->text);
    return value_check_length(item, strlen(item->text), error);
}

/* Adds a list's items, or the pieces of a text between `separators`. */
static int read_items(struct field field, const struct node *value, const char *separators,
                      struct strlist *list, struct error *error)
{
    if (value->kind == NODE_TEXT) {
        if (value_check_length(value, strlen(value->text), error) < 0)
            return -1;
        strlist_split(list, value->text, separators);
    }
    for (int i = 0; i < value->count; i++)
        if (read_item(field, value->children[i], list, error) < 0)
            return -1;
    return 0;
}

static int read_words(struct field field, const struct node *value, struct error *error)
{
    if (value->text && strpbrk(value->text, "'\"\\"))
        return field_refuse(field, value, "a list if its words need quotes", error);
    return read_items(field, value, " \t\n", field.data, error);
}

static int read_lines(struct field field, const struct node *value, struct error *error)
{
    return read_items(field, value, "\n", field.data, error);
}

/* Blank lines stay, as they count within a here-document or quotes. */
static int read_script(struct field field, const struct node *value, struct error *error)
{
    if (value->kind != NODE_TEXT)
        return read_lines(field, value, error);
    for (const char *line = value->text; *line;) {
        size_t length = strcspn(line, "\n");
        strlist_add_owned(field.data, xstrndup(line, length));
        line += length + (line[length] == '\n');
    }
    return value_check_length(value, strlen(value->text), error);
}

static int read_names(struct field field, const struct node *value, struct error *error)
{
    if (value->text && spelled_alike(value->text, "none"))
        return 0;
    return read_items(field, value, ", \t\n", field.data, error);
}

static int read_patterns(struct field field, const struct node *value, struct error *error)
{
    if (!value->text || !spelled_alike(value->text, "all"))
        return read_names(field, value, error);
    strlist_add(field.data, "*");
    return 0;
}

static int read_paths(struct field field, const struct node *value, struct error *error)
{
    SCOPED(strlist) written = {0};
    if (read_items(field, value, "\n", &written, error) < 0)
        return -1;
    for (int i = 0; i < written.count; i++) {
        if (!*written.items[i])
            return fail(error, EXIT_USAGE, "an item of %s is empty", field.key->name);
        char *path = source_resolve_path(value->location.source, written.items[i], error);
        if (!path)
            return -1;
        strlist_add_owned(field.data, path);
    }
    return 0;
}

static int read_mounts(struct field field, const struct node *value, struct error *error)
{
    SCOPED(strlist) written = {0};
    if (read_items(field, value, "\n", &written, error) < 0)
        return -1;
    for (int i = 0; i < written.count; i++) {
        const char *rest = strchrnul(written.items[i], ':');
        AUTO_FREE char *folder = xstrndup(written.items[i], (size_t)(rest - written.items[i]));
        if (!*folder || (*rest && rest[1] != '/'))
            return field_refuse(field, item_node(value, i),
                                "SOURCE[:TARGET[:ro]], with an absolute TARGET", error);
        AUTO_FREE char *path = source_resolve_path(value->location.source, folder, error);
        if (!path)
            return -1;
        strlist_addf(field.data, "%s%s", path, rest);
    }
    return 0;
}

static struct node *write_list(struct field field)
{
    return node_of_words(field.data);
}

static void release_list(void *data)
{
    strlist_clear(data);
}

const struct value_type words_type = {TEXT_OR_LIST("a list of words"), STRLIST_FIELD,
                                      .read = read_words};
const struct value_type lines_type = {TEXT_OR_LIST("a list of lines"), STRLIST_FIELD,
                                      .read = read_lines};
const struct value_type paths_type = {TEXT_OR_LIST("a path or a list of paths"), STRLIST_FIELD,
                                      .read = read_paths};
const struct value_type script_type = {TEXT_OR_LIST("lines of bash"), STRLIST_FIELD,
                                       .read = read_script};
const struct value_type mounts_type = {TEXT_OR_LIST("a list of mounts"), STRLIST_FIELD,
                                       .read = read_mounts};
const struct value_type names_type = {TEXT_OR_LIST("none or a list of names"), STRLIST_FIELD,
                                      .read = read_names};
const struct value_type patterns_type = {TEXT_OR_LIST("all, none or a list of patterns"),
                                         STRLIST_FIELD, .read = read_patterns};

/* The field is the whole role, since a command is its script and its args. */
static int read_command(struct field field, const struct node *value, struct error *error)
{
    struct role *role = field.data;
    if (value->kind == NODE_TEXT) {
        /* Arguments are appended to the script, so a final line break would cut them off. */
        size_t length = strlen(value->text);
        while (value->text[length - 1] == '\n')
            length--;
        role->script = xstrndup(value->text, length);
        return value_check_length(value, length, error);
    }
    if (read_items(field, value, "", &role->args, error) < 0)
        return -1;
    if (role->args.count == 0 || !*role->args.items[0])
        return fail(error, EXIT_USAGE, "the command names no program");
    return 0;
}

static struct node *write_command(struct field field)
{
    const struct role *role = field.data;
    if (!role->script)
        return role->args.count > 0 ? node_of_words(&role->args) : NULL;
    AUTO_FREE char *args = shell_join(&role->args);
    return node_printf("%s%s%s", role->script, *args ? " " : "", args);
}

static void release_command(void *data)
{
    struct role *role = data;
    free(TAKE(role->script));
    strlist_clear(&role->args);
}

const struct value_type command_type = {TEXT_OR_LIST("a shell command or a list of words"),
                                        .release = release_command, .schema = "command",
                                        .read = read_command, .write = write_command};

static int check_variable(const struct node *entry, struct error *error)
{
    const char *name = entry->key;
    if (!*name || name[variable_name_length(name)])
        return fail_at(error, entry->key_location,
                       "\"%.80s\" is not a variable's name\n"
                       "  write NAME: value, with ASCII letters, digits and _ in the name",
                       name);
    if (entry->kind != NODE_TEXT)
        return fail_at(error, entry->location, "env.%.80s must be text\n  put it in quotes", name);
    if (entry->unquoted && !*entry->text)
        return fail_at(error, entry->key_location,
                       "env.%.80s has no value\n  write \"\" to make it empty", name);
    if (!expansion_is_valid(entry->text))
        return fail_at(error, entry->location,
                       "env.%.80s has a ${ that is not of the form ${NAME}\n"
                       "  write $$ for a dollar sign",
                       name);
    return value_check_length(entry, strlen(name) + 1 + strlen(entry->text), error);
}

static int read_env(struct field field, const struct node *value, struct error *error)
{
    SCOPED(overrides) overrides = overrides_start(field.data);
    for (int i = 0; i < value->count; i++) {
        const struct node *entry = value->children[i];
        if (check_variable(entry, error) < 0)
            return -1;
        if (!overrides_add(&overrides, entry->key, entry->text))
            return fail_at(
                error, entry->location,
                "env.%.80s grows past the %d KiB that a variable holds\n  put the value in a file",
                entry->key, ENV_ENTRY_LIMIT / 1024);
    }
    return 0;
}

static struct node *write_env(struct field field)
{
    const struct strlist *env = field.data;
    struct node *mapping = node_create(NODE_MAPPING);
    for (int i = 0; i < env->count; i++) {
        AUTO_FREE char *name = env_name(env->items[i]);
        node_add(mapping, name, node_of_text(env->items[i] + strlen(name) + 1));
    }
    return mapping;
}

const struct value_type env_type = {.name = "a mapping of names to text",
                                    .kinds = TAKES_MAPPING,
                                    .merges = true,
                                    .size = sizeof(struct strlist),
                                    .release = release_list,
                                    .schema = "env",
                                    .read = read_env,
                                    .write = write_env};

static int read_hosts(struct field field, const struct node *value, struct error *error)
{
    SCOPED(strlist) items = {0};
    if (value->kind != NODE_TEXT && read_items(field, value, "", &items, error) < 0)
        return -1;
    AUTO_FREE char *list = value->text ? xstrdup(value->text) : strlist_join(&items, ",");
    bool is_choice = field.key->scope == SCOPE_ROLE;
    return (is_choice ? host_set_parse_choice : host_set_parse)(field.data, list, error);
}

static struct node *write_hosts(struct field field)
{
    AUTO_FREE char *list = host_set_format(field.data);
    return *list ? node_of_text(list) : NULL;
}

static void release_hosts(void *data)
{
    host_set_clear(data);
}

const struct value_type hosts_type = {TEXT_OR_LIST("a list of hosts"),
                                      .size = sizeof(struct host_set), .release = release_hosts,
                                      .read = read_hosts, .write = write_hosts};

/* One list for each local rank. */
static int read_resource_lists(struct field field, const struct node *value, struct error *error)
{
    struct strlist *lists = field.data;
    enum resource resource = 0;
    while (!strstr(field.key->name, resource_names[resource]))
        resource++;
    if (read_items(field, value, " \t\n", lists, error) < 0)
        return -1;
    for (int i = 0; i < lists->count; i++)
        if (span_list_check(lists->items[i], resource, error) < 0)
            return error_locate(error, item_node(value, i)->location);
    return 0;
}

static int read_cpu_list(struct field field, const struct node *value, struct error *error)
{
    SCOPED(strlist) pieces = {0};
    if (read_names((struct field){field.key, &pieces}, value, error) < 0)
        return -1;
    char **list = field.data;
    *list = pieces.count ? strlist_join(&pieces, ",") : NULL;
    return *list ? span_list_check(*list, RESOURCE_CPUS, error) : 0;
}

const struct value_type resource_lists_type = {
    TEXT_OR_LIST("a list for each local rank, as in [0-3, 4-7]"), STRLIST_FIELD, .schema = "lists",
    .read = read_resource_lists};
const struct value_type cpu_list_type = {TEXT_OR_LIST("none or CPUs as in 0-1,64"), JOINED_FIELD,
                                         .schema = "lists", .read = read_cpu_list,
                                         .write = write_text};

/* N or N-M. */
static bool parse_range(const char *text, int least, int most, int *first, int *last)
{
    const char *dash = strchrnul(text, '-');
    AUTO_FREE char *low = xstrndup(text, (size_t)(dash - text));
    return text_to_int(low, least, most, first) &&
           text_to_int(*dash ? dash + 1 : low, *first, most, last);
}

static int read_rank_list(struct field field, const struct node *value, struct error *error)
{
    SCOPED(strlist) ranges = {0};
    if (value->text && spelled_alike(value->text, "all"))
        return 0;
    if (read_names((struct field){field.key, &ranges}, value, error) < 0)
        return -1;
    for (int i = 0, first, last; i < ranges.count; i++)
        if (!parse_range(ranges.items[i], 0, RANK_LIMIT - 1, &first, &last))
            return field_refuse_value(field, item_node(value, i), error);
    *(char **)field.data = strlist_join(&ranges, ",");
    return 0;
}

static struct node *write_rank_list(struct field field)
{
    const char *list = *(char **)field.data;
    return node_of_text(!list ? "all" : *list ? list : "none");
}

const struct value_type rank_list_type = {TEXT_OR_LIST("all, none or ranks as in 0,4-7"),
                                          JOINED_FIELD, .schema = "ranks", .read = read_rank_list,
                                          .write = write_rank_list};

/* In the order of their bits. */
static const char *const restart_causes[] = {"exit", "signal", "host", "launcher", "stall"};

static bool add_restart_cause(struct restart_spec *spec, const char *word)
{
    unsigned causes = spelled_alike(word, "all") ? RESTART_ON_ALL : 0;
    for (size_t i = 0; i < LENGTH_OF(restart_causes); i++)
        if (spelled_alike(word, restart_causes[i]))
            causes = 1U << i;
    spec->causes |= causes;
    int first, last;
    if (!parse_range(word, 1, (int)LENGTH_OF(spec->codes) - 1, &first, &last))
        return causes != 0;
    while (first <= last)
        spec->codes[first++] = true;
    return true;
}

static int read_restart_on(struct field field, const struct node *value, struct error *error)
{
    SCOPED(strlist) words = {0};
    if (read_names((struct field){field.key, &words}, value, error) < 0)
        return -1;
    for (int i = 0; i < words.count; i++)
        if (!add_restart_cause(field.data, words.items[i]))
            return field_refuse(field, item_node(value, i),
                                "exit, signal, host, launcher, stall or exit codes from 1 to 255",
                                error);
    return 0;
}

static struct node *write_restart_on(struct field field)
{
    const struct restart_spec *spec = field.data;
    SCOPED(strlist) words = {0};
    for (size_t i = 0; i < LENGTH_OF(restart_causes); i++)
        if (spec->causes & 1U << i)
            strlist_add(&words, restart_causes[i]);
    for (size_t code = 0; code < LENGTH_OF(spec->codes); code++)
        if (spec->codes[code])
            strlist_addf(&words, "%zu", code);
    return node_of_words(&words);
}

const struct value_type restart_on_type = {
    TEXT_OR_LIST("a list of causes and exit codes"), .size = sizeof(struct restart_spec),
    .schema = "restart_on", .read = read_restart_on, .write = write_restart_on};

static int read_roles(struct field field, const struct node *value, struct error *error)
{
    struct role_entries *roles = field.data;
    for (int i = 0; i < value->count; i++)
        *ARRAY_ADD(roles->items, roles->count) = value->children[i];
    return value->count > 0 ? 0 : fail(error, EXIT_USAGE, "roles names no role");
}

static void release_roles(void *data)
{
    free(((struct role_entries *)data)->items);
}

const struct value_type roles_type = {.name = "a mapping of names to roles",
                                      .kinds = TAKES_MAPPING,
                                      .merges = true,
                                      .size = sizeof(struct role_entries),
                                      .release = release_roles,
                                      .schema = "roles",
                                      .read = read_roles};

static int read_sweep(struct field field, const struct node *value, struct error *error)
{
    (void)error;
    *(bool *)field.data = !value->text || !spelled_alike(value->text, "none");
    return 0;
}

const struct value_type sweep_type = {.name = "a mapping, a list of mappings, a CSV file or none",
                                      .kinds = TAKES_TEXT | TAKES_LIST | TAKES_MAPPING,
                                      .size = sizeof(bool),
                                      .schema = "sweep",
                                      .read = read_sweep};
