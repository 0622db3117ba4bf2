#include "util/hostlist.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"

#define SEPARATORS ", \t\r\n"

enum { DIGIT_LIMIT = 18 }; /* what a long long always holds */

struct range {
    long long first, last;
    int width;
};

struct expansion {
    const char *item;
    char name[HOST_NAME_LIMIT + 1]; /* the part that is settled so far */
    struct strlist *names;
    struct error *error;
};

char *hostlist_next_item(const char **cursor)
{
    const char *start = *cursor + strspn(*cursor, SEPARATORS);
    const char *end = start;
    for (bool bracketed = false; *end && (bracketed || !strchr(SEPARATORS, *end)); end++)
        bracketed = *end == '[' || (bracketed && *end != ']');
    *cursor = end;
    return end > start ? xstrndup(start, (size_t)(end - start)) : NULL;
}

/* Returns the number of digits read: 0 if there is no usable number. */
static int read_number(const char **cursor, long long *number)
{
    size_t digits = strspn(*cursor, "0123456789");
    if (digits == 0 || digits > DIGIT_LIMIT)
        return 0;
    *number = strtoll(*cursor, NULL, 10);
    *cursor += digits;
    return (int)digits;
}

static bool read_range(const char **cursor, struct range *range)
{
    *cursor += strspn(*cursor, " ");
    range->width = read_number(cursor, &range->first);
    if (range->width == 0)
        return false;
    range->last = range->first;
    if (**cursor == '-') {
        ++*cursor;
        if (read_number(cursor, &range->last) == 0)
            return false;
    }
    return range->first <= range->last && (**cursor == ',' || **cursor == ']');
}

static int refuse_item(const struct expansion *expansion, const char *problem)
{
    return fail(expansion->error, EXIT_USAGE,
                "the host list \"%.80s\" has %s\n  write ranges as in gpu[01-04,07]",
                expansion->item, problem);
}

static int add_name(struct expansion *expansion, size_t length)
{
    if (expansion->names->count >= HOST_LIMIT)
        return fail(expansion->error, EXIT_USAGE,
                    "\"%.80s\" takes the host list past the limit of %d names", expansion->item,
                    HOST_LIMIT);
    strlist_add_owned(expansion->names, xstrndup(expansion->name, length));
    return 0;
}

static int refuse_length(const struct expansion *expansion)
{
    return fail(expansion->error, EXIT_USAGE,
                "the host name \"%.40s...\" is longer than the limit of %d characters",
                expansion->item, HOST_NAME_LIMIT);
}

/* Adds every name that `rest` can make of the first `length` characters of expansion->name. */
static int expand_rest(struct expansion *expansion, size_t length, const char *rest)
{
    size_t literal = strcspn(rest, "[]");
    if (length + literal > HOST_NAME_LIMIT)
        return refuse_length(expansion);
    memcpy(expansion->name + length, rest, literal);
    length += literal;
    rest += literal;
    if (!*rest)
        return add_name(expansion, length);

    const char *closing = strchr(rest, ']');
    if (!closing || closing == rest)
        return refuse_item(expansion, "an unmatched bracket");
    while (rest != closing) {
        struct range range;
        rest++;
        if (!read_range(&rest, &range))
            return refuse_item(expansion, "a range that is not two numbers, the lower first");
        for (long long number = range.first; number <= range.last; number++) {
            int digits = snprintf(expansion->name + length, sizeof(expansion->name) - length,
                                  "%0*lld", range.width, number);
            if (expand_rest(expansion, length + (size_t)digits, closing + 1) < 0)
                return -1;
        }
    }
    return 0;
}

int hostlist_expand(const char *text, struct strlist *names, struct error *error)
{
    for (;;) {
        AUTO_FREE char *item = hostlist_next_item(&text);
        if (!item)
            return 0;
        struct expansion expansion = {.item = item, .names = names, .error = error};
        if (expand_rest(&expansion, 0, item) < 0)
            return -1;
    }
}

/* The length of `name` without the number that ends it. */
static size_t stem_length(const char *name)
{
    size_t whole = strlen(name), stem = whole;
    while (stem > 0 && whole - stem < DIGIT_LIMIT && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return stem;
}

/* How many names, from the first on, differ only in the number that ends them. */
static int count_alike(char *const *names, int count, size_t stem)
{
    int alike = 1;
    while (alike < count && names[0][stem] && stem_length(names[alike]) == stem &&
           names[alike][stem] && strncmp(names[0], names[alike], stem) == 0)
        alike++;
    return alike;
}

/* How many names, from the first on, count upwards with the first one's padding. */
static int count_consecutive(char *const *names, int count, size_t stem)
{
    long long first = strtoll(names[0] + stem, NULL, 10);
    int width = (int)strlen(names[0] + stem);
    int run = 1;
    for (; run < count; run++) {
        char expected[DIGIT_LIMIT + 3];
        snprintf(expected, sizeof(expected), "%0*lld", width, first + run);
        if (strcmp(names[run] + stem, expected) != 0)
            break;
    }
    return run;
}

static void write_ranges(struct buffer *out, char *const *names, int count, size_t stem)
{
    buffer_add(out, names[0], stem);
    for (int i = 0, run; i < count; i += run) {
        run = count_consecutive(names + i, count - i, stem);
        buffer_printf(out, "%c%s", i == 0 ? '[' : ',', names[i] + stem);
        if (run > 1)
            buffer_printf(out, "-%s", names[i + run - 1] + stem);
    }
    buffer_add_text(out, "]");
}

char *hostlist_compress(const struct strlist *names)
{
    struct buffer out = {0};
    for (int i = 0, alike; i < names->count; i += alike) {
        size_t stem = stem_length(names->items[i]);
        alike = count_alike(names->items + i, names->count - i, stem);
        buffer_add_text(&out, i > 0 ? "," : "");
        if (alike == 1)
            buffer_add_text(&out, names->items[i]);
        else
            write_ranges(&out, names->items + i, alike, stem);
    }
    return buffer_take(&out);
}
