#include "spec/expansion.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"
#include "util/env.h"
#include "util/text.h"

size_t variable_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)text[0]) ? 0 : length;
}

/* The length of the ${NAME} that `text` starts with, or 0. */
static size_t reference_length(const char *text)
{
    size_t length = text_starts_with(text, "${") ? variable_name_length(text + 2) : 0;
    return length > 0 && text[2 + length] == '}' ? length + 3 : 0;
}

/* A piece is a ${NAME}, a "$$" or any other character. */
static size_t piece_length(const char *text)
{
    size_t length = reference_length(text);
    return length > 0 ? length : text_starts_with(text, "$$") ? 2 : 1;
}

bool expansion_is_valid(const char *value)
{
    for (; *value; value += piece_length(value))
        if (text_starts_with(value, "${") && !reference_length(value))
            return false;
    return true;
}

/* The index of the variable whose name starts `text`; the number of entries if it has none. */
static int place_of(const struct overrides *overrides, const char *text)
{
    AUTO_FREE char *name = xstrndup(text, variable_name_length(text));
    const json_t *place = json_object_get(overrides->places, name);
    return place ? (int)json_integer_value(place) : overrides->job_env->count;
}

struct overrides overrides_start(struct strlist *job_env)
{
    struct overrides overrides = {job_env, json_object()};
    for (int i = 0; i < job_env->count; i++) {
        AUTO_FREE char *name = env_name(job_env->items[i]);
        json_object_set_new(overrides.places, name, json_integer(i));
    }
    return overrides;
}

void overrides_clear(struct overrides *overrides)
{
    json_decref(overrides->places);
}

struct spelling {
    const struct overrides *overrides;
    int first; /* the entries from here on are spelled out */
    struct buffer out;
    size_t references; /* count like bytes, or empty values could double without end */
};

static bool is_too_long(const struct spelling *spelling)
{
    return spelling->out.length >= ENV_ENTRY_LIMIT || spelling->references >= ENV_ENTRY_LIMIT;
}

/* Adds `value`, with the unexpanded values of the entries before `end` in place of their names. */
static void spell_out(struct spelling *spelling, const char *value, int end, bool nested)
{
    for (; *value && !is_too_long(spelling); value += piece_length(value)) {
        int index = reference_length(value) ? place_of(spelling->overrides, value + 2) : end;
        if (index >= spelling->first && index < end) {
            spelling->references++;
            spell_out(spelling, strchr(spelling->overrides->job_env->items[index], '=') + 1, index,
                      true);
        } else if (nested && strcmp(value, "$") == 0) {
            buffer_add_text(&spelling->out, "$$"); /* or it would join whatever follows */
        } else {
            buffer_add(&spelling->out, value, piece_length(value));
        }
    }
}

/* An entry sees only those above it, so it takes in the ones from its place on. */
bool overrides_add(struct overrides *overrides, const char *name, const char *value)
{
    struct strlist *job_env = overrides->job_env;
    struct spelling spelling = {.overrides = overrides, .first = place_of(overrides, name)};
    buffer_printf(&spelling.out, "%s=", name);
    spell_out(&spelling, value, job_env->count, false);
    bool fits = !is_too_long(&spelling);
    char *entry = buffer_take(&spelling.out);
    if (spelling.first < job_env->count) {
        free(job_env->items[spelling.first]);
        job_env->items[spelling.first] = entry;
    } else {
        strlist_add_owned(job_env, entry);
        json_object_set_new(overrides->places, name, json_integer(spelling.first));
    }
    return fits;
}

static int add_expanded(struct buffer *out, const char *piece, const char *key,
                        const struct strlist *env, struct error *error)
{
    if (!reference_length(piece)) {
        buffer_add(out, piece, 1);
        return 0;
    }
    AUTO_FREE char *name = xstrndup(piece + 2, variable_name_length(piece + 2));
    const char *value = env_get(env, name);
    if (!value)
        return fail(error, EXIT_USAGE,
                    "%s uses ${%s}, which is not set\n"
                    "  set it before dlaunch or earlier in env, or write $$ for a dollar sign",
                    key, name);
    buffer_add_text(out, value);
    return 0;
}

char *expansion_apply_to_text(const char *text, const char *key, const struct strlist *env,
                              struct error *error)
{
    SCOPED(buffer) out = {0};
    for (; *text && out.length < ENV_ENTRY_LIMIT; text += piece_length(text))
        if (add_expanded(&out, text, key, env, error) < 0)
            return NULL;
    if (out.length < ENV_ENTRY_LIMIT)
        return buffer_take(&out);
    fail(error, EXIT_USAGE,
         "%s is longer than the %d KiB that a variable holds\n  put the value in a file", key,
         ENV_ENTRY_LIMIT / 1024);
    return NULL;
}

char *expansion_apply(const char *entry, const struct strlist *env, struct error *error)
{
    AUTO_FREE char *key = xasprintf("env.%.*s", (int)strcspn(entry, "="), entry);
    return expansion_apply_to_text(entry, key, env, error);
}

char *expansion_quote(const char *text)
{
    struct buffer quoted = {0};
    for (; *text; text++)
        buffer_add(&quoted, *text == '$' ? "$$" : text, *text == '$' ? 2 : 1);
    return buffer_take(&quoted);
}
