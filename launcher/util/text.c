#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_is_one_of(const char *text, const char *const *words)
{
    for (; words && *words; words++)
        if (strcmp(text, *words) == 0)
            return true;
    return false;
}

bool text_contains_any(const char *text, const char *const *phrases)
{
    for (; phrases && *phrases; phrases++)
        if (strstr(text, *phrases))
            return true;
    return false;
}

bool text_matches_any(const char *text, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool text_to_int(const char *text, int least, int most, int *value)
{
    if (!text || !isdigit((unsigned char)text[text[0] == '-']))
        return false;
    char *end;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (*end || errno || number < least || number > most)
        return false;
    *value = (int)number;
    return true;
}

char *shell_quote(const char *text)
{
    bool plain = *text != '\0';
    for (const char *c = text; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr("_-+=.,:/@", *c);
    if (plain)
        return xstrdup(text);

    struct buffer quoted = {0};
    buffer_add_text(&quoted, "'");
    for (; *text; text++)
        if (*text == '\'')
            buffer_add_text(&quoted, "'\\''");
        else
            buffer_add(&quoted, text, 1);
    buffer_add_text(&quoted, "'");
    return buffer_take(&quoted);
}

char *shell_join(const struct strlist *words)
{
    SCOPED(strlist) quoted = {0};
    for (int i = 0; i < words->count; i++)
        strlist_add_owned(&quoted, shell_quote(words->items[i]));
    return strlist_join(&quoted, " ");
}

const char *text_after(const char *text, const char *phrase)
{
    const char *found = strstr(text, phrase);
    if (!found)
        return NULL;
    found += strlen(phrase);
    return found + strspn(found, " \t\n");
}

int number_after(const char *text, const char *phrase)
{
    const char *number = text_after(text, phrase);
    return number && isdigit((unsigned char)number[*number == '-']) ? (int)strtol(number, NULL, 10)
                                                                    : NO_NUMBER;
}

char *text_as_utf8(const char *text)
{
    size_t left = strlen(text);
    size_t room = left;
    char *valid = xcalloc(room + 1, 1);
    iconv_t filter = iconv_open("UTF-8//IGNORE", "UTF-8");
    iconv(filter, (char **)&text, &left, &(char *){valid}, &room);
    iconv_close(filter);
    return valid;
}
