#include "snapshot/git.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/buffer.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

/* A job must not wait long for a note in its summary, but a snapshot needs its list of files. */
static const double REVISION_TIME_LIMIT = 5, LIST_TIME_LIMIT = 120;

char *git_find_root(const char *folder)
{
    AUTO_FREE char *copy = xstrdup(folder);
    for (char *root = copy; strcmp(root, "/") != 0 && *root == '/'; root = dirname(root)) {
        AUTO_FREE char *mark = path_join(root, ".git");
        if (access(mark, F_OK) == 0)
            return xstrdup(root);
    }
    return NULL;
}

static bool ask(const char *folder, const char *const *question, double seconds,
                struct buffer *answer)
{
    /* Without the first option, git would get in the way of the user's own git. */
    SCOPED(strlist) argv = {0};
    STRLIST_ADD(&argv, "git", "--no-optional-locks", "-C", folder);
    strlist_extend(&argv, (char *const *)question);
    SCOPED(buffer) complaints = {0};
    struct program_call call = {
        .argv = argv.items, .time_limit = seconds, .out = answer, .err = &complaints};
    return program_run(&call, &(struct error){0}) == 0;
}

struct revision git_revision(const char *folder)
{
    struct revision revision = {0};
    AUTO_FREE char *root = git_find_root(folder);
    SCOPED(buffer) status = {0};
    if (!root || !ask(root, NAMES("status", "--porcelain=v2", "--branch", "--untracked-files=no"),
                      REVISION_TIME_LIMIT, &status))
        return revision;
    const char *commit = text_after(buffer_text(&status), "# branch.oid");
    if (commit)
        snprintf(revision.commit, sizeof(revision.commit), "%.*s",
                 (int)strspn(commit, "0123456789abcdef"), commit);
    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&status), "\n");
    revision.is_clean = true;
    for (int i = 0; i < lines.count; i++)
        revision.is_clean &= lines.items[i][0] == '#';
    return revision;
}

static bool list(const char *root, const char *const *question, struct strlist *files)
{
    SCOPED(buffer) names = {0};
    if (!ask(root, question, LIST_TIME_LIMIT, &names))
        return false;
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
        strlist_add(files, names.data + at);
    return true;
}

bool git_list_tracked(const char *root, struct strlist *files)
{
    return list(root, NAMES("ls-files", "-z", "--recurse-submodules"), files);
}

bool git_list_untracked(const char *root, struct strlist *files)
{
    return list(root, NAMES("ls-files", "-z", "--others", "--exclude-standard"), files);
}
