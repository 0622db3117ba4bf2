#include "tune/openmp.h"

#include <stdlib.h>
#include <string.h>

#include "run/prepare/job_setup.h"
#include "util/env.h"
#include "util/text.h"

/* A command that only prints NAME=VALUE assigns nothing, and NAME=$NAME changes nothing. */
static char *value_in_words(const char *command, const char *name)
{
    SCOPED(strlist) pieces = strlist_of_pieces(command, "\"'");
    AUTO_FREE char *unquoted = strlist_join(&pieces, "");
    SCOPED(strlist) words = strlist_of_pieces(unquoted, " \t");
    for (int i = 0; i < words.count; i++) {
        if (text_matches_any(words.items[i], NAMES("echo", "printf", "#*")))
            break;
        const char *value = env_get(&(struct strlist){&words.items[i], 1}, name);
        if (value && !strstr(value, name))
            return xstrdup(value);
    }
    return NULL;
}

static char *value_in_text(const char *text, const char *name)
{
    SCOPED(strlist) commands = strlist_of_pieces(text, ";&|()\n");
    char *value = NULL;
    for (int i = 0; i < commands.count && !value; i++)
        value = value_in_words(commands.items[i], name);
    return value;
}

char *openmp_value_in_command(const struct role *role, const char *name)
{
    AUTO_FREE char *arguments = strlist_join(&role->args, " ");
    AUTO_FREE char *text = xasprintf("%s %s", role->script ? role->script : "", arguments);
    return value_in_text(text, name);
}

/* Only a change shows that the setup has set a variable, so the shell's values are hidden from it.
 * A setup that only reads or unsets a variable must still see that variable. */
int openmp_apply_setup(struct job *job, struct error *error)
{
    static const char *const names[] = {THREADS_VARIABLE, PLACES_VARIABLE, BIND_VARIABLE};
    AUTO_FREE char *text = strlist_join(&job->setup, "\n");
    SCOPED(strlist) hidden = {0};
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        const char *value = getenv(names[i]);
        AUTO_FREE char *assigned = value_in_text(text, names[i]);
        if (value && (assigned || !strstr(text, names[i]))) {
            env_set(&hidden, names[i], value);
            unsetenv(names[i]);
        }
    }
    int result = job_setup_apply_for_report(job, error);
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        const char *value = env_get(&hidden, names[i]);
        if (value)
            setenv(names[i], value, false);
    }
    return result;
}
