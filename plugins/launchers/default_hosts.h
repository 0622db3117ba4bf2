/* The settings from which a launcher takes its hosts when its command line names none: variables,
 * and for Open MPI also options and files. `args` is the job's launcher.args. */
#pragma once

#include "launchers/launcher.h"

/* Names such a setting, for any launcher, or returns NULL. The caller frees the name. The site's
 * files count only with the path of the `program` that they were installed with. */
char *default_hosts_find_any(const char *program, const struct strlist *args,
                             const struct strlist *env);

/* Adds the hosts that the bare launcher would use, if any, and names their setting; the caller
 * frees that name. A launcher that is not installed has no path, and may have no version. */
int default_hosts_read(const struct launcher *launcher, const struct strlist *args,
                       const struct strlist *env, struct host_set *hosts, char **origin,
                       struct error *error);

/* For the launcher's copy of the environment, where they would compete with dlaunch's map. */
void default_hosts_hide(struct strlist *env);
