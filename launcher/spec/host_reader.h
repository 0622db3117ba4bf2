/* Reads lists of hosts and hostfiles. */
#pragma once

#include "spec/explicit.h"
#include "spec/source.h"

enum { HOSTFILE_SIZE_LIMIT = 32 << 20 };

/* These three add to the set, and sum the slots of a host that is named again. Once some host is
 * repeated without a count, every name without a count stands for one slot. */

/* "a:4,b:4", "gpu[01-02]:4" or "[fd00::1]:4". */
int host_set_parse(struct host_set *hosts, const char *text, struct error *error);

/* A hostfile in Open MPI's form, in MPICH's, or with one line a slot. */
int host_set_read(struct host_set *hosts, const char *path, struct error *error);
int host_set_read_source(struct host_set *hosts, const struct source *hostfile,
                         struct error *error);

/* A choice among a job's hosts: as host_set_parse(), but it also takes their positions, as +n0. */
int host_set_parse_choice(struct host_set *hosts, const char *text, struct error *error);

/* Gathers the hosts that are mentioned into a set, each of them once. */
struct host_tally {
    struct host_set *hosts;
    struct mention_count *counts; /* one for each host */
    int host_count;
    struct json_t *indices; /* of the hosts, by name in lower case */
    int mentions;
    size_t mentioned_bytes;
    bool takes_positions;     /* such as +n0, besides names */
    struct rank_table *table; /* if there is one, each mention is a row of it */
};

/* Clearing the tally leaves the set as it is. */
struct host_tally host_tally_start(struct host_set *hosts);
struct host_tally host_tally_for_table(struct rank_table *table);
void host_tally_clear(struct host_tally *tally);

/* `slots` is 0 for a bare mention: one without a count. */
int host_tally_mention(struct host_tally *tally, const char *name, int slots, struct error *error);

/* These add every mention in a list, or in a hostfile. */
int host_tally_add_list(struct host_tally *tally, const char *list, int slots, struct error *error);
int host_tally_add_file(struct host_tally *tally, const struct source *hostfile,
                        struct error *error);
