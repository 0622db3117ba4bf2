/* A sweep: a job, and the values that some of its keys take in each variant. A variant is loaded as
 * any job is, with its values as one more layer above the command line. */
#pragma once

#include "spec/load.h"

#define VARIANT_VARIABLE "DLAUNCH_VARIANT"

enum {
    VARIANT_LIMIT = 1000000,
    COLUMN_LIMIT = 64,
    SHAPE_LIMIT = 2000,
};

/* One key that varies. Variant N has the value `values[N / stride % count]`. */
struct column {
    char *name;
    const struct node **values; /* NULL where a variant leaves the key to the job */
    int count, stride;
};

/* Variants that agree in all the keys that say what they need. */
struct shape {
    struct job *job; /* the first of them */
    int first;
    int count;
};

struct sweep {
    struct job_request request;
    struct document table; /* the cells of a CSV file, if the sweep names one */
    char *hosts;           /* the job's, so that no variant has to read a hostfile again; or NULL */

    struct column *columns;
    int column_count;
    int count;
    bool has_rows; /* the variants are listed one by one, and are not every combination */

    struct shape *shapes; /* empty in a sweep from sweep_from_text() */
    int shape_count;
    int *shape_of; /* for each variant */
};

bool job_request_has_sweep(const struct job_request *request);

/* Takes over what the request holds. Checks every value, and loads one variant of each shape. */
struct sweep *sweep_load(struct job_request *request, struct error *error);
void sweep_destroy(struct sweep *sweep);
DEFINE_AUTO(sweep)

/* A job file that holds the whole sweep, and loads alike anywhere. The caller frees it. */
char *sweep_to_text(const struct sweep *sweep, struct error *error);

/* Reads that text again, with no checks and no shapes. */
struct sweep *sweep_from_text(const char *text, struct error *error);

struct job *sweep_load_variant(const struct sweep *sweep, int variant, struct error *error);

const struct node *sweep_value(const struct sweep *sweep, int variant, int column);

/* The value in one line, or "" if the variant has none. The caller frees it. */
char *sweep_value_text(const struct sweep *sweep, int variant, int column);

/* "env.LR=0.1 ranks=2". The caller frees it. */
char *sweep_describe_variant(const struct sweep *sweep, int variant);

/* Whether the name of a column fits one of the shell patterns, which are in lower case. */
bool column_matches(const struct column *column, const char *const *patterns);
bool sweep_varies(const struct sweep *sweep, const char *const *patterns);

/* The rest is for the files that make a sweep. */

/* sweep_columns.c: fills in the columns and the count from the request's `sweep` keys. */
int sweep_read_columns(struct sweep *sweep, struct error *error);

/* sweep_file.c: if the request's file is a saved sweep, puts its layers in that file's place. */
int sweep_unpack_file(struct sweep *sweep, struct error *error);
