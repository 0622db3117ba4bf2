#include "snapshot/code.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/git.h"
#include "util/file.h"
#include "util/text.h"

enum {
    FILE_LIMIT = 50000,
    SEARCH_LIMIT = 200000, /* entries that are looked at outside of git */
    SIZE_LIMIT_MIB = 2048,
    LARGEST_SOURCE_MIB = 16, /* a larger file is data, unless it is a program */
};

static const char *const *const libraries = NAMES("*.so", "*.so.[0-9]*", "*.jar");
static const char *const *const sources =
    NAMES("*.py", "*.pyx", "*.sh", "*.bash", "*.R", "*.r", "*.jl", "*.lua", "*.pl", "*.rb", "*.m",
          "*.tcl", "*.cu", "*.cl", "*.yaml", "*.yml", "*.toml", "*.ini", "*.cfg", "*.conf", "*.gin",
          "*.in", "*.inp", "*.nml");

/* Programs save their settings beside their results. A copy of those would turn the folder into one
 * whose new files reach the project only at the job's end. */
static const char *const *const folders_of_results =
    NAMES(".*", "__pycache__", "checkpoints", "lightning_logs", "logs", "mlruns", "multirun",
          "outputs", "results", "runs", "wandb");
static const char *const *const results = NAMES("*.csv", "*.tsv", "*.jsonl", "*.log", "*.out",
                                                "*.err", "*.ckpt", "*.pt", "*.pth", "*.h5");

const char *path_below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    if (strncmp(folder, path, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

/* Some file systems mark every file as executable. */
static bool is_program(const char *path)
{
    AUTO_FREE char *start = access(path, X_OK) == 0 ? file_read_start(path) : NULL;
    return text_matches_any(path, libraries) ||
           (start && (text_starts_with(start, "#!") || text_starts_with(start, "\177ELF")));
}

struct selection {
    const char *root, *left_out;
    struct strlist *files;
};

static bool is_link_within(const char *root, const char *path)
{
    char first;
    AUTO_FREE char *real = realpath(path, NULL);
    return readlink(path, &first, 1) == 1 && first != '/' && real && path_below(root, real);
}

/* A link to a file in the project is copied as that file, or an edit would get through it. */
static void consider(const struct selection *selection, const char *name, bool is_wanted)
{
    AUTO_FREE char *path = path_join(selection->root, name);
    struct stat status;
    bool is_left_out = !is_wanted && selection->left_out && path_below(selection->left_out, path);
    if (path_below(SNAPSHOT_STORE, name) || is_left_out || stat(path, &status) < 0)
        return;
    if (S_ISDIR(status.st_mode) && is_link_within(selection->root, path))
        strlist_add(selection->files, name);
    if (!S_ISREG(status.st_mode))
        return;
    bool is_small = status.st_size <= (off_t)LARGEST_SOURCE_MIB << 20;
    if ((is_small && (is_wanted || text_matches_any(path, sources))) || is_program(path))
        strlist_add(selection->files, name);
}

/* An environment holds installed packages, which also know their own place. */
static bool is_environment(const char *folder)
{
    AUTO_FREE char *of_python = path_join(folder, "pyvenv.cfg");
    AUTO_FREE char *of_conda = path_join(folder, "conda-meta");
    return access(of_python, F_OK) == 0 || access(of_conda, F_OK) == 0;
}

static bool holds_no_code(const char *folder)
{
    return text_matches_any(basename(folder), folders_of_results) || is_environment(folder);
}

static int search_folders(const struct selection *selection, struct error *error)
{
    FTS *walk = fts_open((char *[]){(char *)selection->root, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    int seen = 0;
    for (FTSENT *entry; walk && seen <= SEARCH_LIMIT && (entry = fts_read(walk)); seen++) {
        if (entry->fts_level == 0)
            continue;
        bool is_left_out = selection->left_out && path_below(selection->left_out, entry->fts_path);
        if (entry->fts_info == FTS_D && (is_left_out || holds_no_code(entry->fts_path)))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            consider(selection, path_below(selection->root, entry->fts_path), false);
    }
    if (walk)
        fts_close(walk);
    if (seen <= SEARCH_LIMIT)
        return 0;
    return fail(error, EXIT_USAGE,
                "snapshot has found more than %d files in %s, and cannot tell the code from the "
                "rest\n  make it a git repository, and list the data in .gitignore",
                SEARCH_LIMIT, selection->root);
}

static bool is_in_folder(const char *root, const char *name, bool (*is_such)(const char *folder))
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *folder = xasprintf("%s/%.*s", root, (int)(slash - name), name);
        if (is_such(folder))
            return true;
    }
    return false;
}

static bool ask_git(const struct selection *selection)
{
    AUTO_FREE char *mark = path_join(selection->root, ".git");
    SCOPED(strlist) tracked = {0};
    SCOPED(strlist) untracked = {0};
    if (access(mark, F_OK) < 0 || !git_list_tracked(selection->root, &tracked) ||
        !git_list_untracked(selection->root, &untracked))
        return false;
    for (int i = 0; i < tracked.count; i++)
        consider(selection, tracked.items[i], true);
    for (int i = 0; i < untracked.count; i++)
        if (!is_in_folder(selection->root, untracked.items[i], holds_no_code))
            consider(selection, untracked.items[i], false);
    return true;
}

static int check_size(const char *root, const struct strlist *files, struct error *error)
{
    off_t size = 0;
    for (int i = 0; i < files->count; i++) {
        AUTO_FREE char *path = path_join(root, files->items[i]);
        struct stat status;
        size += stat(path, &status) == 0 ? status.st_size : 0;
    }
    if (files->count <= FILE_LIMIT && size <= (off_t)SIZE_LIMIT_MIB << 20)
        return 0;
    return fail(error, EXIT_USAGE,
                "the code in %s is %d files of %lld MiB, and a snapshot holds at most %d files and "
                "%d MiB\n  keep data out of git, and list it in .gitignore",
                root, files->count, (long long)(size >> 20), FILE_LIMIT, SIZE_LIMIT_MIB);
}

int code_list(const char *root, const struct strlist *named, const char *left_out,
              struct strlist *files, struct error *error)
{
    SCOPED(strlist) found = {0};
    bool leaves_out_all = left_out && path_below(left_out, root);
    struct selection selection = {root, leaves_out_all ? NULL : left_out, &found};
    if (!ask_git(&selection) && search_folders(&selection, error) < 0)
        return -1;
    for (int i = 0; i < named->count; i++) {
        const char *name = path_below(root, named->items[i]);
        if (name && *name && !text_matches_any(name, results) &&
            !is_in_folder(root, name, is_environment))
            consider(&selection, name, true);
    }
    strlist_sort(&found, strcmp);
    for (int i = 0; i < found.count; i++)
        if (i == 0 || strcmp(found.items[i], found.items[i - 1]) != 0)
            strlist_add(files, found.items[i]);
    return check_size(root, files, error);
}
