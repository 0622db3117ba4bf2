/* Hosts and their slots, as a job or an allocation states them. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

enum { SLOT_LIMIT = 1 << 24 };

struct host {
    char *name;
    int slots;         /* 0 when unstated */
    int granted_cpus;  /* what an allocation grants here; 0 when unknown */
    int cpus_per_slot; /* what it was asked for; a bound on the share that `auto` gives, or 0 */
    bool is_whole;     /* an allocation grants all of it, so only its hardware sets a limit */
};

/* `{0}` is empty. Each host is in it once, in the order first named. */
struct host_set {
    struct host *items;
    int count;
};

void host_set_clear(struct host_set *hosts);

/* Appends a host that is not in the set yet. */
struct host *host_set_add(struct host_set *hosts, const char *name, int slots);

/* The same for a host with all that is known of it. */
struct host *host_set_add_copy(struct host_set *hosts, const struct host *model);

/* The index of a host, or -1. The search begins at `start`, so a walk in order is quick. */
int host_set_find(const struct host_set *hosts, const char *name, int start);

/* The N of +nN, or -1 for a name. */
int host_position(const char *name);

/* For `nolocal`: removes the host that this process runs on, and fails if none is left. */
int host_set_leave_out_local(struct host_set *hosts, struct error *error);

/* The names of the first `count` hosts, or of all if there are fewer. */
struct strlist host_set_names(const struct host_set *hosts, int count);

/* What host_set_parse() reads as these hosts. The caller frees it. */
char *host_set_format(const struct host_set *hosts);

/* Refuses a name that ssh or a launcher could take for an option or for shell syntax. */
int host_name_check(const char *name, struct error *error);

/* With or without a zone, as in fe80::1%eth0. */
bool host_is_ipv6_address(const char *name);
