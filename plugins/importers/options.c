/* Reading one option, or one of the launcher's own variables, by a dialect's tables. */
#include "importers/importer.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "importers/shell.h"
#include "util/env.h"
#include "util/text.h"

/* With `abbreviated`, the only option that has a name starting so. */
static const struct import_option *find_in(const struct import_option *options, const char *name,
                                           bool abbreviated)
{
    const struct import_option *found = NULL;
    for (; options && options->names; options++) {
        SCOPED(strlist) names = strlist_of_pieces(options->names, " ");
        for (int i = 0; i < names.count; i++) {
            if (!abbreviated && fnmatch(names.items[i], name, 0) == 0)
                return options;
            if (!abbreviated || !text_starts_with(names.items[i], name))
                continue;
            if (found && found != options)
                return NULL;
            found = options;
        }
    }
    return found;
}

static const struct import_option *find_named(const struct dialect *dialect, const char *name)
{
    const struct import_option *option = find_in(dialect->options, name, false);
    return option ? option : find_in(dialect->more_options, name, false);
}

static const struct import_option *find_variable(const struct dialect *dialect, const char *name)
{
    const struct import_option *variable = find_in(dialect->variables, name, false);
    return variable ? variable : find_in(dialect->more_variables, name, false);
}

/* Adds to `arguments` what is attached to the option, as in --ntasks=4 or -n4. */
static const struct import_option *find_option(const struct dialect *dialect, const char *word,
                                               struct strlist *arguments)
{
    const char *start = word + (word[1] == '-' ? 2 : 1);
    AUTO_FREE char *name = xstrndup(start, strcspn(start, "="));
    for (char *next = name; dialect->style == STYLE_ARGPARSE && (next = strchr(next, '_'));)
        *next = '-';
    bool brief = dialect->style != STYLE_MPI && word[1] != '-' && *name &&
                 !(dialect->style == STYLE_ARGPARSE && find_named(dialect, name));
    if (brief)
        name[1] = '\0';
    const char *rest = start + strlen(name);
    if (*rest)
        strlist_add(arguments, brief ? rest : rest + 1);
    const struct import_option *option = find_named(dialect, name);
    bool may_be_cut = dialect->style != STYLE_MPI && strlen(name) > 2;
    return option || !may_be_cut ? option : find_in(dialect->options, name, true);
}

const struct import_option *dialect_option(const struct dialect *dialect, const char *word)
{
    SCOPED(strlist) attached = {0};
    return word[0] == '-' ? find_option(dialect, word, &attached) : NULL;
}

int dialect_option_length(const struct dialect *dialect, char *const *words)
{
    SCOPED(strlist) attached = {0};
    const struct import_option *option = find_option(dialect, words[0], &attached);
    if (!option)
        return 0;
    if (option->arity == 2 && attached.count == 0 && words[1] && strchr(words[1], '='))
        return 2;
    return option->arity > attached.count ? 1 + option->arity - attached.count : 1;
}

/* A script's $VARIABLE can stay in the job's `env` and in its command, but in no other key. */
static bool is_known_too_late(const struct import_option *option, char *const *arguments)
{
    if (!(option->key || option->mark || option->apply) || option->arity == 0)
        return false;
    const char *equals = option->apply ? strchrnul(arguments[0], '=') : strchr(arguments[0], '\0');
    AUTO_FREE char *name = xstrndup(arguments[0], (size_t)(equals - arguments[0]));
    return word_is_deferred(name) || strstr(arguments[0], UNKNOWN);
}

/* dlaunch finds an allocation's hosts by itself. */
static bool names_allocation(const char *value)
{
    const char *const *files = NAMES("${PBS_NODEFILE}", "${PE_HOSTFILE}", "${LSB_DJOB_HOSTFILE}");
    AUTO_FREE char *template = word_as_template(value);
    return template && text_is_one_of(template, files);
}

static void apply_option(struct import *import, const struct import_option *option,
                         char *const *arguments)
{
    const char *value = option->value ? option->value : option->arity > 0 ? arguments[0] : "";
    if (option->key && names_allocation(value))
        return;
    import->variant = option->value;
    if (is_known_too_late(option, arguments))
        import_doubt(import, "its value is known only when the script runs; write the value here");
    else if (option->key)
        import_set(import, option->key, value);
    else if (option->mark)
        env_set(&import->marks, option->mark, value);
    else if (option->variable)
        import_put_variable(import, true, option->variable, value);
    else if (option->apply)
        option->apply(import, arguments);
    else if (option->remark)
        strlist_addf(&import->remarks, "%s is left out: %s.", import->option, option->remark);
    else if (option->refusal)
        import_refuse(import, option->refusal);
    else if (option->doubt)
        import_doubt(import, option->doubt);
}

static void describe_option(struct import *import, char *const *words, int count)
{
    strlist_clear(&import->option_words);
    for (int i = 0; i < count; i++)
        strlist_add(&import->option_words, words[i]);
    free(import->option);
    import->option = words_as_shell(&import->option_words);
}

/* Whether an unknown option takes the next word has to be guessed. Returns the words taken. */
static int skip_unknown(struct import *import, char *const *words, bool has_argument)
{
    const char *next = has_argument || !words[1] ? "-" : words[1];
    bool is_value = isdigit((unsigned char)next[0]) || strchr(next, '=');
    int count = next[0] != '-' && is_value ? 2 : 1;
    describe_option(import, words, count);
    import_doubt(import, next[0] == '-' || is_value
                             ? "unknown to dlaunch"
                             : "unknown to dlaunch; if it takes a value, remove that from command");
    return count;
}

int import_read_option(struct import *import, const struct dialect *dialect, char *const *words,
                       struct error *error)
{
    SCOPED(strlist) arguments = {0};
    const struct import_option *option = find_option(dialect, words[0], &arguments);
    if (!option)
        return skip_unknown(import, words, arguments.count > 0);

    int count = 1;
    while (arguments.count < option->arity) {
        const char *word = words[count++];
        if (!word)
            return fail(error, EXIT_USAGE, "%s's option %s lacks its value", dialect->title,
                        words[0]);
        /* Hydra takes NAME=VALUE in place of NAME VALUE. */
        const char *equals = option->arity == 2 && arguments.count == 0 ? strchr(word, '=') : NULL;
        if (equals)
            strlist_addf(&arguments, "%.*s", (int)(equals - word), word);
        strlist_add(&arguments, equals ? equals + 1 : word);
    }
    describe_option(import, words, count);
    /* Flags may run together, as in -lO, where the first is not -K1 with its optional value. */
    bool run_together = option->arity == 0 && arguments.count > 0 && words[0][1] != '-' &&
                        isalpha((unsigned char)arguments.items[0][0]);
    if (run_together)
        import_doubt(import, "write each option by itself");
    else
        apply_option(import, option, arguments.items);
    return count;
}

void import_set_variable(struct import *import, bool everywhere, const char *name,
                         const char *value)
{
    const struct import_option *own = find_variable(import->dialect, name);
    if (own)
        apply_option(import, own, (char *const *)NAMES(value));
    else
        import_put_variable(import, everywhere, name, value);
}

const struct import_option *import_launcher_variable(const struct import *import, const char *name)
{
    return find_variable(import->dialect, name);
}

static void read_assignment(struct import *import, char *const *assignment)
{
    AUTO_FREE char *name = env_name(*assignment);
    describe_option(import, assignment, 1);
    import_set_variable(import, true, name, *assignment + strlen(name) + 1);
}

void import_read_variables(struct import *import, const struct strlist *assignments)
{
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = env_name(*entry);
        const struct import_option *own = find_variable(import->dialect, name);
        if (!own || !(own->key || own->mark || own->apply || own->doubt) || !strchr(*entry, '='))
            continue;
        strlist_addf(&import->remarks, "%s is set here, and counts as part of the line.", *entry);
        read_assignment(import, entry);
    }
    for (int i = 0; i < assignments->count; i++)
        read_assignment(import, &assignments->items[i]);
}
