#include "cli/operand.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "importers/importer.h"
#include "spec/expansion.h"
#include "spec/keys.h"
#include "spec/node.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

bool is_named_as_yaml(const char *path)
{
    return text_matches_any(path, NAMES("*.[yY][aA][mM][lL]", "*.[yY][mM][lL]"));
}

static bool holds_only_job_keys(const char *path, const char *text)
{
    struct error ignored;
    AUTO(source) *source = source_decode(path, text, strlen(text), &ignored);
    AUTO(node) *root = source ? node_from_yaml(source, &ignored) : NULL;
    if (!root || root->kind != NODE_MAPPING)
        return false;
    for (int i = 0; i < root->count; i++)
        if (!key_find(root->children[i]->key) &&
            !key_first_in_section(root->children[i]->key, false))
            return false;
    return root->count > 0;
}

/* Some file systems make every file executable, so the content decides. A program is a file that
 * the kernel can start: a binary, or a script that names an interpreter other than dlaunch. */
static bool is_job_file(const char *path)
{
    struct stat status;
    if (is_named_as_yaml(path))
        return true;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || access(path, X_OK) != 0)
        return true;
    AUTO_FREE char *start = file_read_start(path);
    if (!start || text_starts_with(start, "\177ELF"))
        return false;
    if (!text_starts_with(start, "#!"))
        return true;
    AUTO_FREE char *first_line = xstrndup(start + 2, strcspn(start + 2, "\r\n"));
    SCOPED(strlist) interpreter = strlist_of_pieces(first_line, " \t");
    for (int i = 0; i < interpreter.count; i++)
        if (strcmp(basename(interpreter.items[i]), "dlaunch") == 0)
            return true;
    return holds_only_job_keys(path, start);
}

bool words_name_torchrun(char *const *words)
{
    const struct dialect *dialect = dialect_invoked(words, &(int){0});
    return dialect && text_starts_with(dialect->name, "torch");
}

char *const *operand_find_launcher(char *const *words)
{
    SCOPED(strlist) assignments = {0};
    char *const *start = import_skip_prefix(words, &assignments);
    bool is_named = *start && (words_name_launcher(start) || words_name_torchrun(start));
    return is_named && !is_job_file(words[0]) ? start : NULL;
}

int operand_apply_prefix(char *const *words, char *const *launcher, struct error *error)
{
    for (; words < launcher; words++) {
        size_t length = variable_name_length(*words);
        AUTO_FREE char *name = xstrndup(*words, length);
        if (length > 0 && (*words)[length] == '=')
            setenv(name, *words + length + 1, true);
        else if (!text_is_one_of(basename(*words), NAMES("env", "exec")))
            return fail(error, EXIT_USAGE,
                        "%.80s cannot come between dlaunch and %.80s\n"
                        "  put it first: %.80s dlaunch %.80s ...",
                        *words, *launcher, *words, *launcher);
    }
    return 0;
}

char *operand_as_program(const char *word, const char *workdir)
{
    if (is_job_file(word))
        return NULL;
    bool is_path = strchr(word, '/');
    if (!is_path && program_is_installed(word, getenv("PATH")))
        return xstrdup(word);
    /* Open MPI also looks for a bare name in the folder where the ranks start. */
    AUTO_FREE char *path = path_join(workdir ? workdir : ".", word);
    bool is_there = access(path, X_OK) == 0 && !path_is_folder(path);
    return is_there ? xasprintf("%s%s", is_path ? "" : "./", word) : NULL;
}

const char *command_find_launcher(char *const *words)
{
    for (int length; *words; words++)
        if (**words != '-' && (words_name_launcher(words) || dialect_invoked(words, &length)))
            return *words;
    return NULL;
}
