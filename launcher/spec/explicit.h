/* Explicit placement: the hosts, CPUs and GPUs that a job names rank by rank. */
#pragma once

#include "spec/hosts.h"

enum { RANK_LIMIT = 1 << 24, CPUS_PER_RANK_LIMIT = 1 << 16 };

enum resource {
    RESOURCE_CPUS,  /* by the operating system's numbers */
    RESOURCE_CORES, /* by hwloc's logical numbers, of the host or within a package */
    RESOURCE_GPUS,  /* counted among those that the job may use */
    RESOURCE_COUNT,
};

/* "cpus", "cores" and "gpus". */
extern const char *const resource_names[RESOURCE_COUNT];

/* Consecutive ranks on one host. */
struct rank_row {
    int host; /* in the table's */
    int ranks;
    char *lists[RESOURCE_COUNT]; /* what each of them gets, as "0-3,8" or "none"; or NULL */
};

/* `{0}` is empty. */
struct rank_table {
    struct host_set hosts; /* names, or positions such as +n0 */
    struct rank_row *rows;
    int row_count;
    int ranks;
    bool states[RESOURCE_COUNT]; /* whether any row does */
};

void rank_table_clear(struct rank_table *table);
int rank_table_add(struct rank_table *table, int host, int ranks, struct error *error);

/* Checks a list, and gives it to the table's rows from `first_row` on. */
int rank_table_state(struct rank_table *table, int first_row, enum resource resource,
                     const char *list, struct error *error);

void rank_table_forget(struct rank_table *table, enum resource resource);

/* One piece of a list: 4-7, or for cores also 1:0-2, 1:* or *. */
struct span {
    int package; /* or WHOLE_HOST */
    int first, last;
};

enum { WHOLE_HOST = -1, TO_THE_END = -1 };

/* `{0}` is empty, which is what "none" reads as. */
struct span_list {
    struct span *items;
    int count;
};

int span_list_parse(struct span_list *spans, const char *text, enum resource resource,
                    struct error *error);
void span_list_clear(struct span_list *spans);

/* Only says whether the text is such a list. */
int span_list_check(const char *text, enum resource resource, struct error *error);
