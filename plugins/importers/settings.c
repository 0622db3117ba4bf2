/* What an import has gathered: keys, variables and notes. */
#include "importers/importer.h"

#include <stdlib.h>
#include <string.h>

#include "importers/shell.h"
#include "spec/draft.h"
#include "spec/load.h"
#include "util/env.h"
#include "util/text.h"

static struct imported_program *current_program(const struct import *import)
{
    return &import->programs[import->program_count - 1];
}

/* A few keys belong to the current program, and the rest to the whole job. */
static struct strlist *settings_for(const struct import *import, const char *key)
{
    bool is_programs = text_is_one_of(key, NAMES("ranks", "workdir"));
    return is_programs ? &current_program(import)->settings
                       : (struct strlist *)&import->job.settings;
}

void import_consider(struct import *import, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(import->option);
    import->option = xvasprintf(format, arguments);
    va_end(arguments);
}

void import_refuse(struct import *import, const char *reason)
{
    strlist_addf(&import->notes, "%s: %.*s", import->option, (int)strcspn(reason, "\n"), reason);
}

void import_doubt(struct import *import, const char *reason)
{
    import_refuse(import, reason);
    import->in_doubt = true;
}

/* Asks the job file's own parser. Takes the value. */
static bool is_accepted(struct import *import, const char *key, struct node *value)
{
    SCOPED(draft) draft = draft_start();
    AUTO(node) *document = node_create(NODE_MAPPING);
    struct error error;
    node_put(document, key, value);
    if (draft_apply(&draft, document, 1, &error) == 0)
        return true;
    import_refuse(import, error.text);
    import->in_doubt |= env_matches(key, NAMES("placement.*", "ranks*", "host*", "nodes"));
    return false;
}

void import_set(struct import *import, const char *key, const char *value)
{

    if (is_accepted(import, key, node_of_text(value)))
        env_set(settings_for(import, key), key, value);
}

void import_setf(struct import *import, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = xvasprintf(format, arguments);
    va_end(arguments);
    import_set(import, key, value);
}

/* The setting holds a line for each. */
void import_set_lists(struct import *import, const char *key, const struct strlist *lists)
{
    AUTO_FREE char *lines = strlist_join(lists, "\n");
    if (is_accepted(import, key, node_of_words(lists)))
        env_set(&import->job.settings, key, lines);
}

void import_unset(struct import *import, const char *key)
{
    env_unset(settings_for(import, key), key);
}

void import_set_default(struct import *import, const char *key, const char *value)
{
    if (!import_get(import, key))
        import_set(import, key, value);
}

const char *import_get(const struct import *import, const char *key)
{
    return env_get(settings_for(import, key), key);
}

const char *import_mark(const struct import *import, const char *name)
{
    return env_get(&import->marks, name);
}

int import_count(const struct import *import, const char *name)
{
    const char *text = import_get(import, name);
    int count;
    return text_to_int(text ? text : import_mark(import, name), 1, RANK_LIMIT, &count) ? count : 0;
}

int import_program_ranks(const struct import *import, int program)
{
    int ranks;
    return text_to_int(env_get(&import->programs[program].settings, "ranks"), 1, RANK_LIMIT, &ranks)
               ? ranks
               : 0;
}

int import_rank_count(const struct import *import)
{
    int total = 0;
    for (int i = 0; i < import->program_count && total <= RANK_LIMIT; i++)
        total += import_program_ranks(import, i);
    return total;
}

void import_state_cpus(struct import *import, const struct strlist *lists, const char *filler)
{
    import_set_lists(import, CPU_LISTS, lists);
    if (import_get(import, CPU_LISTS))
        env_set(&import->marks, "stated-cpus", filler ? filler : "");
}

void import_put_variable(struct import *import, bool everywhere, const char *name,
                         const char *value)
{
    AUTO_FREE char *template = word_as_template(value);
    if (!template) {
        import_refuse(import, "only a shell can work out its value; export it under setup");
        return;
    }
    struct node *env = node_create(NODE_MAPPING);
    node_add(env, name, node_of_text(template));
    if (is_accepted(import, "env", env))
        env_set(everywhere ? &import->job.env : &current_program(import)->env, name, template);
}

const char *import_variable(const struct import *import, const char *name)
{
    const char *own = env_get(&current_program(import)->env, name);
    return own ? own : env_get(&import->job.env, name);
}

void import_add_request(struct import *import, char *const *arguments)
{
    (void)arguments;
    if (import->option_words.count > 1 || strlist_find(&import->requests, import->option) < 0)
        strlist_extend(&import->requests, import->option_words.items);
}

void import_default_threads(struct import *import, const char *count)
{
    env_set(&import->marks, "default-threads", "");
    bool stated = import_variable(import, "OMP_NUM_THREADS") || getenv("OMP_NUM_THREADS");
    /* Only a script's shell can tell whether its lines have set the variable. */
    if (count && import->setup.count > 0)
        env_set(&import->marks, "default-threads", count);
    else if (count && !stated)
        import_put_variable(import, true, "OMP_NUM_THREADS", count);
}

void import_add_hosts(struct import *import, char *const *arguments)
{
    const char *known = import_get(import, "hosts");
    import_setf(import, "hosts", "%s%s%s", known ? known : "", known ? "," : "", arguments[0]);
    if (import->program_count > 1)
        import_doubt(import, "roles share the job's hosts, and fill them in order");
}
