#include "util/strlist.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"

void strlist_clear(struct strlist *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){0};
}

void strlist_add_owned(struct strlist *list, char *text)
{
    /* The new element is the NULL at the end, and the text takes the place of the old one. */
    list->items = array_grow(list->items, (size_t)list->count + 1, sizeof(*list->items));
    list->items[list->count++] = text;
}

void strlist_add(struct strlist *list, const char *text)
{
    strlist_add_owned(list, xstrdup(text));
}

void strlist_add_once(struct strlist *list, const char *text)
{
    if (strlist_find(list, text) < 0)
        strlist_add(list, text);
}

void strlist_addf(struct strlist *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strlist_add_owned(list, xvasprintf(format, arguments));
    va_end(arguments);
}

void strlist_extend(struct strlist *list, char *const *items)
{
    for (; items && *items; items++)
        strlist_add(list, *items);
}

void strlist_split(struct strlist *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strlist_add_owned(list, xstrndup(text, length));
        text += length;
    }
}

struct strlist strlist_copy(char *const *items)
{
    struct strlist list = {0};
    strlist_extend(&list, items);
    return list;
}

struct strlist strlist_of_pieces(const char *text, const char *separators)
{
    struct strlist list = {0};
    strlist_split(&list, text, separators);
    return list;
}

static int compare_items(const void *a, const void *b, void *context)
{
    int (**compare)(const char *, const char *) = context;
    return (*compare)(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list, int (*compare)(const char *, const char *))
{
    if (list->count > 0)
        qsort_r(list->items, (size_t)list->count, sizeof(*list->items), compare_items, &compare);
}

void strlist_remove(struct strlist *list, int index)
{
    free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1],
            (size_t)(list->count - index) * sizeof(*list->items));
    list->count--;
}

int strlist_find(const struct strlist *list, const char *text)
{
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return i;
    return -1;
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct buffer joined = {0};
    for (int i = 0; i < list->count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? separator : "", list->items[i]);
    return buffer_take(&joined);
}
