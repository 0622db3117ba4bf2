/* A scheduler plugin knows one batch system or platform: what it has granted to the job around this
 * process, and what its variables mean. It reads variables and files, and asks a server only
 * about what those leave out. */
#pragma once

#include <stdint.h>

#include "spec/hosts.h"
#include "util/strlist.h"

struct allocation {
    const struct scheduler *scheduler; /* NULL outside of an allocation */
    struct host_set hosts;             /* all of them, in the scheduler's order */
    int cpus_per_rank;                 /* what was requested for each slot; 0 when unstated */
    int *granted_gpus;                 /* on each of `hosts`; NULL when unknown, or if none */
    bool names_only_hosts; /* the request gives no number of ranks or CPUs, so slots say nothing */
    bool gpus_may_be_shares;                  /* a site may count one GPU as several of those */
    uint64_t memory_per_host, memory_per_cpu; /* the request in bytes; at most one is not 0 */
    int other_components;                     /* of a heterogeneous job, whose hosts are left out */
    struct strlist launcher_env; /* variables that make a launcher's steps see them all */
    bool is_in_rank;             /* a rank of another dlaunch has started this process */
    /* Set where this process is one of several copies, and not the first: how to start just one. */
    const char *copy_advice;
    const char
        *unasked_variable; /* a default of the scheduler's, which ranks do not get; or NULL */
    char *interface;       /* the network that joins the hosts, or NULL */
    char *job_id;          /* the scheduler's, or NULL */
    char *array_id;        /* in a job array, its name for this task, such as "12_3"; else NULL */
    bool is_step;          /* a step stands for the allocation */
    char *step_id; /* that step's, if it has only a part of the job's CPUs here; else NULL */
    /* The ranks must descend from this process, which alone has the step's CPUs and GPUs. So the
     * launcher is not told of the scheduler. */
    bool stays_here;
    int round;          /* 0 the first time the batch job runs, and one more after each requeue */
    int warn_signal;    /* the one that says that time is short, or 0 */
    char *retired_file; /* where the batch script looks for hosts to avoid next time, or NULL */
};

/* The batch script sets these, for `round`, `warn_signal` and `retired_file`. */
#define ROUND_VARIABLE "DLAUNCH_ROUND"
#define WARN_SIGNAL_VARIABLE "DLAUNCH_WARN_SIGNAL"
#define RETIRED_FILE_VARIABLE "DLAUNCH_RETIRED_FILE"

/* It sets these for dlaunch alone: the job's id in the list of jobs since it was submitted, a file
 * for the reason why it must not be queued again, and batch.max_rounds. */
#define SUBMISSION_VARIABLE "DLAUNCH_SUBMISSION"
#define REQUEUE_FILE_VARIABLE "DLAUNCH_REQUEUE_FILE"
#define MAX_ROUNDS_VARIABLE "DLAUNCH_MAX_ROUNDS"

/* The one reason in that file that holds even after a preemption. */
#define TOLD_TO_STOP "it was told to stop"

/* The first scheduler that `env` shows, or NULL. */
const struct scheduler *scheduler_present(const struct strlist *env);

/* Fills an empty allocation from that scheduler, if there is one. */
int allocation_read(struct allocation *allocation, const struct strlist *env, struct error *error);
void allocation_clear(struct allocation *allocation);

/* The same, but it asks no server, and only the ids and the round are sure to be filled in. */
void allocation_identify(struct allocation *allocation, const struct strlist *env);

/* Call this before a run that names no hosts. True means that another copy of dlaunch had the job,
 * and that this one has waited for its end. */
bool allocation_stand_by(const struct strlist *env);

/* Keeps the job off `hosts` if it is queued again. Each call replaces the list of the last. */
void allocation_avoid_hosts(const struct allocation *allocation, const struct strlist *hosts);

/* For plugins: adds to the slots of a host, which need not be in the allocation yet. */
void allocation_add_slots(struct allocation *allocation, const char *host, int slots);

/* For plugins: the host with that name, with or without its domain, or NULL. The search begins at
 * `*index`, which is moved to the host, so a walk in order is quick. */
struct host *allocation_find_host(const struct allocation *allocation, const char *name,
                                  int *index);

/* For plugins: `command` was to tell which GPUs the job holds. */
void allocation_warn_of_unchecked_gpus(const char *command);

/* For plugins: what a program prints on stdout, or NULL if it fails or takes more than `seconds`.
 * A NULL `env` is this process's own. The caller frees the answer. */
char *scheduler_ask(const char *const *argv, char *const *env, double seconds);

/* For plugins of systems that count CPUs and call them slots. */
void allocation_grant_cpu_per_slot(struct allocation *allocation);

/* Whether a job here waits when too few CPUs are free. Otherwise it shares them. */
bool allocation_waits_for_cpus(const struct allocation *allocation);

/* Cuts the allocation down to this host, with `stays_here`. */
void allocation_stay_here(struct allocation *allocation, const struct host *host);

/* Takes the scheduler's variables out of a launcher's environment, for `stays_here`. */
void allocation_hide_scheduler(const struct allocation *allocation, struct strlist *env);

/* Mends the launcher's copy of the environment. The ranks' copy must not go through this. */
void allocation_mend_launcher_env(const struct allocation *allocation, struct strlist *env);

/* Makes a scheduler's variables agree with RANK, LOCAL_RANK and the rest, which `env` holds. */
void schedulers_mend_rank_env(struct strlist *env);

struct scheduler {
    const char *name;  /* as in the job file */
    const char *title; /* as in messages */
    /* The variables that are set in each of its jobs. Of names between spaces, one is enough. */
    const char *const *signs;
    bool (*is_present)(const struct strlist *env); /* in place of `signs`, where values matter */
    int (*read)(struct allocation *allocation, const struct strlist *env, struct error *error);

    /* The rest is optional. The lists hold shell patterns for names, and end in NULL. */
    bool asks_server;                      /* in `read`, which is therefore slow */
    const char *id_variable;               /* holds the job's id */
    const char *const *identity_variables; /* of a task around the caller: dropped */
    const char *const *host_variables;     /* of one host: neither forwarded nor overridden */
    const char *const *job_variables;      /* its own: forwarded whatever forward_env says */
    const char *const *step_variables;     /* set for each rank: they win over the caller's */
    /* Adds what only a server knows: granted_gpus, launcher_env, and slots that the variables leave
     * in doubt. `wants_gpus` says that the job places ranks on GPUs. */
    void (*complete)(struct allocation *allocation, const struct strlist *env, bool wants_gpus);
    /* Where every host must run the command: see allocation_stand_by(). */
    bool (*stand_by)(const struct allocation *allocation);
    /* The program that signals a job's processes on each host, when the job is taken away. */
    const char *signalling_daemon;
    /* The next three functions come with `signalling_daemon`. */
    /* Whether its signal to a shim also reaches the rank's program. */
    bool (*signals_descendants)(void);
    /* Begins the command line of a step of one task, which takes nothing from the other steps. */
    void (*prepare_idle_step)(const struct allocation *allocation, struct strlist *argv,
                              struct strlist *env);
    /* The seconds from a TERM, `elapsed` seconds ago, until the scheduler kills the job; or 0 if it
     * is not taking the job away. `signalled` says that the TERM is known to be its own. */
    double (*time_to_save)(const struct allocation *allocation, double elapsed, bool signalled);
    /* If the allocation has ended within the last `seconds`, returns a clause that says why. The
     * caller frees it. Otherwise returns NULL. */
    char *(*explain_end)(const struct allocation *allocation, double seconds);
    const char *const *launcher_must_not_see; /* variables that would mislead it */
    void (*mend_launcher_env)(struct strlist *env);
    void (*mend_rank_env)(struct strlist *env);
    /* Where the scheduler starts a launcher's daemons in its own order of hosts: a script that,
     * like rsh, runs a command on one host, for launchers that would mix them up. */
    const char *remote_shell;
    const struct batch_system *batch; /* how to submit to it */
};

extern const struct scheduler slurm_scheduler;
extern const struct scheduler flux_task_scheduler;
extern const struct scheduler flux_scheduler;
extern const struct scheduler gridengine_scheduler;
extern const struct scheduler pbs_scheduler;
extern const struct scheduler lsf_scheduler;
extern const struct scheduler kubeflow_scheduler;
extern const struct scheduler azure_scheduler;
extern const struct scheduler sagemaker_scheduler;

/* Every scheduler, ending in NULL. */
extern const struct scheduler *const schedulers[];
