/* The table of a sweep's variants: their values, and how each has ended. */
#pragma once

#include <jansson.h>

#include "sweep/record.h"

enum table_format { TABLE_TEXT, TABLE_CSV, TABLE_JSON };

/* Reads the argument of --format, which may be NULL. */
int table_choose_format(const char *name, enum table_format *format, struct error *error);

enum { ALL_VARIANTS = -1, NOTABLE_VARIANTS = -2 };

/* `which` is a variant, or one of the two above. The notable ones are all of a short table, and
 * otherwise the first of those that run or have gone wrong. */
void table_write_text(struct buffer *out, const struct sweep_record *record, int which);
void table_write_csv(struct buffer *out, const struct sweep_record *record);

/* The list alone, which the caller puts into an object. */
void table_write_json_list(struct buffer *out, const struct sweep_record *record, int which);
void table_write_json(struct buffer *out, const struct sweep_record *record);

/* Writes results.csv and results.json into the record's folder. */
int table_save(const struct sweep_record *record, struct error *error);

/* "12 variants: 9 succeeded, 1 failed, 2 running". The caller frees it. */
char *table_describe_counts(const struct sweep_record *record);

/* Adds the headings of the columns that the sweep varies, or one variant's cells in them. */
void table_add_headings(struct strlist *cells, const struct sweep *sweep);
void table_add_values(struct strlist *cells, const struct sweep *sweep, int variant);
json_t *table_json_of_values(const struct sweep *sweep, int variant);
