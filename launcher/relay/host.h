/* What a relay finds out about its host, and does to it. */
#pragma once

#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "sharing/ledger.h"

/* A role's variables, as far as they are known without a rank. Their values may refer to the
 * variables in `own`, which may be NULL. The caller clears the list. */
struct strlist host_environment(const struct briefing *briefing, const struct role *role,
                                const struct strlist *own);

/* In a job with a container, the search paths in the job's `env` are meant for the image. This puts
 * the host's search paths back. */
void host_restore_paths(struct strlist *env, const struct briefing *briefing);

/* Readies this process to run something for the host as a whole: it enters the first role's folder
 * if that exists yet, and takes the job's umask. Returns that role's variables. */
struct strlist host_enter(const struct briefing *briefing, const struct strlist *own);
void host_enter_workdir(struct strlist *env, const struct briefing *briefing);

/* `control` is the connection to the front-end. The hardware is packed into `hardware`. */
void host_describe(struct host_report *host, struct buffer *hardware,
                   const struct briefing *briefing, int control);

/* On another host than dlaunch's: tells dlaunch what other jobs hold here. In the same moment, a
 * job that has yet to choose its seats claims the host provisionally, so that two cannot choose
 * alike. */
void host_report_claims(struct ledger *ledger, const struct briefing *briefing,
                        struct channel *front_end);

/* Holds what dlaunch has settled on, in place of that. */
void host_hold_claims(struct ledger *ledger, struct wire *message);

/* Kills what the ranks of this host have left, once a shim has died and cannot do so itself. They
 * are known by the variables that they inherited. */
void host_sweep_strays(const char *scratch);
