/* A validated job: what the defaults, the job file and the command line ask for together.
 * Paths are absolute, times are seconds, and 0 or NULL means "not stated" unless noted. */
#pragma once

#include <stdint.h>

#include "spec/explicit.h"
#include "spec/policy.h"
#include "util/strlist.h"

/* cpus_per_rank: divide the mapped object equally. */
enum { CPUS_AUTO = -1 };

/* One program of a job. What the role does not state is already filled in from the job. */
struct role {
    char *name;          /* "default" in a job without roles */
    char *script;        /* the command as shell syntax; NULL if it was given as a list */
    struct strlist args; /* the list; or, with a script, words to append to it as text */
    char *workdir;       /* always set */
    struct strlist env;  /* NAME=VALUE, with ${NAME} not yet expanded */
    int ranks;           /* 0 only in a job without roles */
    int cpus_per_rank;   /* or CPUS_AUTO */
    int gpus_per_rank;
    bool daemon;
    int ranks_per_node;    /* the most of its ranks on one host */
    struct host_set hosts; /* those of the job's that it keeps to */
};

/* Whether it states either of the last two. */
bool role_is_confined(const struct role *role);

/* The most ranks that the role has on one of its own hosts; 0 if it does not say. */
int role_ranks_on(const struct role *role, const struct host *host);

struct launcher_spec {
    char *name; /* "auto", a flavour, or a program's name or path; always set */
    struct strlist args;
    struct strlist line; /* from the launcher's name on; empty unless the job is such a line */
    char *shim;
    bool allow_mismatch;       /* run although the command is linked to another flavour's MPI */
    bool keeps_going;          /* no key: the line asks that a rank's failure stop no other rank */
    const char *export_target; /* no key: what `export --to` names, such as "openmpi5"; or NULL */
};

struct placement {
    enum { ENGINE_DLAUNCH, ENGINE_LAUNCHER } engine;
    struct map_policy map_by;
    struct rank_policy rank_by;
    struct bind_policy bind_to;
    enum { GPU_MASK_NODE, GPU_MASK_RANK, GPU_MASK_LOCAL_RANK } gpu_mask;
    bool oversubscribe;
    bool bind_memory;
    enum { OMP_THREADS_AUTO, OMP_THREADS_INHERIT } omp_threads;
    char *omp_places;    /* a value for OMP_PLACES */
    char *omp_proc_bind; /* a value for OMP_PROC_BIND */
    char *layout;        /* a layout file to replay */
    struct rank_table per_rank;
    struct strlist lists[RESOURCE_COUNT]; /* what each local rank gets, unless its row says */
    char *reserved_cpus;
};

/* Whether the table or a list says what the ranks get, so that no policy does. */
bool placement_states_cpus(const struct placement *placement);
bool placement_states_gpus(const struct placement *placement);

/* How many ranks a host can have by the lists of CPUs and GPUs; 0 when there is no list. */
int stated_list_length(const struct placement *placement);

/* Whether a list that has run out starts over. */
bool stated_lists_repeat(const struct placement *placement);

/* Whether the launcher places the ranks: a layout to replay overrides the engine. */
bool placement_is_native(const struct placement *placement);

struct port_range {
    int first, last;
};

struct network_spec {
    char *interface; /* a name or a subnet */
    int master_port;
    struct port_range port_range;
    bool hold_ports;
};

struct output_spec {
    bool tag;
    bool merge;
    bool timestamps;
    enum { BUFFERING_LINE, BUFFERING_BLOCK } buffering;
    char *dir;
    char *file;
    const char *label; /* no key: what a sweep puts before each line; or NULL */
    char *ranks;       /* those shown, as in "0,4-7"; "" for none and NULL for all */
};

/* Besides a rank's number. */
enum { STDIN_ALL = -1, STDIN_NONE = -2 };

struct wrap_spec {
    char *ranks;         /* as in output_spec */
    struct strlist with; /* put before the command, with ${RANK} not yet expanded */
};

enum limit_kind { LIMIT_STACK, LIMIT_OPEN_FILES, LIMIT_LOCKED_MEMORY, LIMIT_CORE, LIMIT_COUNT };

#define LIMIT_UNLIMITED UINT64_MAX

struct limit_spec {
    bool stated;
    uint64_t value; /* bytes or a count, or LIMIT_UNLIMITED */
};

struct container_spec {
    char *image;           /* an absolute path, or a name such as docker://x; NULL for none */
    char *runtime;         /* "auto", or a name or path; always set */
    struct strlist mounts; /* SOURCE[:TARGET[:OPTIONS]], with SOURCE absolute */
    struct strlist args;
};

struct health_check_spec {
    char *command; /* shell syntax */
    double timeout;
};

enum restart_cause {
    RESTART_ON_EXIT = 1 << 0, /* with any code */
    RESTART_ON_SIGNAL = 1 << 1,
    RESTART_ON_HOST = 1 << 2,
    RESTART_ON_LAUNCHER = 1 << 3,
    RESTART_ON_STALL = 1 << 4,
    RESTART_ON_ALL = (1 << 5) - 1,
};

struct restart_spec {
    unsigned causes;
    bool codes[256]; /* exit codes that restart, even without RESTART_ON_EXIT */
};

struct batch_spec {
    char *system;
    char *queue;
    char *account;
    char *output;
    double time;
    uint64_t memory; /* bytes on each host */
    struct strlist setup;
    int warn_signal;
    double warn_before;
    bool requeue;
    int max_rounds;
    int nodes;   /* for a whole sweep */
    bool derive; /* the request for hosts, CPUs and GPUs from the job's counts */
    struct strlist extra;
};

struct job {
    char *name;                   /* always set */
    bool is_named_after_launcher; /* only until the program of its line is known */
    struct role *roles;           /* at least one, in rank order */
    int role_count;
    int ranks; /* with roles, their sum */
    int ranks_per_node;
    int nodes;
    int min_nodes;
    int spares;
    struct host_set hosts; /* from `hosts` or `hostfile` */
    bool mpi;              /* false when the programs are said to use no MPI */
    struct launcher_spec launcher;
    struct placement placement;
    struct strlist forward_env; /* shell patterns: `all` is "*", and `none` is empty */
    struct strlist frameworks;
    bool frameworks_stated; /* false when they are the default ones */
    struct strlist setup;   /* these three are lines of bash, blank ones included */
    struct strlist host_setup;
    struct strlist host_cleanup;
    struct strlist setup_shell; /* if there is one, `setup` is a script for it */
    struct strlist setup_args;
    struct strlist setup_exports; /* no key: the names of the variables that `setup` has set */
    struct limit_spec limits[LIMIT_COUNT];
    struct container_spec container;
    struct network_spec network;
    struct output_spec output;
    int stdin_rank;    /* or STDIN_ALL or STDIN_NONE */
    bool stdin_stated; /* by the job itself, and not by the defaults */
    char *input;
    bool attach;
    bool report;
    struct wrap_spec wrap;
    struct strlist progress_files;
    double timeout; /* times are always set; a limit may be NEVER */
    double stall_timeout;
    double start_timeout;
    double host_timeout;
    double host_setup_timeout;
    double grace;
    int restarts;
    struct restart_spec restart_on;
    double restart_renewal;
    struct health_check_spec health_check;
    struct batch_spec batch;

    int at_once; /* the most variants of a sweep that run together */
    char *result;
    bool snapshot;
    bool is_variant;             /* no key: it is one of a sweep's, which may run it again */
    struct strlist source_files; /* the files that the job was made from; not a key */
};

void job_destroy(struct job *job);
DEFINE_AUTO(job)

bool job_uses_gpus(const struct job *job);

/* Whether it is a launcher's own line. It then has no hosts, no count of ranks and no command. */
bool job_is_line(const struct job *job);

/* Whether it says which hosts take which ranks: by placement.per_rank, or in a role. */
bool job_confines_ranks(const struct job *job);

/* Whether the job or its launcher says exactly which CPUs or GPUs the ranks get, so that dlaunch
 * cannot move them out of another job's way. */
bool job_keeps_its_seats(const struct job *job);

/* The role that `rank` plays, among `count` roles in rank order. */
const struct role *role_of_rank(const struct role *roles, int count, int rank);
void role_clear(struct role *role);

/* A job file that loads as this job, wherever it is and whatever the defaults are, but for `batch`.
 * The caller frees it. */
char *job_to_yaml(const struct job *job, struct error *error);

/* Adds the name of each key that differs from its built-in default, but for the keys of roles. */
void job_list_stated_keys(const struct job *job, struct strlist *names);
