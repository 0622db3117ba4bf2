/* The variables from which a launcher takes its hosts when its command line names none. */
#pragma once

#include "launchers/launcher.h"

/* Whether `env` has such a variable, for any launcher. */
bool default_hosts_are_set(const struct strlist *env);

/* Adds the hosts that the bare launcher would use, if any, and names their variable. */
int default_hosts_read(const struct launcher *launcher, const struct strlist *env,
                       struct host_set *hosts, const char **variable, struct error *error);

/* For the launcher's copy of the environment, where they would compete with dlaunch's map. */
void default_hosts_hide(struct strlist *env);
