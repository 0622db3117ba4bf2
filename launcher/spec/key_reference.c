/* A program of the build, which is not installed. It makes the reference of the job file from the
 * table in keys.c. It reads a document on stdin, and writes it to stdout with the keys filled in:
 *
 *   schema   adds them to config/job.schema.in.json, which defines the kinds of value.
 *   man      puts them in place of the line "; keys" in docs/man/dlaunch-job.5.scd.
 *   manual   rewrites the table below each line "<!-- keys: TOPIC... -->" in docs/job-file.md. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "spec/draft.h"
#include "util/text.h"

static json_t *schema_of_key(const struct key *key)
{
    const char *usual = key->type->kinds & TAKES_LIST ? "list" : "text";
    json_t *schema = json_pack("{ss, s[{ss+}]}", "description", key->help, "allOf", "$ref",
                               "#/definitions/", key->type->schema ? key->type->schema : usual);
    if (key->most > 0) {
        json_object_set_new(schema, "minimum", json_integer(key->least));
        json_object_set_new(schema, "maximum", json_integer(key->most));
    }
    if (key->choices)
        json_object_set_new(schema, "enum", json_array());
    for (int i = 0; key->choices && key->choices[i]; i++)
        json_array_append_new(json_object_get(schema, "enum"), json_string(key->choices[i]));
    if (key->fallback) {
        json_t *typed = json_loads(key->fallback, JSON_DECODE_ANY, NULL); /* as 0 and true are */
        json_object_set_new(schema, "default", typed ? typed : json_string(key->fallback));
    }
    return schema;
}

/* `name` is the part of the key's name that lies within `section`. */
static void add_to_section(json_t *section, const char *name, const struct key *key)
{
    json_t *properties = json_object_get(section, "properties");
    const char *dot = strchr(name, '.');
    if (!dot) {
        json_object_set_new(properties, name, schema_of_key(key));
        return;
    }
    AUTO_FREE char *inner = xstrndup(name, (size_t)(dot - name));
    if (!json_object_get(properties, inner))
        json_object_set_new(properties, inner,
                            json_pack("{s[ss*], sb, s{}}", "type", "object",
                                      key->stands_for_section ? "string" : NULL,
                                      "additionalProperties", false, "properties"));
    add_to_section(json_object_get(properties, inner), dot + 1, key);
}

static int write_schema(struct error *error)
{
    json_error_t problem;
    json_auto_t *job = json_loadf(stdin, JSON_REJECT_DUPLICATES, &problem);
    if (!job)
        return fail(error, EXIT_USAGE, "line %d of the schema: %s", problem.line, problem.text);
    json_t *role = json_object_get(json_object_get(job, "definitions"), "role");
    for (const struct key *key = keys; key->name; key++) {
        if (key_applies(key, false))
            add_to_section(job, key->name, key);
        if (key_applies(key, true))
            add_to_section(role, key->name, key);
    }
    json_dumpf(job, stdout, JSON_INDENT(2));
    putchar('\n');
    return 0;
}

static void write_man_entry(const struct key *key)
{
    AUTO_FREE char *values = key_describe_values(key);
    printf("\n*%s*: %s\n\t%s", key->name, values, key->help);
    AUTO_FREE char *by_default = key_describe_default(key, "");
    if (*by_default)
        printf(" Default: %s.", by_default);
    if (key->scope != SCOPE_JOB)
        printf(" %s in a role.", key->scope == SCOPE_ROLE ? "Only" : "Also");
    putchar('\n');
}

static int write_man_page(void)
{
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        if (strcmp(line, "; keys\n") != 0)
            fputs(line, stdout);
        else
            for (const struct key *key = keys; key->name; key++)
                write_man_entry(key);
    }
    return 0;
}

static bool has_topic(const struct key *key, const char *topic)
{
    if (key->topic)
        return strcmp(key->topic, topic) == 0;
    if (key->scope == SCOPE_ROLE)
        return strcmp("role", topic) == 0;
    AUTO_FREE char *section = xasprintf("%s.", topic);
    return strchr(key->name, '.') ? text_starts_with(key->name, section) : !strcmp("job", topic);
}

static void write_table_row(const struct key *key)
{
    AUTO_FREE char *values = key_describe_values(key);
    AUTO_FREE char *by_default = key_describe_default(key, "`");
    printf("| `%s` | %s | %s | %s%s |\n", key->name, values, by_default, key->help,
           key->scope == SCOPE_SHARED ? " Also in a role." : "");
}

static void write_table(const char *marker, bool listed[KEY_LIMIT])
{
    SCOPED(strlist) topics = strlist_of_pieces(strchr(marker, ':') + 1, " ->\n");
    puts("| Key | Value | Default | Meaning |\n|---|---|---|---|");
    for (int i = 0; i < topics.count; i++) {
        for (const struct key *key = keys; key->name; key++) {
            if (!has_topic(key, topics.items[i]))
                continue;
            write_table_row(key);
            listed[key - keys] = true;
        }
    }
}

static int write_manual(struct error *error)
{
    bool listed[KEY_LIMIT] = {0}, in_old_table = false;
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        if (in_old_table && line[0] == '|')
            continue;
        fputs(line, stdout);
        in_old_table = text_starts_with(line, "<!-- keys:");
        if (in_old_table)
            write_table(line, listed);
    }
    for (const struct key *key = keys; key->name; key++)
        if (!listed[key - keys])
            return fail(error, EXIT_USAGE,
                        "no table of the manual has the key %s\n"
                        "  add its topic or its section to a line \"<!-- keys: ... -->\"",
                        key->name);
    return 0;
}

int main(int argc, char **argv)
{
    struct error error;
    const char *form = argc == 2 ? argv[1] : "";
    int result = strcmp(form, "schema") == 0 ? write_schema(&error)
                 : strcmp(form, "man") == 0  ? write_man_page()
                 : strcmp(form, "manual") == 0
                     ? write_manual(&error)
                     : fail(&error, EXIT_USAGE, "give schema, man or manual");
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = fail(&error, EXIT_INTERNAL, "cannot write the %s", form);
    return result < 0 ? error_print(&error) : 0;
}
