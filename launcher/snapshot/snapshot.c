#include "snapshot/snapshot.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "snapshot/code.h"
#include "snapshot/links.h"
#include "snapshot/mirror.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

static char *folder_above(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

/* A word such as --config=run.json names a file too. */
static void add_named(struct strlist *paths, const char *folder, const char *word)
{
    const char *equals = strchr(word, '=');
    strlist_add_owned(paths, path_join(folder, equals ? equals + 1 : word));
}

void snapshot_list_named(const struct job *job, struct strlist *paths)
{
    FOR_EACH (role, job->roles, job->role_count) {
        SCOPED(script) script = script_read(role->script ? role->script : "");
        strlist_extend(&script.words, role->args.items);
        strlist_extend(&script.words, job->launcher.line.items);
        SCOPED(strlist) words = {0};
        for (int i = 0; i < script.words.count; i++)
            add_named(&words, role->workdir, script.words.items[i]);
        for (int i = 0; i < words.count; i++)
            if (!path_is_folder(words.items[i]))
                strlist_add(paths, words.items[i]);
        strlist_add(paths, role->workdir);
    }
    STRLIST_ADD(paths, job->input);
}

static bool names_file_below(const char *folder, const struct strlist *named)
{
    for (int i = 0; i < named->count; i++) {
        AUTO_FREE char *real = realpath(named->items[i], NULL);
        if (real && path_below(folder, real) && !path_is_folder(real))
            return true;
    }
    return false;
}

char *snapshot_folder_of(const char *workdir, const char *job_file, const struct strlist *named)
{
    AUTO_FREE char *real = realpath(workdir, NULL);
    AUTO_FREE char *folder = job_file ? folder_above(job_file) : NULL;
    if (!real || !folder)
        return xstrdup(workdir);
    if (path_below(folder, real))
        return TAKE(folder);
    /* A job may run on a scratch disk, and name its program by a path. */
    AUTO_FREE char *of_work = git_find_root(real);
    AUTO_FREE char *of_job = git_find_root(folder);
    bool has_code_by_job = names_file_below(of_job ? of_job : folder, named) && !of_work &&
                           (of_job || !names_file_below(real, named));
    return has_code_by_job ? TAKE(folder) : xstrdup(workdir);
}

/* The last part of a path stays as it is, since a link there is copied under its own name. */
static struct strlist resolve_all(const struct strlist *paths)
{
    struct strlist resolved = {0};
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        bool is_folder = path_is_folder(path);
        AUTO_FREE char *above = folder_above(path);
        AUTO_FREE char *real = realpath(is_folder ? path : above, NULL);
        if (real)
            strlist_add_owned(&resolved,
                              is_folder ? TAKE(real) : path_join(real, strrchr(path, '/') + 1));
    }
    return resolved;
}

/* A folder that a job runs in must be a real one in the mirror. From a link, .. would lead to the
 * project itself. */
static int copy_code(const char *root, const struct strlist *files, const struct strlist *named,
                     const char *code, struct error *error)
{
    if (make_folders(code, error) < 0)
        return -1;
    for (int i = 0; i < files->count; i++) {
        AUTO_FREE char *from = path_join(root, files->items[i]);
        AUTO_FREE char *to = path_join(code, files->items[i]);
        if (mirror_copy_file(from, to, error) < 0)
            return -1;
    }
    for (int i = 0; i < named->count; i++) {
        const char *name = path_below(root, named->items[i]);
        AUTO_FREE char *folder =
            name && path_is_folder(named->items[i]) ? path_join(code, name) : NULL;
        if (folder && make_folders(folder, error) < 0)
            return -1;
    }
    return 0;
}

static int save_revision(const char *path, const char *root, struct error *error)
{
    struct revision revision = git_revision(root);
    AUTO_FREE char *file = path_join(path, "revision");
    AUTO_FREE char *text =
        xasprintf("%s %s\n", revision.is_clean ? "clean" : "changed", revision.commit);
    return file_replace(file, file_write_text, text, error);
}

static struct revision load_revision(const char *path)
{
    AUTO_FREE char *file = path_join(path, "revision");
    AUTO_FREE char *text = file_read_start(file);
    struct revision revision = {.is_clean = text && text_starts_with(text, "clean")};
    if (text)
        sscanf(text, "%*s %64s", revision.commit);
    return revision;
}

char *snapshot_take(const char *folder, const struct strlist *named, const char *output_dir,
                    const char *id, struct error *error)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    if (!real || strcmp(real, "/") == 0) {
        fail(error, EXIT_USAGE, "snapshot cannot copy the code in %s: %s", folder,
             real ? "run the job in a folder of its own" : strerror(errno));
        return NULL;
    }
    AUTO_FREE char *of_git = git_find_root(real);
    const char *root = of_git ? of_git : real;
    SCOPED(strlist) resolved = resolve_all(named);
    SCOPED(strlist) files = {0};
    AUTO_FREE char *logs = output_dir ? realpath(output_dir, NULL) : NULL;
    if (code_list(root, &resolved, logs, &files, error) < 0)
        return NULL;

    AUTO_FREE char *path = xasprintf("%s/" SNAPSHOT_STORE "/%s", root, id);
    AUTO_FREE char *code = path_join(path, "code");
    AUTO_FREE char *for_git = path_join(path, ".gitignore");
    /* The project's folders may be all that keeps its files from other users. */
    if (make_folders(path, error) == 0 && chmod(path, 0700) == 0 &&
        file_replace(for_git, file_write_text, "*\n", error) == 0 &&
        save_revision(path, root, error) == 0 &&
        copy_code(root, &files, &resolved, code, error) == 0)
        return TAKE(path);
    snapshot_remove(path);
    error_append(
        error,
        "\n  no job was started, since snapshot must write its copy in the project's folder");
    return NULL;
}

char *snapshot_take_for(const struct job *job, const char *job_file, const char *id,
                        struct error *error)
{
    SCOPED(strlist) named = {0};
    snapshot_list_named(job, &named);
    AUTO_FREE char *folder = snapshot_folder_of(job->roles->workdir, job_file, &named);
    return snapshot_take(folder, &named, job->output.dir, id, error);
}

/* A mirror that is left holds results, so only the code goes. git must still not see the rest. */
void snapshot_remove(const char *path)
{
    AUTO_FREE char *code = path_join(path, "code");
    AUTO_FREE char *revision = path_join(path, "revision");
    AUTO_FREE char *for_git = path_join(path, ".gitignore");
    AUTO_FREE char *store = folder_above(path);
    tree_remove(code);
    unlink(revision);
    if (unlink(for_git) == 0 && rmdir(path) < 0)
        file_replace(for_git, file_write_text, "*\n", &(struct error){0});
    rmdir(store);
}

/* The folder that stands for / in the paths of the mirror. */
static char *tree_of(const struct snapshot_run *run)
{
    return xstrndup(run->mirror, strlen(run->mirror) - strlen(run->root));
}

int snapshot_leave(const struct snapshot_run *run, struct error *error)
{
    if (!run->path)
        return 0;
    AUTO_FREE char *code = path_join(run->path, "code");
    AUTO_FREE char *tree = tree_of(run);
    AUTO_FREE char *mark = xasprintf("%s.began", tree);
    struct stat began = {0};
    stat(mark, &began);
    *error = (struct error){0};
    /* The last call has no code to compare with: nothing lies below a file. */
    if (links_settle(tree, began.st_mtim, error) < 0 ||
        mirror_take_down(run->mirror, code, run->root, began.st_mtim, error) < 0 ||
        mirror_take_down(tree, mark, "", began.st_mtim, error) < 0)
        return fail(error, EXIT_INTERNAL, "not all results could be moved to %s\n  %s", run->root,
                    error->text);
    unlink(mark);
    return 0;
}

/* For paths such as ../../data. A folder with very many entries, as /home may be, is left out. */
static void link_surroundings(const char *tree, const char *root, struct strlist *linked)
{
    enum { LEVELS = 3, MOST_ENTRIES = 2000 };
    AUTO_FREE char *copy = xstrdup(root);
    char *folder = copy;
    for (int level = 0; level < LEVELS && strcmp(folder = dirname(folder), "/") != 0; level++) {
        AUTO_FREE char *mirror = xasprintf("%s%s", tree, folder);
        mirror_link_neighbours(mirror, folder, level == 0 ? INT_MAX : MOST_ENTRIES, linked);
    }
}

/* The user's shell may know the project by a path that leads through a link. */
static char *find_alias(const char *root)
{
    AUTO_FREE char *current = get_current_dir_name();
    for (char *folder = current; folder && strlen(folder) > 1; folder = dirname(folder)) {
        AUTO_FREE char *real = realpath(folder, NULL);
        if (real && strcmp(real, root) == 0)
            return xstrdup(folder);
    }
    return NULL;
}

int snapshot_enter(struct snapshot_run *run, const char *path, const char *task,
                   struct error *error)
{
    AUTO_FREE char *code = path_join(path, "code");
    if (!path_is_folder(code))
        return fail(error, EXIT_INTERNAL, "the job's snapshot is gone from %s", path);
    AUTO_FREE char *store = folder_above(path);
    AUTO_FREE char *tree = xasprintf("%s/run%s%s", path, task ? "-" : "", task ? task : "");
    AUTO_FREE char *mark = xasprintf("%s.began", tree);
    *run =
        (struct snapshot_run){xstrdup(path), folder_above(store), .revision = load_revision(path)};
    run->mirror = xasprintf("%s%s", tree, run->root);
    run->alias = find_alias(run->root);
    SCOPED(strlist) linked = {0};
    /* The mark has the time by the file server's clock. */
    if (snapshot_leave(run, error) < 0 || file_replace(mark, file_write_text, "", error) < 0 ||
        mirror_build(run->mirror, code, run->root, &linked, error) < 0)
        return -1;
    link_surroundings(tree, run->root, &linked);
    return links_save(tree, &linked, error);
}

char *snapshot_of_submission(void)
{
    char *path = xstrdup_or_null(getenv(SNAPSHOT_VARIABLE));
    unsetenv(SNAPSHOT_VARIABLE);
    return path;
}

int snapshot_enter_for(struct snapshot_run *run, struct job *job, const char *job_file,
                       const char *id, const char *task, struct error *error)
{
    AUTO_FREE char *path = snapshot_of_submission();
    if (!job->snapshot || !id)
        return 0;
    if (!path)
        path = snapshot_take_for(job, job_file, id, error);
    if (!path || snapshot_enter(run, path, task, error) < 0)
        return -1;
    snapshot_redirect_job(run, job);
    snapshot_redirect_search_paths(run);
    return 0;
}

void snapshot_run_clear(struct snapshot_run *run)
{
    free(run->path);
    free(run->root);
    free(run->alias);
    free(run->mirror);
    *run = (struct snapshot_run){0};
}

static bool is_part_of_name(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("._-+@", letter)) || letter & 0x80;
}

/* Replaces `from` wherever a path in `*text` begins with it. */
static void replace_folder(char **text, const char *from, const char *to)
{
    if (!*text)
        return;
    SCOPED(buffer) changed = {0};
    size_t length = strlen(from);
    for (const char *at = *text; *at;) {
        bool is_match = strncmp(at, from, length) == 0 && !is_part_of_name(at[length]) &&
                        (at == *text || (!is_part_of_name(at[-1]) && at[-1] != '/')) &&
                        !text_starts_with(at + length, "/" SNAPSHOT_STORE);
        buffer_add(&changed, is_match ? to : at, is_match ? strlen(to) : 1);
        at += is_match ? length : 1;
    }
    replace_text(text, buffer_text(&changed));
}

static void redirect_text(const struct snapshot_run *run, char **text)
{
    if (run->alias)
        replace_folder(text, run->alias, run->root);
    replace_folder(text, run->root, run->mirror);
}

void snapshot_restore_paths(const struct snapshot_run *run, char **text)
{
    if (run && run->mirror)
        replace_folder(text, run->mirror, run->root);
}

static void redirect_list(const struct snapshot_run *run, struct strlist *list)
{
    for (int i = 0; i < list->count; i++)
        redirect_text(run, &list->items[i]);
}

/* The job may know the project by a path that leads through a link. */
static void redirect_path(const struct snapshot_run *run, char **path)
{
    AUTO_FREE char *real = *path ? realpath(*path, NULL) : NULL;
    const char *name = real ? path_below(run->root, real) : NULL;
    if (!name || path_below(SNAPSHOT_STORE, name))
        return;
    free(*path);
    *path = *name ? path_join(run->mirror, name) : xstrdup(run->mirror);
}

void snapshot_redirect_job(const struct snapshot_run *run, struct job *job)
{
    if (!run->mirror)
        return;
    FOR_EACH (role, job->roles, job->role_count) {
        redirect_path(run, &role->workdir);
        redirect_text(run, &role->script);
        redirect_list(run, &role->args);
        redirect_list(run, &role->env);
    }
    redirect_path(run, &job->input);
    redirect_list(run, &job->launcher.line);
    redirect_list(run, &job->setup);
    redirect_list(run, &job->host_setup);
    redirect_list(run, &job->host_cleanup);
    redirect_list(run, &job->wrap.with);
    redirect_list(run, &job->progress_files);
    if (job->container.image)
        strlist_add(&job->container.mounts, run->root);
}

void snapshot_redirect_search_paths(const struct snapshot_run *run)
{
    const char *const *names = NAMES("PATH", "PYTHONPATH", "LD_LIBRARY_PATH");
    for (; run->mirror && *names; names++) {
        AUTO_FREE char *value = xstrdup_or_null(getenv(*names));
        redirect_text(run, &value);
        if (value)
            setenv(*names, value, true);
    }
}
