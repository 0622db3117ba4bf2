/* The keys of a job file. One table gives the parsing, --set, the suggestions, job_to_yaml() and
 * the freeing of a job. key_reference.c makes the schema, the man page and the manual from it.
 *
 * A new key needs a row in keys.c and a field in job.h. Then run `make key-tables`. If a field of
 * `struct role` owns memory, start_role() and role_clear() must know it too. */
#pragma once

#include "spec/values.h"

/* Ends with an empty row. */
extern const struct key keys[];

/* These take any spelling that is alike, and return NULL for an unknown name. Where the job and a
 * role each have a key of one name, key_find() gives the job's. */
const struct key *key_find(const char *name);
const struct key *key_find_in(const char *name, bool in_role);
const struct key *key_first_in_section(const char *section, bool in_role);

bool key_applies(const struct key *key, bool in_role);

/* What holds if the key is left out, or "" if the key then does nothing. A value that can be
 * written in a job file stands between two `quote`s. The caller frees the result. */
char *key_describe_default(const struct key *key, const char *quote);

/* Whether it says how many ranks there are, or where they go. */
bool key_places_ranks(const struct key *key);

/* Fails with the likeliest meaning of `typed`, which was found in `section` ("" at the top). */
int key_refuse_unknown(const char *section, const char *typed, bool in_role, struct error *error);
