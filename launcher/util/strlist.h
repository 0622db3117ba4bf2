/* A list that owns its strings. `{0}` is empty; once filled, `items` ends in NULL, like an argv. */
#pragma once

#include <stdbool.h>

#include "util/alloc.h"

struct strlist {
    char **items;
    int count;
};

void strlist_clear(struct strlist *list);
void strlist_add(struct strlist *list, const char *text);
void strlist_add_owned(struct strlist *list, char *text);
void strlist_add_once(struct strlist *list, const char *text); /* unless it is there already */
void strlist_addf(struct strlist *list, const char *format, ...) PRINTF_LIKE(2);

/* Adds copies of a NULL-terminated array, which may itself be NULL. */
void strlist_extend(struct strlist *list, char *const *items);
#define STRLIST_ADD(list, ...)                                                                     \
    strlist_extend(list, (char *const *)(const char *[]){__VA_ARGS__, NULL})

/* Adds the non-empty pieces of `text` between any of the `separators`. */
void strlist_split(struct strlist *list, const char *text, const char *separators);

/* New lists, filled as by the two above: `SCOPED(strlist) env = strlist_copy(environ)`. */
struct strlist strlist_copy(char *const *items);
struct strlist strlist_of_pieces(const char *text, const char *separators);

void strlist_remove(struct strlist *list, int index);

/* `compare` is strcmp, strverscmp or the like. */
void strlist_sort(struct strlist *list, int (*compare)(const char *, const char *));

/* The index of `text`, or -1. */
int strlist_find(const struct strlist *list, const char *text);

/* The caller frees the result. */
char *strlist_join(const struct strlist *list, const char *separator);
