/* The relays of one launch: the way to talk to them, and what each has said of its host and ranks.
 * What happens there becomes the run's events. */
#pragma once

#include "probe/probed_job.h"
#include "run/run.h"
#include "sharing/claims.h"

struct host_link {
    struct host_links *links;
    struct channel *channel; /* NULL once closed */
    struct host_report report;
    char *front_end_address; /* by which it reached us; NULL for this host */
    int kind;                /* index into the kinds of hardware; -1 without any */
    hwloc_bitmap_t cpus;     /* the union of its shims' */
    int *ranks;              /* in the order that they checked in */
    int rank_count;
    bool is_clean;        /* nothing of host_setup or host_cleanup is running there any more */
    uint64_t files;       /* its latest fingerprint of the job's progress_files */
    struct claims others; /* what other jobs held there when the relay began */
    int machine;          /* index into the inventory, once the placement is checked */
};

struct check_in {
    struct host_link *host; /* NULL until the rank has reported */
    char *cpus;

    bool is_bound; /* by the launcher */
    int port;
    int threads; /* its OMP_NUM_THREADS once it is ready, or 0 */
};

struct host_links {
    struct run *run;
    struct inventory *inventory;
    struct host_link **hosts;
    int host_count;
    struct keepalive **keepalives;
    int keepalive_count;
    struct check_in *ranks;
    int rank_count;
    struct hardware_kind {
        uint64_t hash;
        const struct hardware *hardware; /* the inventory's; NULL while awaited */
    } * kinds;
    int kind_count;
    int master_port;
    char *master_addr;        /* the user's, or NULL */
    struct probed_job probed; /* what the shims of a launcher's own line have seen */
    int last_outputs[2]; /* kept so far: of ranks that ended by themselves, and of stopped ones */
};

/* Call it after EVENT_LAUNCH_BEGAN. */
void host_links_init(struct host_links *links, struct run *run, struct inventory *inventory);
void host_links_clear(struct host_links *links);

/* Takes over a new relay's control connection. */
struct host_link *host_links_add(struct host_links *links, int fd);

/* Takes over a relay's keepalive connection, whose failure is the loss of its host. */
void host_links_add_keepalive(struct host_links *links, int fd);

/* Prints what the hosts warn of, each text once in a run. */
void host_links_show_warnings(const struct host_links *links);

/* Adds the claims that the hosts have reported, under the job's names for those hosts. */
void host_links_list_claims(const struct host_links *links, struct claims *claims);

/* Has each other host hold its part of `claims`, which has one for each node of the layout. */
void host_links_send_claims(const struct host_links *links, const struct layout *layout,
                            const struct claims *claims);

void host_links_tell_all(struct host_links *links, enum message_type type, int value);

/* Hangs up on every host, or on those with ranks that have not gone. */
void host_links_drop(struct host_links *links, bool only_stragglers);
