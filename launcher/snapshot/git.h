/* What git knows of the folder that a job runs in. Without git or a repository, it knows nothing.
 */
#pragma once

#include "util/strlist.h"

struct revision {
    char commit[65]; /* "" if unknown */
    bool is_clean;   /* no tracked file differs from that commit */
};

struct revision git_revision(const char *folder);

/* The top of the work tree around `folder`, or NULL. The caller frees it. */
char *git_find_root(const char *folder);

/* Adds the paths below `root` of the files that git tracks. Returns whether git has answered. */
bool git_list_tracked(const char *root, struct strlist *files);

/* The same for the other files. A folder that git ignores is left out with all that is in it. */
bool git_list_untracked(const char *root, struct strlist *files);
