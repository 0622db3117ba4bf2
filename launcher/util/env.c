#include "util/env.h"

#include <stdlib.h>
#include <string.h>

#include "util/text.h"

static int find_entry(const struct strlist *env, const char *name, size_t length)
{
    for (int i = 0; i < env->count; i++)
        if (strncmp(env->items[i], name, length) == 0 && env->items[i][length] == '=')
            return i;
    return -1;
}

static void put_owned(struct strlist *env, char *entry)
{
    int index = find_entry(env, entry, strcspn(entry, "="));
    if (index < 0) {
        strlist_add_owned(env, entry);
        return;
    }
    free(env->items[index]);
    env->items[index] = entry;
}

char *env_name(const char *entry)
{
    return xstrndup(entry, strcspn(entry, "="));
}

const char *env_get(const struct strlist *env, const char *name)
{
    int index = find_entry(env, name, strlen(name));
    return index < 0 ? NULL : env->items[index] + strlen(name) + 1;
}

void env_put(struct strlist *env, const char *entry)
{
    put_owned(env, xstrdup(entry));
}

void env_set(struct strlist *env, const char *name, const char *value)
{
    put_owned(env, xasprintf("%s=%s", name, value));
}

void env_setf(struct strlist *env, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = xvasprintf(format, arguments);
    va_end(arguments);
    env_set(env, name, value);
}

void env_set_default(struct strlist *env, const char *name, const char *value)
{
    if (!env_get(env, name))
        env_set(env, name, value);
}

void env_unset(struct strlist *env, const char *name)
{
    int index = find_entry(env, name, strlen(name));
    if (index >= 0)
        strlist_remove(env, index);
}

bool env_matches(const char *entry, const char *const *patterns)
{
    AUTO_FREE char *name = env_name(entry);
    return text_matches_any(name, patterns);
}

void env_unset_matching(struct strlist *env, const char *const *patterns)
{
    for (int i = env->count - 1; i >= 0; i--)
        if (env_matches(env->items[i], patterns))
            strlist_remove(env, i);
}
