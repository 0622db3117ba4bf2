/* The job file that an import makes. */
#include <ctype.h>
#include <string.h>

#include "importers/importer.h"
#include "importers/shell.h"
#include "spec/keys.h"
#include "spec/node.h"
#include "util/buffer.h"
#include "util/env.h"

static void put_variables(struct node *mapping, const struct strlist *env)
{
    for (int i = 0; i < env->count; i++) {
        const char *equals = strchr(env->items[i], '=');
        AUTO_FREE char *path = xasprintf("env.%.*s", (int)(equals - env->items[i]), env->items[i]);
        node_put(mapping, path, node_of_text(equals + 1));
    }
}

/* A list, unless each rank's shell has still to expand some of it. */
static struct node *describe_command(const struct strlist *command)
{
    AUTO_FREE char *line = words_as_shell(command);
    for (int i = 0; i < command->count; i++)
        if (word_is_deferred(command->items[i]))
            return node_of_text(line);
    return node_of_words(command);
}

static struct node *describe_setting(const char *key, const char *value)
{
    if (strcmp(key, CPU_LISTS) != 0 && strcmp(key, GPU_LISTS) != 0)
        return node_of_text(value);
    SCOPED(strlist) lists = strlist_of_pieces(value, "\n");
    return node_of_words(&lists);
}

static struct node *describe_rows(const struct strlist *rows)
{
    struct node *list = node_create(NODE_LIST);
    for (int i = 0; i < rows->count; i++) {
        AUTO_FREE char *host = env_name(rows->items[i]);
        struct node *row = node_add(list, NULL, node_create(NODE_MAPPING));
        node_add(row, "host", node_of_text(host));
        node_add(row, "cpus", node_of_text(rows->items[i] + strlen(host) + 1));
    }
    return list;
}

static void put_program(struct node *mapping, const struct imported_program *program)
{
    if (program->command.count > 0)
        node_put(mapping, "command", describe_command(&program->command));
    for (const struct key *key = keys; key->name; key++) {
        const char *value = env_get(&program->settings, key->name);
        if (value)
            node_put(mapping, key->name, describe_setting(key->name, value));
    }
}

/* A role is named after its program, or else after its place. */
static char *role_name(const struct node *roles, const char *program)
{
    const char *base = basename(program);
    size_t length = 0;
    while (length < 32 && (isalnum((unsigned char)base[length]) || base[length] == '_'))
        length++;
    AUTO_FREE char *name = length > 0 ? xstrndup(base, length) : xstrdup("program");
    return node_find(roles, name) ? xasprintf("%s-%d", name, roles->count + 1) : TAKE(name);
}

static struct node *describe_job(const struct import *import)
{
    struct node *root = node_create(NODE_MAPPING);
    bool alone = import->program_count == 1;
    if (alone)
        put_program(root, &import->programs[0]);
    put_program(root, &import->job);
    if (import->rows.count > 0)
        node_put(root, PER_RANK, describe_rows(&import->rows));
    if (import->requests.count > 0)
        node_put(root, "batch.extra", node_of_words(&import->requests));
    put_variables(root, &import->job.env);
    if (alone) {
        put_variables(root, &import->programs[0].env);
        return root;
    }
    struct node *roles = node_add(root, "roles", node_create(NODE_MAPPING));
    FOR_EACH (program, import->programs, import->program_count) {
        AUTO_FREE char *name = role_name(roles, program->command.items[0]);
        struct node *role = node_add(roles, name, node_create(NODE_MAPPING));
        put_program(role, program);
        put_variables(role, &program->env);
    }
    return root;
}

/* Only printable ASCII, since YAML has more line breaks than \n, and any would end the comment. */
static void add_comment(struct buffer *out, const char *margin, const char *text)
{
    buffer_add_text(out, margin);
    for (; *text; text++)
        buffer_add(out, isprint((unsigned char)*text) ? text : "?", 1);
    buffer_add_text(out, "\n");
}

/* As a literal block, which is how people write one, unless YAML would read some byte otherwise. */
static void add_setup(const struct import *import, struct node *root, struct buffer *block)
{
    AUTO_FREE char *lines = strlist_join(&import->setup, "\n");
    AUTO_FREE char *text = xasprintf("%s\n", lines);
    buffer_add_text(block, "setup: |\n  ");
    for (const char *next = text; *next; next++) {
        if (!isprint((unsigned char)*next) && !strchr("\t\n", *next)) {
            buffer_clear(block);
            node_put(root, "setup", node_of_text(text));
            return;
        }
        buffer_add(block, next, 1);
        buffer_add_text(block, *next == '\n' && next[1] ? "  " : "");
    }
}

char *import_to_yaml(const struct import *import, struct error *error)
{
    AUTO(node) *root = describe_job(import);
    SCOPED(buffer) setup = {0};
    if (import->setup.count > 0)
        add_setup(import, root, &setup);
    AUTO_FREE char *yaml = node_to_yaml(root, error);
    if (!yaml)
        return NULL;
    struct buffer out = {0};
    buffer_printf(&out, "# From a %s for %s%s%s.\n", import->script ? "script" : "command line",
                  import->dialect->title, import->outer ? " under " : "",
                  import->outer ? import->outer->title : "");
    for (int i = 0; i < import->remarks.count; i++)
        add_comment(&out, "# ", import->remarks.items[i]);
    if (import->notes.count > 0)
        buffer_add_text(&out, "# Not imported:\n");
    for (int i = 0; i < import->notes.count; i++)
        add_comment(&out, "#   ", import->notes.items[i]);
    if (import->in_doubt)
        add_comment(&out, "#   ", USE_RECORD);
    buffer_add_text(&out, yaml);
    buffer_add_text(&out, buffer_text(&setup));
    return buffer_take(&out);
}
