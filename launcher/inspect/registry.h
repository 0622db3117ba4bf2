/* This user's jobs, running and recent: files in $XDG_STATE_HOME/dlaunch/jobs, which only their
 * owner can read. Each run has one, with the way in and the secret for as long as it lasts. So has
 * each submission to a batch system, which may come to several runs: jobs.h puts those together. */
#pragma once

#include <jansson.h>
#include <time.h>

#include "protocol/handshake.h"
#include "util/error.h"

/* The live ones come first. */
enum job_state {
    JOB_RUNNING,
    JOB_SETTING_UP,
    JOB_PENDING,
    JOB_CLOSING, /* a submission whose round the scheduler is ending */
    JOB_UNREACHABLE,
    JOB_KILLED,
    JOB_ENDED,
    JOB_DEQUEUED, /* a submission that the scheduler no longer has */
};

/* Owns its texts, of which only the first three are always set. */
struct job_entry {
    char *id, *name;
    char *host; /* where dlaunch runs, or where the job was submitted */
    char *scheduler_id;
    char *logs; /* the folder */
    int ranks, hosts;
    int most_ranks;    /* of any try; 0 until programs have started, while `ranks` may be a guess */
    long long network; /* see registry_network() */
    double began;      /* seconds since 1970 */
    double ended;      /* 0 until then */
    int exit_code;     /* -1 if dlaunch was killed */
    char *cause;
    struct secret secret;
    struct strlist addresses;
    int port; /* 0 if it is not open to the network */

    /* Of a run. */
    char *origin; /* the id of its submission, or else of its first round; or NULL */
    int round;
    bool setting_up; /* it takes signals, but answers no questions yet */
    bool nested;     /* a rank of another run started it, within the same job of the scheduler */
    bool warned;     /* that time was short */

    int variants; /* of a sweep; 0 for any other job */
    char *sweep;  /* of a variant: the id of its sweep; else NULL */

    /* Of a submission. */
    char *batch_system; /* NULL for a run */
    char *cluster;      /* see batch_queue_cluster() */
    char *output_stem;  /* with a scheduler's id and ".out", the batch system's file; or NULL */
    char *output_file;  /* in place of that, a file to which other jobs may append too; or NULL */
    long long output_start; /* the size of that file at the submission */
    bool output_is_whole; /* the stem's files get all that the ranks write, and no logs are kept */
    bool has_tasks;
    bool cancelled;

    /* Not in the file. An entry that has not ended counts as live until it has been asked. */
    enum job_state state;
    bool stands_for_task; /* an array's submission, narrowed to one task; never written */
    bool hidden;          /* another entry of the same job says more */
    double job_began;     /* the earliest `began` among the entries of its job */
};

static inline bool job_is_live(const struct job_entry *entry)
{
    return entry->state < JOB_KILLED;
}

/* The id that all the entries of one job share. */
static inline const char *job_key(const struct job_entry *entry)
{
    return entry->origin ? entry->origin : entry->id;
}

void job_entry_clear(struct job_entry *entry);

/* Seconds since 1970. */
double registry_now(void);

/* This process's network namespace. A container may have its host's name, but not its network. */
long long registry_network(void);

/* Returns whether it could: a job runs just as well without its file. */
bool registry_write(const struct job_entry *entry);

/* A run's report is kept for as long as its entry. `report` may be NULL, and so may the one that is
 * loaded. */
void registry_write_report(const char *id, json_t *report);
json_t *registry_load_report(const char *id);

/* For a variant that has ended: its sweep has the record, and thousands would crowd out the rest.
 */
void registry_remove(const struct job_entry *entry);

/* Whether a job that started now could be listed. */
bool registry_is_writable(void);

/* Whether the list is known to be on this host's own disk, where no server can hold up a write. */
bool registry_is_local(void);

/* Fills an empty entry, and returns whether there is one with that id. */
bool registry_load(struct job_entry *entry, const char *id);

/* Where a batch script notes the scheduler's answer when it has queued a submission again under a
 * new id. NULL without a home. The caller frees it. */
char *registry_new_id_file(const char *id);

/* Removes all but the latest files of jobs that have ended. */
void registry_prune(void);

struct registry {
    struct job_entry *entries; /* the latest first */
    int count;
};

void registry_read(struct registry *registry);
void registry_clear(struct registry *registry);
