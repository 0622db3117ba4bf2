#include "run/output/result.h"

#include <stdlib.h>
#include <string.h>

#include "run/output/whole_lines.h"
#include "spec/result_pattern.h"

struct result_finder {
    regex_t pattern;
    struct whole_lines lines;
    char *number;
};

struct result_finder *result_finder_create(const char *pattern)
{
    AUTO_FREE struct result_finder *finder = xcalloc(1, sizeof(*finder));
    struct error checked_before;
    bool is_ready =
        pattern && result_pattern_compile(&finder->pattern, pattern, &checked_before) == 0;
    return is_ready ? TAKE(finder) : NULL;
}

void result_finder_destroy(struct result_finder *finder)
{
    if (!finder)
        return;
    regfree(&finder->pattern);
    whole_lines_clear(&finder->lines);
    free(finder->number);
    free(finder);
}

static void search_lines(void *owner, const struct frame *frame)
{
    struct result_finder *finder = owner;
    AUTO_FREE char *text = xmemdup(frame->data, frame->length);
    for (size_t i = 0; i < frame->length; i++)
        if (text[i] == '\n' || text[i] == '\r')
            text[i] = '\0';
    for (const char *line = text; line < text + frame->length; line += strlen(line) + 1) {
        char *number = result_pattern_find(&finder->pattern, line);
        if (!number)
            continue;
        free(finder->number);
        finder->number = number;
    }
}

void result_finder_add(struct result_finder *finder, const struct frame *frame)
{
    if (finder)
        whole_lines_add(&finder->lines, frame, search_lines, finder);
}

const char *result_finder_number(const struct result_finder *finder)
{
    return finder ? finder->number : NULL;
}
