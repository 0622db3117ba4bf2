/* What a key is, and the kinds of value that keys have. */
#pragma once

#include "spec/node.h"

/* A key, and the place where its value is kept. */
struct field {
    const struct key *key;
    void *data;
};

/* How one kind of value is read into its field, and written back. */
struct value_type {
    const char *name;
    const char *schema; /* its definition in job.schema.in.json; NULL for any text or list */
    unsigned kinds;     /* a bit for each node_kind that it takes */
    bool merges;        /* a later layer adds to the value, instead of replacing it */
    size_t size;        /* of the field */
    void (*release)(void *data); /* optional */
    int (*read)(struct field field, const struct node *value, struct error *error);
    struct node *(*write)(struct field field); /* NULL for a value that is not stated */
};

enum key_scope {
    SCOPE_JOB,
    SCOPE_SHARED, /* the job's, unless a role has its own */
    SCOPE_ROLE,
};

struct key {
    const char *name; /* with its section, as in "placement.map_by" */
    const struct value_type *type;
    enum key_scope scope;
    size_t offset;         /* in struct draft for SCOPE_JOB, else in struct role */
    const char *help;      /* goes into Markdown and scdoc as it is, so it has no markup */
    const char *fallback;  /* the default, as it would be written */
    const char *otherwise; /* in words: the default, or the exceptions to `fallback` */
    const char *topic;     /* its table in the manual; by default its section, "role" or "job" */
    int least, most;       /* of a number */
    const char *const *choices; /* in the order of the field's enum; ends in NULL */
    bool stands_for_section;    /* `section: VALUE` is short for this key */
};

enum {
    TAKES_TEXT = 1 << NODE_TEXT,
    TAKES_LIST = 1 << NODE_LIST,
    TAKES_MAPPING = 1 << NODE_MAPPING,
};

/* In scalars.c. */
extern const struct value_type text_type, path_type, destination_type, program_type, count_type,
    cpus_type, boolean_type, choice_type, duration_type, time_limit_type, wall_time_type,
    memory_type, signal_type, port_range_type, map_by_type, rank_by_type, bind_to_type, stdin_type,
    image_type, size_limit_type, count_limit_type, shell_type, result_type;

/* In collections.c. */
extern const struct value_type command_type, env_type, hosts_type, words_type, lines_type,
    names_type, patterns_type, rank_list_type, roles_type, paths_type, script_type, mounts_type,
    restart_on_type, resource_lists_type, cpu_list_type, sweep_type;

/* In per_rank.c. */
extern const struct value_type rank_table_type;

/* What the key takes, as in "line or block". The caller frees it. */
char *key_describe_values(const struct key *key);

/* Refuses a value that is empty or of the wrong kind, and otherwise reads it into the field. */
int field_read(struct field field, const struct node *value, struct error *error);

/* Frees what the field holds, and zeroes it. */
void field_clear(struct field field);

/* Fails with "KEY must be `expected`, not VALUE". */
int field_refuse(struct field field, const struct node *value, const char *expected,
                 struct error *error);

/* The same, with what the reference says that the key takes. */
int field_refuse_value(struct field field, const struct node *value, struct error *error);

/* Fails if `length` bytes are too many for one argument or variable. */
int value_check_length(const struct node *value, size_t length, struct error *error);

/* For a field that is one `char *`. */
void release_text(void *data);
struct node *write_text(struct field field);
