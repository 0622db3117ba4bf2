#include "sweep/checks.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/overwrite.h"
#include "environment/variables.h"
#include "spec/expansion.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/text.h"

/* Whether no two variants have the same values in the columns that match. Those with no value count
 * only if the job has one for them. */
static bool tells_variants_apart(const struct sweep *sweep, const char *const *patterns,
                                 bool job_has_value)
{
    SCOPED(strlist) keys = {0};
    bool counts[COLUMN_LIMIT];
    for (int column = 0; column < sweep->column_count; column++)
        counts[column] = column_matches(&sweep->columns[column], patterns);
    for (int variant = 0; variant < sweep->count; variant++) {
        struct buffer key = {0};
        for (int column = 0; column < sweep->column_count; column++) {
            AUTO_FREE char *value =
                counts[column] ? sweep_value_text(sweep, variant, column) : NULL;
            buffer_printf(&key, "%s\n", value ? value : "");
        }
        if (job_has_value || key.length > (size_t)sweep->column_count)
            strlist_add(&keys, buffer_text(&key));
        buffer_clear(&key);
    }
    strlist_sort(&keys, strcmp);
    for (int i = 1; i < keys.count; i++)
        if (strcmp(keys.items[i - 1], keys.items[i]) == 0)
            return false;
    return true;
}

/* The length of the $NAME or ${NAME} that `text` starts with, or 0. The caller frees `*name`. */
static size_t read_variable(const char *text, char **name)
{
    bool has_braces = text_starts_with(text, "${");
    size_t length = *text == '$' ? variable_name_length(text + 1 + has_braces) : 0;
    if (length == 0 || (has_braces && text[2 + length] != '}'))
        return 0;
    *name = xstrndup(text + 1 + has_braces, length);
    return 1 + length + (has_braces ? 2 : 0);
}

/* The column of that variable, or -1. */
static int column_of_variable(const struct sweep *sweep, const char *name)
{
    for (int column = 0; column < sweep->column_count; column++)
        if (column_matches(&sweep->columns[column], NAMES("env.*")) &&
            strcmp(sweep->columns[column].name + strlen("env."), name) == 0)
            return column;
    return -1;
}

static bool assigns(const char *script, const char *name)
{
    AUTO_FREE char *assignment = xasprintf("%s=", name);
    AUTO_FREE char *loop = xasprintf("for %s ", name);
    for (const char *at = script; (at = strstr(at, assignment)); at++)
        if (at == script || strchr(" \t\n;(&|", at[-1]))
            return true;
    return strstr(script, loop) != NULL;
}

/* The text as the variant's rank 0 would see it. No letter of a value is left to mean something to
 * the shell. */
static char *fill_in_variables(const struct sweep *sweep, int variant, const char *text)
{
    const char *whole = text;
    struct buffer filled = {0};
    for (size_t length; *text; text += MAX(length, 1)) {
        AUTO_FREE char *name = NULL;
        length = read_variable(text, &name);
        int column = name && !assigns(whole, name) ? column_of_variable(sweep, name) : -1;
        const struct node *value = column < 0 ? NULL : sweep_value(sweep, variant, column);
        if (value && value->text && !strchr(value->text, '$'))
            for (const unsigned char *at = (unsigned char *)value->text; *at; at++)
                buffer_printf(&filled, isalnum(*at) || strchr("._-/", *at) ? "%c" : "%%%02X", *at);
        else if (name && text_is_one_of(name, NAMES("RANK", "LOCAL_RANK", "NODE_RANK")))
            buffer_add_text(&filled, "0");
        else
            buffer_add(&filled, text, MAX(length, 1));
    }
    return buffer_take(&filled);
}

static const struct node *value_of_key(const struct sweep *sweep, int variant, const char *key)
{
    for (int column = 0; column < sweep->column_count; column++)
        if (column_matches(&sweep->columns[column], NAMES(key)))
            return sweep_value(sweep, variant, column);
    return NULL;
}

/* The file that the variant's command redirects its output to. */
static struct overwrite find_redirection(const struct sweep *sweep, int variant, struct role role)
{
    const struct node *command = value_of_key(sweep, variant, "command");
    const char *script = command ? command->text : role.script;
    AUTO_FREE char *filled = script ? fill_in_variables(sweep, variant, script) : NULL;
    SCOPED(strlist) words = {0};
    for (int i = 0; i < (command ? command->count : role.args.count); i++) {
        const char *word = command ? command->children[i]->text : role.args.items[i];
        strlist_add_owned(&words, fill_in_variables(sweep, variant, word));
    }
    role.script = filled;
    role.args = words;
    return overwrite_find(&role);
}

/* A variable that is still in the file's name may well differ from one variant to the next. */
static int check_redirection(const struct sweep *sweep, const struct role *role,
                             struct error *error)
{
    bool commands_vary = sweep_varies(sweep, NAMES("command"));
    json_auto_t *writers = json_object();
    for (int variant = 0; variant < sweep->count; variant++) {
        SCOPED(overwrite) file = find_redirection(sweep, variant, *role);
        bool is_known = file.word && !strpbrk(file.path, "$`");
        if (!is_known && !commands_vary)
            return 0;
        if (!is_known)
            continue;
        const struct node *folder = value_of_key(sweep, variant, "*workdir");
        AUTO_FREE char *path = path_join(folder ? folder->text : ".", file.path);
        const json_t *earlier = json_object_get(writers, path);
        if (!earlier) {
            json_object_set_new_nocheck(writers, path, json_integer(variant));
            continue;
        }
        fail(error, EXIT_USAGE,
             "variants %d and %d %s both write %s from its start, and overwrite each other's "
             "output\n"
             "  put $DLAUNCH_VARIANT in the file's name, or set output.dir",
             (int)json_integer_value(earlier), variant, file.certain ? "would" : "may", file.word);
        if (!file.certain)
            warn_user("%s", error->text);
        return file.certain ? -1 : 0;
    }
    return 0;
}

/* The first variable in the text that differs between the variants, or NULL. The caller frees it.
 */
static char *find_varied_variable(const struct sweep *sweep, const char *text)
{
    for (const char *at = text; at && (at = strchr(at, '$')); at++) {
        AUTO_FREE char *name = NULL;
        if (read_variable(at, &name) &&
            (strcmp(name, VARIANT_VARIABLE) == 0 || column_of_variable(sweep, name) >= 0))
            return TAKE(name);
    }
    return NULL;
}

/* These would be the same for every variant, although they look as if they varied. */
static int check_unexpanded(const struct sweep *sweep, const struct role *role, struct error *error)
{
    const struct job *job = sweep->shapes->job;
    const char *paths[] = {role->workdir, job->input, job->output.file};
    AUTO_FREE char *name = NULL;
    for (size_t i = 0; i < LENGTH_OF(paths); i++)
        if ((name = find_varied_variable(sweep, paths[i])))
            return fail(error, EXIT_USAGE,
                        "$%s is not expanded in the path %s\n"
                        "  vary that key itself, in a list of variants or a CSV file",
                        name, paths[i]);
    bool has_shell = false;
    for (int i = 0; i < role->args.count && !has_shell; i++) {
        const char *word = role->args.items[i],
                   *next = i + 1 < role->args.count ? role->args.items[i + 1] : "";
        has_shell =
            text_matches_any(word, NAMES("*envsubst", "*ssh")) ||
            (text_matches_any(word, NAMES("*sh")) && !strchr(basename(word), '.') && *next == '-');
        if (!strchr(word, ' ') && (name = find_varied_variable(sweep, word)))
            return fail(error, EXIT_USAGE,
                        "$%s is not expanded in the argument %s, since no shell reads it\n"
                        "  write the command as one string, and not as a list or after --",
                        name, word);
    }
    AUTO_FREE char *setup = strlist_join(&job->setup, "\n");
    for (int i = 0; i < job->setup.count; i++) {
        AUTO_FREE char *line = xstrndup(job->setup.items[i], strcspn(job->setup.items[i], "#"));
        AUTO_FREE char *used = find_varied_variable(sweep, line);
        if (used && !assigns(setup, used))
            return fail(error, EXIT_USAGE,
                        "setup uses $%s, but runs before a variant's variables are set\n"
                        "  move that line to command, or use ${%s} in env",
                        used, used);
    }
    return 0;
}

/* The first variant that leaves the key to the job, or NULL. */
static struct job *load_variant_without(const struct sweep *sweep, const char *key)
{
    for (int variant = 0; variant < sweep->count; variant++)
        if (!value_of_key(sweep, variant, key))
            return sweep_load_variant(sweep, variant, &(struct error){0});
    return NULL;
}

int sweep_check(const struct sweep *sweep, struct error *error)
{
    const struct job *job = sweep->shapes->job;
    FOR_EACH (role, job->roles, job->role_count)
        if (check_unexpanded(sweep, role, error) < 0)
            return -1;
    bool has_output_file = job->output.file || sweep_varies(sweep, NAMES("output.file"));
    AUTO(job) *bare = has_output_file ? load_variant_without(sweep, "output.file") : NULL;
    if (has_output_file &&
        !tells_variants_apart(sweep, NAMES("output", "output.file"), bare && bare->output.file))
        return fail(error, EXIT_USAGE,
                    "several variants have the same output.file, and each would empty it\n"
                    "  give each variant its own, or set output.dir");
    if (job->network.master_port && job->at_once != 1 &&
        !tells_variants_apart(sweep, NAMES("network", "network.master_port"), true))
        return fail(error, EXIT_USAGE,
                    "variants that run at the same time cannot share network.master_port\n"
                    "  remove network.master_port; each variant then gets a free port");
    if (job->batch.requeue && !job->output.dir)
        return fail(error, EXIT_USAGE,
                    "without output.dir, a sweep that is queued again cannot know which variants "
                    "are done\n  set output.dir");
    bool knows_commands = job->role_count == 1 ? !sweep_varies(sweep, NAMES("roles.*.command"))
                                               : !sweep_varies(sweep, NAMES("*command"));
    FOR_EACH (role, job->roles, job->role_count)
        if (knows_commands && check_redirection(sweep, role, error) < 0)
            return -1;
    return variables_check_job(job, error);
}

/* A file that the parent has as its own stdin, such as a shell's script, was not meant for us. */
bool stdin_holds_input(const struct job *job, const char *job_file)
{
    struct stat input, file;
    if (job->stdin_rank == STDIN_NONE || fstat(STDIN_FILENO, &input) < 0 ||
        !S_ISREG(input.st_mode) || input.st_size == 0)
        return false;
    bool is_job_file = job_file && stat(job_file, &file) == 0 && file_is_same(&input, &file);
    return !is_job_file && proc_find_descriptor(getppid(), &input) == DESCRIPTOR_NONE;
}

int sweep_check_stdin(const struct sweep *sweep, const char *job_file, struct error *error)
{
    if (!stdin_holds_input(sweep->shapes->job, job_file))
        return 0;
    return fail(error, EXIT_USAGE,
                "stdin is a file, which the variants of a sweep do not get\n"
                "  set the job's `input` to that file; each variant then reads it");
}
