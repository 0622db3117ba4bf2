#include "sweep/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/format.h"
#include "util/clock.h"
#include "util/duration.h"
#include "util/file.h"

enum { SHORT_TABLE = 40 };

int table_choose_format(const char *name, enum table_format *format, struct error *error)
{
    static const char *const names[] = {
        [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json"};
    for (*format = TABLE_TEXT; *format <= TABLE_JSON; (*format)++)
        if (!name || strcasecmp(name, names[*format]) == 0)
            return 0;
    return fail(error, EXIT_USAGE, "--format is text, csv or json, not \"%.40s\"", name);
}

static bool has_ended(const struct variant *entry)
{
    return entry->state >= VARIANT_SUCCEEDED;
}

static double seconds_of(const struct variant *entry)
{
    return entry->state == VARIANT_RUNNING ? clock_now() - entry->seconds : entry->seconds;
}

static bool has_results(const struct sweep_record *record)
{
    FOR_EACH (entry, record->variants, record->sweep->count)
        if (entry->result)
            return true;
    return record->sweep->shapes && record->sweep->shapes->job->result;
}

static void add_printable(struct strlist *cells, const char *text)
{
    strlist_add(cells, text && *text ? text : "-");
    for (char *letter = cells->items[cells->count - 1]; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = ' ';
}

void table_add_headings(struct strlist *cells, const struct sweep *sweep)
{
    strlist_add(cells, "VARIANT");
    FOR_EACH (column, sweep->columns, sweep->column_count)
        add_printable(cells, column->name);
}

void table_add_values(struct strlist *cells, const struct sweep *sweep, int variant)
{
    strlist_addf(cells, "%d", variant);
    for (int column = 0; column < sweep->column_count; column++) {
        AUTO_FREE char *value = sweep_value_text(sweep, variant, column);
        add_printable(cells, value);
    }
}

static void add_row(struct strlist *cells, const struct sweep_record *record, int variant,
                    bool with_result)
{
    const struct variant *entry = &record->variants[variant];
    AUTO_FREE char *code = has_ended(entry) ? xasprintf("%d", entry->exit_code) : NULL;
    AUTO_FREE char *time = entry->hosts ? duration_describe(seconds_of(entry)) : NULL;
    table_add_values(cells, record->sweep, variant);
    strlist_add(cells, variant_state_names[entry->state]);
    add_printable(cells, code);
    add_printable(cells, time);
    add_printable(cells, entry->hosts);
    if (with_result)
        add_printable(cells, entry->result);
}

void table_write_text(struct buffer *out, const struct sweep_record *record, int which)
{
    int count = record->sweep->count, shown = 0;
    bool with_result = has_results(record);
    bool is_cut = which == NOTABLE_VARIANTS && count > SHORT_TABLE;
    SCOPED(strlist) cells = {0};
    table_add_headings(&cells, record->sweep);
    STRLIST_ADD(&cells, "STATE", "EXIT", "TIME", "HOSTS", with_result ? "RESULT" : NULL);
    int width = cells.count;
    for (int variant = 0; variant < count && !(is_cut && shown == SHORT_TABLE); variant++) {
        enum variant_state state = record->variants[variant].state;
        bool is_plain = state == VARIANT_WAITING || state == VARIANT_SUCCEEDED;
        if ((is_cut && is_plain) || (which >= 0 && variant != which))
            continue;
        add_row(&cells, record, variant, with_result);
        shown++;
    }
    if (shown > 0)
        format_table(out, &cells, width);
    if (is_cut)
        buffer_printf(out, "%d more; --all shows them\n", count - shown);
    if (which >= 0 && record->variants[which].cause)
        buffer_printf(out, "%s\n", record->variants[which].cause);
}

/* A spreadsheet would run a cell such as =A1 or --fast as a formula. */
static bool looks_like_formula(const char *text)
{
    char *end;
    strtod(text, &end);
    return *text && strchr("=+-@\t\r", *text) && (*end || end == text);
}

static void add_csv_cell(struct buffer *out, const char *text)
{
    text = text ? text : "";
    bool is_quoted = strpbrk(text, ",\"\n\r") || *text == ' ';
    buffer_printf(out, ",%s%s", is_quoted ? "\"" : "", looks_like_formula(text) ? "'" : "");
    for (; *text; text++)
        buffer_add(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    buffer_add(out, "\"", is_quoted);
}

void table_write_csv(struct buffer *out, const struct sweep_record *record)
{
    const struct sweep *sweep = record->sweep;
    buffer_add_text(out, "variant");
    FOR_EACH (column, sweep->columns, sweep->column_count)
        add_csv_cell(out, column->name);
    buffer_add_text(out, ",state,exit_code,seconds,ran_on,result\n");
    for (int variant = 0; variant < sweep->count; variant++) {
        const struct variant *entry = &record->variants[variant];
        buffer_printf(out, "%d", variant);
        for (int column = 0; column < sweep->column_count; column++) {
            AUTO_FREE char *value = sweep_value_text(sweep, variant, column);
            add_csv_cell(out, value);
        }
        add_csv_cell(out, variant_state_names[entry->state]);
        if (has_ended(entry))
            buffer_printf(out, ",%d,%.3f", entry->exit_code, entry->seconds);
        else
            buffer_add_text(out, ",,");
        add_csv_cell(out, entry->hosts);
        add_csv_cell(out, entry->result);
        buffer_add_text(out, "\n");
    }
}

json_t *table_json_of_values(const struct sweep *sweep, int variant)
{
    json_t *values = json_object();
    for (int column = 0; column < sweep->column_count; column++) {
        AUTO_FREE char *value = sweep_value_text(sweep, variant, column);
        if (sweep_value(sweep, variant, column))
            json_object_set_new(values, sweep->columns[column].name, format_json_text(value));
    }
    return values;
}

/* JSON has no way to write NaN or infinity, and Jansson gives NULL for them. */
static json_t *describe_variant(const struct sweep_record *record, int variant)
{
    const struct variant *entry = &record->variants[variant];
    return json_pack(
        "{si so ss so? so? so? so so? so}", "variant", variant, "values",
        table_json_of_values(record->sweep, variant), "state", variant_state_names[entry->state],
        "exit_code", has_ended(entry) ? json_integer(entry->exit_code) : NULL, "seconds",
        entry->hosts ? json_real(round(seconds_of(entry) * 1e3) / 1e3) : NULL, "ranks",
        entry->hosts ? json_integer(entry->ranks) : NULL, "hosts", format_json_text(entry->hosts),
        "result", entry->result ? json_real(strtod(entry->result, NULL)) : NULL, "cause",
        format_json_text(entry->cause));
}

void table_write_json_list(struct buffer *out, const struct sweep_record *record, int which)
{
    const char *separator = "[\n  ";
    for (int variant = 0; variant < record->sweep->count; variant++) {
        if (which >= 0 && variant != which)
            continue;
        buffer_add_text(out, separator);
        separator = ",\n  ";
        format_json(out, describe_variant(record, variant), JSON_REAL_PRECISION(15));
    }
    buffer_add_text(out, "\n]");
}

void table_write_json(struct buffer *out, const struct sweep_record *record)
{
    buffer_add_text(out, "{\"format\": \"dlaunch-results\", \"version\": 1, \"variants\": ");
    table_write_json_list(out, record, ALL_VARIANTS);
    buffer_add_text(out, "}\n");
}

static int save(const struct sweep_record *record, const char *name,
                void (*write)(struct buffer *, const struct sweep_record *), struct error *error)
{
    SCOPED(buffer) text = {0};
    write(&text, record);
    AUTO_FREE char *path = path_join(record->folder, name);
    return file_replace_privately(path, file_write_text, buffer_text(&text), error);
}

int table_save(const struct sweep_record *record, struct error *error)
{
    if (save(record, "results.csv", table_write_csv, error) < 0)
        return -1;
    return save(record, "results.json", table_write_json, error);
}

char *table_describe_counts(const struct sweep_record *record)
{
    static const enum variant_state order[] = {VARIANT_SUCCEEDED, VARIANT_FAILED, VARIANT_STOPPED,
                                               VARIANT_RUNNING, VARIANT_WAITING};
    struct buffer text = {0};
    buffer_printf(&text, "%d variant%s", record->sweep->count, plural(record->sweep->count));
    const char *separator = ": ";
    for (size_t i = 0; i < LENGTH_OF(order); i++) {
        if (record->counts[order[i]] == 0)
            continue;
        buffer_printf(&text, "%s%d %s", separator, record->counts[order[i]],
                      variant_state_names[order[i]]);
        separator = ", ";
    }
    return buffer_take(&text);
}
