/* A mirror has links in place of the project's data. A file gets a hard link if it can, which a job
 * cannot tell from the file. All else gets a symbolic link, which a job may rename or replace as if
 * it were the data. */
#pragma once

#include <time.h>

#include "util/error.h"
#include "util/strlist.h"

/* Makes `link`, unless something is there, and notes it in `made`. */
void link_make(const char *link, const char *target, bool may_be_hard, struct strlist *made);

/* Keeps those notes beside `tree`, in which the link to /a/b is `tree`/a/b. */
int links_save(const char *tree, const struct strlist *made, struct error *error);

/* Before the results leave `tree`: does to the data what the job has done to the symbolic links, so
 * that no result overwrites data that the job has meant to keep. It removes no data, since a link
 * can go missing in ways that the data would not have. */
int links_settle(const char *tree, struct timespec began, struct error *error);

/* Whether `link` is a symbolic link to `target`. */
bool link_leads_to(const char *link, const char *target);

bool time_is_later(struct timespec a, struct timespec b);
