/* The keys of a job file. One table gives the parsing, --set, the suggestions, job_to_yaml() and
 * the freeing of a job. key_reference.c makes the schema, the man page and the manual from it.
 *
 * A new key needs a row in keys.c and a field in job.h. Then run `make key-tables`. If a field of
 * `struct role` owns memory, role_copy() and role_clear() must know it too. */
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
    const char *otherwise; /* in place of that, what applies when the key is left out, in words */
    const char *topic;     /* its table in the manual; by default its section, "role" or "job" */
    int least, most;       /* of a number */
    const char *const *choices; /* in the order of the field's enum; ends in NULL */
    bool stands_for_section;    /* `section: VALUE` is short for this key */
};

enum { KEY_LIMIT = 128 };

/* Ends with an empty row. */
extern const struct key keys[];

/* These take any spelling that is alike, and return NULL for an unknown name. Where the job and a
 * role each have a key of one name, key_find() gives the job's. */
const struct key *key_find(const char *name);
const struct key *key_find_in(const char *name, bool in_role);
const struct key *key_first_in_section(const char *section, bool in_role);

bool key_applies(const struct key *key, bool in_role);

/* What the key takes, as in "line or block". The caller frees it. */
char *key_describe_values(const struct key *key);

/* Fails with the likeliest meaning of `typed`, which was found in `section` ("" at the top). */
int key_refuse_unknown(const char *section, const char *typed, bool in_role, struct error *error);
