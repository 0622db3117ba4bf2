/* ${NAME} in the values of a job's `env`, where "$$" is a dollar sign. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

/* The length of the variable's name that `text` starts with, or 0. */
size_t variable_name_length(const char *text);

/* Whether every "${" opens a ${NAME}. */
bool expansion_is_valid(const char *value);

/* Lays a later layer's variables over a job's env. Clearing it leaves the env as it is. */
struct overrides {
    struct strlist *job_env;
    struct json_t *places; /* the index of each entry, by name */
};

struct overrides overrides_start(struct strlist *job_env);
void overrides_clear(struct overrides *overrides);

/* Sets `name` in `job_env`, whose values are not yet expanded. One that is there already keeps its
 * place, yet `value` can use every entry so far, the one that it replaces included. Returns false
 * if the result is too long for a variable. */
bool overrides_add(struct overrides *overrides, const char *name, const char *value);

/* Expands a NAME=VALUE entry once, from `env`. The caller frees the result. */
char *expansion_apply(const char *entry, const struct strlist *env, struct error *error);

/* The same for the text of any other key. Messages name that `key`. */
char *expansion_apply_to_text(const char *text, const char *key, const struct strlist *env,
                              struct error *error);

/* The value for `env` that expands to exactly `text`. The caller frees it. */
char *expansion_quote(const char *text);
