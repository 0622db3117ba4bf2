#include "spec/explicit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "spec/node.h"
#include "spec/spelling.h"

const char *const resource_names[] = {"cpus", "cores", "gpus"};

static bool take_number(const char **text, int *number)
{
    char *end = NULL;
    long value = isdigit((unsigned char)**text) ? strtol(*text, &end, 10) : -1;
    if (value < 0 || value >= CPUS_PER_RANK_LIMIT)
        return false;
    *number = (int)value;
    *text = end;
    return true;
}

static bool take_character(const char **text, char wanted)
{
    bool found = **text == wanted;
    *text += found;
    return found;
}

/* A package holds for the spans after it too, as in 1:0,2. Open MPI also writes S1:C0. */
static bool take_span(const char **text, struct span *span, bool of_cores, bool opens_part)
{
    const char *rest = *text;
    int package;
    take_character(&rest, 'S');
    if (of_cores && take_number(&rest, &package) && take_character(&rest, ':')) {
        if (!opens_part && span->package == WHOLE_HOST)
            return false; /* 0,1:2 could be read in two ways */
        span->package = package;
        take_character(&rest, 'C');
        *text = rest;
    }
    span->first = 0;
    span->last = TO_THE_END;
    if (of_cores && take_character(text, '*'))
        return true;
    if (!take_number(text, &span->first))
        return false;
    span->last = span->first;
    return !take_character(text, '-') ||
           (take_number(text, &span->last) && span->last >= span->first);
}

int span_list_parse(struct span_list *spans, const char *text, enum resource resource,
                    struct error *error)
{
    if (spelled_alike(text, "none"))
        return 0;
    bool of_cores = resource == RESOURCE_CORES, opens_part = true;
    const char *rest = text;
    for (struct span span = {.package = WHOLE_HOST};
         take_span(&rest, &span, of_cores, opens_part);) {
        *ARRAY_ADD(spans->items, spans->count) = span;
        if (!*rest)
            return 0;
        opens_part = of_cores && take_character(&rest, ';');
        if (opens_part)
            span.package = WHOLE_HOST;
        else if (!take_character(&rest, ','))
            break;
    }
    return fail(error, EXIT_USAGE,
                "\"%.80s\" is not a list of %s\n  write numbers below %d as in 0-3,8%s", text,
                resource_names[resource], CPUS_PER_RANK_LIMIT,
                of_cores ? ", or PACKAGE:CORES as in 1:0-3 or 1:*" : "");
}

void span_list_clear(struct span_list *spans)
{
    free(spans->items);
    *spans = (struct span_list){0};
}

int span_list_check(const char *text, enum resource resource, struct error *error)
{
    SCOPED(span_list) spans = {0};
    return span_list_parse(&spans, text, resource, error);
}

void rank_table_forget(struct rank_table *table, enum resource resource)
{
    for (int i = 0; i < table->row_count; i++)
        free(TAKE(table->rows[i].lists[resource]));
    table->states[resource] = false;
}

void rank_table_clear(struct rank_table *table)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        rank_table_forget(table, resource);
    free(table->rows);
    host_set_clear(&table->hosts);
    *table = (struct rank_table){0};
}

int rank_table_add(struct rank_table *table, int host, int ranks, struct error *error)
{
    if ((table->ranks += ranks) > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "this passes the limit of %d ranks", RANK_LIMIT);
    *ARRAY_ADD(table->rows, table->row_count) = (struct rank_row){.host = host, .ranks = ranks};
    return 0;
}

int rank_table_state(struct rank_table *table, int first_row, enum resource resource,
                     const char *list, struct error *error)
{
    if (span_list_check(list, resource, error) < 0)
        return -1;
    if (strlen(list) * (size_t)(table->row_count - first_row) > EXPANDED_LIMIT)
        return fail(error, EXIT_USAGE,
                    "for all of these hosts, the list passes the limit of %d MiB",
                    EXPANDED_LIMIT >> 20);
    FOR_EACH (row, table->rows + first_row, table->row_count - first_row) {
        if (row->lists[resource] || (resource != RESOURCE_GPUS &&
                                     (row->lists[RESOURCE_CPUS] || row->lists[RESOURCE_CORES])))
            return fail(error, EXIT_USAGE, "this rank's %s are stated twice\n  keep one list",
                        resource == RESOURCE_GPUS ? "GPUs" : "CPUs");
        row->lists[resource] = xstrdup(list);
    }
    table->states[resource] = true;
    return 0;
}
