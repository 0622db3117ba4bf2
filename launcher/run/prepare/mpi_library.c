#include "run/prepare/mpi_library.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "environment/variables.h"
#include "util/env.h"
#include "util/file.h"
#include "util/linkage.h"
#include "util/program.h"

/* A long tail of words is data, and each program that is examined costs a run of the loader. */
enum { WORD_LIMIT = 512, PROGRAM_LIMIT = 16, DEPTH_LIMIT = 3 };
static const double PYTHON_TIME_LIMIT = 10;

struct search {
    struct mpi_library *library;
    struct strlist env;
    struct strlist programs; /* those examined so far */
    int word_count;
    char *folder; /* where the last `cd` leads */
    char *python; /* the last interpreter named */
    bool names_mpi4py;
    unsigned calls;
};

static void search_clear(struct search *search)
{
    strlist_clear(&search->env);
    strlist_clear(&search->programs);
    free(search->folder);
    free(search->python);
}

static void examine_linkage(struct search *search, const char *file, bool guessed)
{
    SCOPED(strlist) files = {0};
    linkage_list_libraries(file, search->env.items, &files);
    if (mpi_library_recognise(search->library, &files))
        search->library->guessed = guessed;
}

static void examine_python(struct search *search, const char *text)
{
    if (!strstr(text, "import mpi4py") && !strstr(text, "from mpi4py") &&
        !text_starts_with(text, "mpi4py"))
        return;
    search->names_mpi4py = true;
    search->calls |= mpi_calls_of_python(text);
}

static void examine_words(struct search *search, const struct strlist *words, int depth);

static void examine_shell_syntax(struct search *search, const char *text, int depth)
{
    SCOPED(script) script = script_read(text);
    examine_words(search, &script.words, depth);
}

static void examine_script(struct search *search, const char *path, int depth)
{
    AUTO_FREE char *text = file_read_start(path);
    if (!text)
        return;
    AUTO_FREE char *shebang =
        text_starts_with(text, "#!") ? xstrndup(text + 2, strcspn(text + 2, "\r\n")) : xstrdup("");
    if (fnmatch("*.py", path, 0) == 0 || strstr(shebang, "python")) {
        examine_python(search, text);
        if (!search->python)
            examine_shell_syntax(search, shebang, depth);
    } else if (fnmatch("*.sh", path, 0) == 0 || strstr(shebang, "sh")) {
        examine_shell_syntax(search, text, depth);
    }
}

static void examine_word(struct search *search, const char *word, int depth)
{
    AUTO_FREE char *file = path_join(search->folder, word);
    AUTO_FREE char *program =
        program_find(strchr(word, '/') ? file : word, env_get(&search->env, "PATH"));
    if (program && text_starts_with(basename(program), "python"))
        replace_text(&search->python, program);
    if (program && strlist_find(&search->programs, program) >= 0)
        return;
    /* The command's own words are always worth the loader's time. */
    if (program && (depth == 0 || search->programs.count < PROGRAM_LIMIT)) {
        strlist_add(&search->programs, program);
        examine_linkage(search, program, depth > 0);
        if (search->library->kind)
            search->calls |= mpi_calls_of_program(program);
    }
    if (depth < DEPTH_LIMIT && !search->library->kind)
        examine_script(search, program ? program : file, depth + 1);
}

static void examine_words(struct search *search, const struct strlist *words, int depth)
{
    for (int i = 0; i < words->count && !search->library->kind; i++) {
        const char *word = words->items[i];
        const char *before = i > 0 ? words->items[i - 1] : "";
        if (++search->word_count > WORD_LIMIT)
            return;
        AUTO_FREE char *folder = strcmp(before, "cd") == 0 ? path_join(search->folder, word) : NULL;
        examine_python(search, word);
        /* What follows is most likely an inner job's program, which has a launcher of its own. */
        if (depth == 0 && strcmp(basename(word), "dlaunch") == 0)
            depth = 1;
        if (folder && access(folder, X_OK) == 0) {
            free(search->folder);
            search->folder = TAKE(folder);
        } else if (strcmp(before, "-c") == 0 && strpbrk(word, " \n") && depth < DEPTH_LIMIT) {
            examine_shell_syntax(search, word, depth + 1);
        } else {
            examine_word(search, word, depth);
        }
    }
}

/* Asks where the package is, without importing it. A wheel has a module for each kind of MPI, and
 * so tells nothing. */
static void examine_mpi4py(struct search *search)
{
    static char question[] = "import importlib.util as u; print(u.find_spec('mpi4py').origin)";
    SCOPED(buffer) origin = {0};
    SCOPED(buffer) complaints = {0};
    struct program_call call = {.argv = (char *[]){search->python, "-c", question, NULL},
                                .env = search->env.items,
                                .time_limit = PYTHON_TIME_LIMIT,
                                .out = &origin,
                                .err = &complaints};
    if (program_run(&call, &(struct error){0}) != 0)
        return;
    const char *path = buffer_text(&origin);
    AUTO_FREE char *pattern = xasprintf("%.*sMPI.*so", (int)(basename(path) - path), path);
    glob_t modules;
    if (glob(pattern, 0, NULL, &modules) == 0 && modules.gl_pathc == 1)
        examine_linkage(search, modules.gl_pathv[0], true);
    globfree(&modules);
}

static void find_for_role(struct mpi_library *library, const struct role *role,
                          const struct strlist *line, const struct strlist *env)
{
    *library = (struct mpi_library){0};
    SCOPED(search) search = {library, strlist_copy(env->items), .folder = xstrdup(role->workdir)};
    variables_add_guess(&search.env, &role->env);

    SCOPED(script) script = script_read(role->script ? role->script : "");
    strlist_extend(&script.words, role->args.items);
    strlist_extend(&script.words, line->count > 0 ? line->items + 1 : NULL);
    examine_words(&search, &script.words, 0);
    if (!library->kind && search.names_mpi4py && search.python)
        examine_mpi4py(&search);
    library->calls = search.calls;
}

int mpi_library_of_job(struct mpi_library *library, const struct job *job,
                       const struct strlist *env, struct error *error)
{
    for (int i = 0; job->mpi && i < job->role_count; i++) {
        SCOPED(mpi_library) found;
        find_for_role(&found, &job->roles[i], &job->launcher.line, env);
        /* An image has libraries of its own, though most likely of the same family. */
        if (job->container.image) {
            found.guessed = true;
            found.major = 0;
        }
        library->calls = found.calls |= library->calls;
        if (!found.kind)
            continue;
        if (!library->kind || (library->guessed && !found.guessed)) {
            mpi_library_clear(library);
            *library = found;
            found.path = NULL;
        } else if (!found.guessed && found.kind != library->kind && !job->launcher.allow_mismatch) {
            return fail(error, EXIT_USAGE,
                        "role %s is linked to %s, but an earlier role to %s\n"
                        "  the roles share one MPI_COMM_WORLD: build them with one MPI",
                        job->roles[i].name, found.kind->title, library->kind->title);
        }
    }
    return 0;
}
