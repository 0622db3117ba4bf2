#include "spec/result_pattern.h"

#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"
#include "util/text.h"

enum { LONGEST_NUMBER = 64 };

/* Within brackets, POSIX takes a backslash for itself. Returns the text after the brackets. */
static const char *translate_brackets(const char *text, struct buffer *out)
{
    size_t opening = 1 + (text[1] == '^');
    opening += text[opening] == ']';
    buffer_add(out, text, opening);
    bool has_dash = false;
    for (text += opening; *text && *text != ']'; text++) {
        const char *class_end = text_starts_with(text, "[:") ? strstr(text, ":]") : NULL;
        bool is_escaped = *text == '\\' && text[1];
        text += is_escaped;
        if (class_end) {
            buffer_add(out, text, (size_t)(class_end + 2 - text));
            text = class_end + 1;
        } else if (is_escaped && *text == '-') {
            has_dash = true;
        } else if (is_escaped && strchr("dsw", *text)) {
            buffer_add_text(out, *text == 'd' ? "0-9" : *text == 's' ? "[:space:]" : "[:alnum:]_");
        } else {
            buffer_add(out, text, 1);
        }
    }
    buffer_printf(out, "%s%s", has_dash ? "-" : "", *text ? "]" : "");
    return text + (*text != '\0');
}

int result_pattern_compile(regex_t *pattern, const char *text, struct error *error)
{
    SCOPED(buffer) posix = {0};
    while (*text) {
        if (*text == '[') {
            text = translate_brackets(text, &posix);
        } else if (text_starts_with(text, "\\d") || text_starts_with(text, "\\D")) {
            buffer_add_text(&posix, text[1] == 'd' ? "[0-9]" : "[^0-9]");
            text += 2;
        } else if (text_starts_with(text, "(?") || (strchr("*+", *text) && text[1] == '?')) {
            /* POSIX would take .*? for a greedy match, which can cut off the start of the number.
             */
            return fail(error, EXIT_USAGE,
                        "result has %.2s, which POSIX regular expressions lack\n"
                        "  use plain ( ), * and +; the first group is the number",
                        text);
        } else {
            size_t length = *text == '\\' && text[1] ? 2 : 1;
            buffer_add(&posix, text, length);
            text += length;
        }
    }
    int problem = regcomp(pattern, buffer_text(&posix), REG_EXTENDED);
    if (problem == 0)
        return 0;
    char reason[200];
    regerror(problem, pattern, reason, sizeof(reason));
    return fail(error, EXIT_USAGE, "result is not a valid regular expression: %s", reason);
}

static bool is_number(const char *text)
{
    char *end;
    strtod(text, &end);
    return end > text && !*end && end - text <= LONGEST_NUMBER;
}

char *result_pattern_find(const regex_t *pattern, const char *line)
{
    char *number = NULL;
    regmatch_t matches[2];
    for (int flags = 0; *line && regexec(pattern, line, 2, matches, flags) == 0;
         flags = REG_NOTBOL) {
        regmatch_t part = matches[pattern->re_nsub > 0];
        AUTO_FREE char *text =
            part.rm_so < 0 ? xstrdup("") : xstrndup(line + part.rm_so, part.rm_eo - part.rm_so);
        if (is_number(text))
            replace_text(&number, text + strspn(text, " \t"));
        line += matches[0].rm_eo > 0 ? matches[0].rm_eo : 1;
    }
    return number;
}
