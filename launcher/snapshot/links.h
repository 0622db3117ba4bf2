/* A mirror has links in place of the project's data. A job that renames or removes such a link
 * means the data, so the same is done to the data when the job has ended. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

/* Notes the paths that `tree` has links to. The link to /a/b is `tree`/a/b. */
int links_save(const char *tree, const struct strlist *linked, struct error *error);

/* Data whose link was renamed takes that link's place in `tree`. Data whose link is gone is moved
 * to a new folder beside `tree`, unless the job has put a file in place of a file. Links that the
 * job has made into `tree` are pointed at the real paths. */
int links_settle(const char *tree, struct error *error);

/* Whether `link` is a link to `target`. */
bool link_leads_to(const char *link, const char *target);
